"""Measures a RAG pipeline: what retrieval brings, the floor on error, and what to fix first.

An audit goes one way, and starts in `audit` or, with no model, in `retrieval_audit`:

    inputs/ -> run/ -> observations -> estimate/ -> figures -> present/

`stored` holds the result, and its file.
"""
