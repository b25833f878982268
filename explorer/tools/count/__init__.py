"""Counts the tokens of files, and summarizes and charts the counts."""
