"""Takes one answer through every step, from its samples to its record."""
