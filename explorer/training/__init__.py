"""Makes new tokenizers."""
