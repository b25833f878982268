"""The registry of checks, and the checks of a tokenizer, a text, a record and a shard."""
