"""How many samples to draw, at which temperatures, and within which limits."""
