"""Hands on what the verdict allows, and nothing else."""
