"""What a user can ask for. A large tool, such as audit, is a folder, and a small one a file."""
