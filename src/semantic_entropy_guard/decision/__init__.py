"""Decide: whether an answer passes, and what the user gets if it does not."""
