"""Records what a request did, and finds what its answer rests on."""
