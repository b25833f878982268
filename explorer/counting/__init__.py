"""Work across files: finding them, counting or auditing them on many cores, and summing up."""
