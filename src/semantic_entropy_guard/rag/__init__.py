"""Measures a RAG pipeline: what retrieval brings, the floor on error, and what to fix first."""
