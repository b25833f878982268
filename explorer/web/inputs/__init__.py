"""The kinds of input besides plain text."""
