"""Plain functions of a `Tokenizer` or a `Tokenization`. None knows which engine it has."""
