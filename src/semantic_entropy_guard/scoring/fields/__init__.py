"""Structured answers, field by field."""
