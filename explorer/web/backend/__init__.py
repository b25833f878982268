"""What the page's server holds and runs. It needs no Gradio."""
