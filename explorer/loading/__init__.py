"""From a name to a `Tokenizer`: the catalogue, downloads, file formats and recipes."""
