"""Applies verdicts to outputs, messages and streams."""
