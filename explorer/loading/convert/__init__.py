"""Converts a tokenizer of another library to a `tokenizer.json`."""
