"""Turns each kind of input (text, ids, chat, fill in the middle) into a `Prompt`."""
