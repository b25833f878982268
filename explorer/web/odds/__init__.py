"""Ask the model: its odds under a column, and each token's surprisal."""
