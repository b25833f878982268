"""Renders a chat with a chat template, and finds its roles and its loss mask."""
