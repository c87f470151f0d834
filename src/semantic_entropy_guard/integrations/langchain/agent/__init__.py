"""Checks what an agent decides, before any tool runs."""
