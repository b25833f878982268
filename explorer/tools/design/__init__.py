"""Trains, extends and saves tokenizers."""
