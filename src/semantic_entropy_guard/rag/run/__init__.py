"""Puts the questions to the pipelines, and records an observation of each."""
