"""Choosing the columns, and adding a tokenizer of one's own."""
