"""Hosts the models for many applications, in the protocol of Text Embeddings Inference."""
