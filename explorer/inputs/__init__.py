"""From what a user brings to a `Prompt`."""
