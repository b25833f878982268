"""Finds a user's files, and reads them as texts or as records."""
