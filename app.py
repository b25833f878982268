"""Opens the page, here or on a Hugging Face Space."""

import explorer

if __name__ == "__main__":
    explorer.launch()
