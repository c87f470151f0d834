"""Calls a LangChain model again, on a copy of it."""
