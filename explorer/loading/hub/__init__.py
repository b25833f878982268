"""The Hugging Face Hub: addresses, downloads, the cache and errors."""
