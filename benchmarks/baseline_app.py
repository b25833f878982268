"""Plain Gradio pages to compare with: `empty`, a bare `code` editor, or `highlighted` tokens."""

import sys

import gradio as gr

KIND = sys.argv[1]

with gr.Blocks(analytics_enabled=False) as page:
    if KIND == "empty":
        gr.HTML("<p id='ready'>Ready</p>")
    else:
        editor = gr.Code(interactive=True, lines=7, max_lines=7)
    if KIND == "highlighted":
        import explorer
        from explorer.loading.catalogue import DEFAULTS

        def highlight(text: str) -> list[list[tuple[str, str]]]:
            results = (explorer.load(name).tokenize(text) for name in DEFAULTS)
            pieces = (result.columns()["piece"] for result in results)
            return [[(piece, str(n % 4)) for n, piece in enumerate(some)] for some in pieces]

        with gr.Row():
            columns = [gr.HighlightedText(show_inline_category=False) for _ in DEFAULTS]
        editor.change(
            highlight, editor, columns, show_progress="hidden", trigger_mode="always_last"
        )

page.launch(run_history=False, ssr_mode=False, quiet=True)
