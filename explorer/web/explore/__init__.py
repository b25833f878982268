"""The Explore tab: the grid of tokens, updated as the input changes."""
