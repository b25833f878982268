"""Token counts across files: finding them, counting on many cores, and summing up."""
