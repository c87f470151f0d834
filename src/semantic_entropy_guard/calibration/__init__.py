"""Fits risk to labelled answers, and chooses a threshold with a guarantee on its error."""
