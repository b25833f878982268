"""The tabs that are made of Gradio's own components. Each module has a `build`."""
