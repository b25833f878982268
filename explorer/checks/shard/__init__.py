"""The checks of a token shard, and the two passes that they share: over all ids, and a sample."""
