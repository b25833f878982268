"""Renders a `Tokenization` for the page, a notebook, a file or a terminal."""
