"""A tokenizer's model: the tokens that its embedding never learned, and running it for its odds."""
