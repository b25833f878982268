"""The checks of one tokenized text."""
