"""Downloads tokenizer files from the Hugging Face Hub."""
