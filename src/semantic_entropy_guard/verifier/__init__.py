"""Verifiers read an answer's claims against the evidence."""
