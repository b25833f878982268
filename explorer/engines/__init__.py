"""The engines, one a file, and the `Tokenizer` that hides which one is at work. No I/O."""
