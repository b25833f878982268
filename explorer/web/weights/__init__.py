"""A model's weights on the page: loading them, and marking the tokens that it never learned."""
