"""What a user can ask for: count, audit, compare, design, diff, explain, split and search."""
