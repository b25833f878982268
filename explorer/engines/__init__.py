"""The engines, one for each library, and the `Tokenizer` that hides which one is at work."""
