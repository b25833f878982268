"""Reads a model's embedding, and finds the tokens that the model never learned."""
