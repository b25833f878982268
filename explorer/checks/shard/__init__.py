"""The checks of a token shard, and the two looks that they share: at every id, and at a sample."""
