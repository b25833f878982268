"""The panel that explains one token."""
