"""The Hugging Face Hub: addresses, requests, downloads and the cache."""
