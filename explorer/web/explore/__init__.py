"""The grid of tokens, kept in step with the input."""
