"""The values and words that all the rest shares: tokens, labels, findings and errors."""
