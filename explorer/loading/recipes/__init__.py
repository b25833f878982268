"""Recipes: a few lines of TOML that derive a tokenizer from a base."""
