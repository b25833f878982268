"""The page: its tabs, and how Gradio serves it."""

from pathlib import Path
from typing import Any

import gradio as gr

from explorer import policy
from explorer.ui import endpoints, lessons
from explorer.ui.fragments import render
from explorer.ui.routes import ROOT, routes
from explorer.ui.tabs import doctor, files, train, vocabulary
from explorer.ui.tabs.shared import Bridge, html
from explorer.ui.visitors import Visitors

STATIC = Path(__file__).with_name("static")
FONTS = ("system-ui", "-apple-system", "Segoe UI", "Roboto", "Noto Sans", "sans-serif")
MONO_FONTS = ("ui-monospace", "SF Mono", "Menlo", "Consolas", "DejaVu Sans Mono", "monospace")
TABS = {"Files": files, "Doctor": doctor, "Vocabulary": vocabulary, "Train": train}


def build(visitors: Visitors) -> gr.Blocks:
    blocks = gr.Blocks(title="Tokenizer Explorer", analytics_enabled=False, fill_width=True)
    with blocks:
        html(render("header", limits=policy.current()), elem_id="header")
        bridge = Bridge(visitors, (STATIC / "bridge.js").read_text("utf-8"))
        with gr.Tabs(elem_id="tabs"):
            with _tab("Explore"), gr.Row(elem_id="explore"):
                with gr.Column(elem_id="workspace", min_width=0):
                    html(render("input"), elem_id="input")
                    gr.Code(
                        interactive=True,
                        show_label=False,
                        lines=7,
                        max_lines=7,
                        buttons=[],
                        elem_id="editor",
                    )
                    html(render("viewer"), elem_id="viewer")
                html(render("side"), elem_id="side")
            for label, tab in TABS.items():
                with _tab(label):
                    tab.build(bridge)
            with _tab("Learn"):
                html(render("learn", lessons=lessons.lessons()))
        endpoints.add(visitors)
    blocks.queue(max_size=200)
    return blocks


def _tab(label: str) -> gr.Tab:
    tab = gr.Tab(label, id=label.lower())
    tab.select(
        None, js=f"() => window.explorer?.tabShown('{label.lower()}')", api_visibility="private"
    )
    return tab


def options(visitors: Visitors) -> dict[str, Any]:
    scripts = sorted(path.name for path in STATIC.glob("*.js") if path.name != "bridge.js")
    styles = sorted(path.name for path in STATIC.glob("*.css"))
    theme = gr.themes.Base(
        primary_hue="indigo", neutral_hue="slate", font=FONTS, font_mono=MONO_FONTS
    )
    # JSON spends up to six bytes on one of text.
    largest_request = 6 * policy.current().text_bytes + policy.MB
    return {
        "theme": theme.set(
            body_text_color_subdued="*neutral_600",
            body_text_color_subdued_dark="*neutral_300",
            block_title_text_color="*neutral_700",
            block_info_text_color="*neutral_600",
            button_primary_background_fill="*primary_600",
            input_border_width="1px",
        ),
        # Relative, so that it also works under a proxy's prefix.
        "head": render("head", root=f".{ROOT}", scripts=scripts, styles=styles),
        "app_kwargs": {"routes": routes(visitors), "max_body_size": largest_request},
        "favicon_path": STATIC / "icon.svg",
        "footer_links": ["api"],
        # Gradio would otherwise keep the pasted text in the browser's storage.
        "run_history": False,
        # Uploads have a route of their own. Gradio's are open to anyone who has the path.
        "max_file_size": 1,
        "enable_monitoring": False,
        "ssr_mode": False,
        "share": False,
    }
