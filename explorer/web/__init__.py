"""The page. Each feature is a folder with its Python, templates, JavaScript and CSS."""
