"""Takes a recorded step again."""
