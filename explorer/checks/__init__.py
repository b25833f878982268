"""The registry of checks, and the checks of a tokenizer, a text and a record."""
