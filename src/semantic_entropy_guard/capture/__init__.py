"""Capture: finds the question, the evidence and the answer in what a model was given."""
