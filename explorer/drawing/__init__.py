"""From a `Tokenization` to what is seen: in the page, a notebook, a file or a terminal."""
