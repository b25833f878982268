"""The server's side of the Explore tab."""
