"""Chat formats that a model's maker defines in a library, and not in a chat template."""
