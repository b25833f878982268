"""The checks of a tokenizer and of its model's folder."""
