"""The page: its tabs, and how Gradio serves it."""

from pathlib import Path
from typing import Any

import gradio as gr
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from explorer.drawing.markup import stylesheet
from explorer.runtime import policy
from explorer.web import endpoints
from explorer.web.backend.routes import ROOT, Call, routes
from explorer.web.backend.visitors import Visitors
from explorer.web.core import calls as core
from explorer.web.core import corpora
from explorer.web.core.bridge import Bridge, html
from explorer.web.core.templates import render
from explorer.web.doctor import tab as doctor
from explorer.web.explore import export, places, view
from explorer.web.files import tab as files
from explorer.web.inputs import calls as inputs
from explorer.web.inspector import calls as inspector
from explorer.web.learn import lessons
from explorer.web.odds import calls as odds
from explorer.web.tokenizers import calls as tokenizers
from explorer.web.tokenizers import recipes
from explorer.web.train import tab as train
from explorer.web.vocabulary import tab as vocabulary
from explorer.web.weights import calls as weights

FOLDER = Path(__file__).parent
# The body of a function that Gradio runs, and not a module.
BRIDGE = FOLDER / "core" / "bridge.js"
FONTS = ("system-ui", "-apple-system", "Segoe UI", "Roboto", "Noto Sans", "sans-serif")
MONO_FONTS = ("ui-monospace", "SF Mono", "Menlo", "Consolas", "DejaVu Sans Mono", "monospace")
TABS = {"Files": files, "Doctor": doctor, "Vocabulary": vocabulary, "Train": train}
# Everything that the page's JavaScript can ask or upload.
EXPLORE = (view, places, export, inputs, inspector, odds)
FEATURES = (core, corpora, tokenizers, recipes, *EXPLORE, files, doctor, train, lessons, weights)
CALLS: list[Call] = [call for feature in FEATURES for call in feature.CALLS]
RECEIVERS = corpora.RECEIVERS | tokenizers.RECEIVERS | weights.RECEIVERS


def build(visitors: Visitors) -> gr.Blocks:
    blocks = gr.Blocks(title="Tokenizer Explorer", analytics_enabled=False, fill_width=True)
    with blocks:
        html(render("core/header", limits=policy.current()), elem_id="header")
        bridge = Bridge(visitors, BRIDGE.read_text("utf-8"))
        with gr.Tabs(elem_id="tabs"):
            with (
                _tab("Explore"),
                gr.Row(elem_id="explore"),
                gr.Column(elem_id="workspace", min_width=0),
            ):
                html(render("explore/input"), elem_id="input")
                gr.Code(
                    interactive=True,
                    show_label=False,
                    lines=7,
                    max_lines=7,
                    buttons=[],
                    elem_id="editor",
                )
                html(render("explore/viewer"), elem_id="viewer")
                html(render("explore/side"), elem_id="side")
            for label, tab in TABS.items():
                with _tab(label):
                    tab.build(bridge)
            with _tab("Learn"):
                html('<div id="outline"></div>')
        endpoints.add(blocks, visitors)
    slow_idle_polling(blocks.queue(max_size=200))
    return blocks


def slow_idle_polling(blocks: gr.Blocks) -> None:
    """Stops Gradio's private queue from polling 1,000 times a second: a tenth of a core."""
    blocks._queue.sleep_when_free = blocks._queue.progress_update_sleep_when_free = 0.025


def _tab(label: str) -> gr.Tab:
    tab = gr.Tab(label, id=label.lower())
    tab.select(
        None, js=f"() => window.explorer?.tabShown('{label.lower()}')", api_visibility="private"
    )
    return tab


class Assets(StaticFiles):
    """Serves each feature's JavaScript and CSS, and nothing else in its folder."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        if not path.endswith((".js", ".css")):
            raise HTTPException(404)
        response = await super().get_response(path, scope)
        # After an upgrade, old scripts must not meet the new server.
        response.headers["Cache-Control"] = "no-cache"
        return response


def assets(extension: str) -> list[str]:
    paths = sorted(FOLDER.glob(f"*/*.{extension}"))
    return [path.relative_to(FOLDER).as_posix() for path in paths if path != BRIDGE]


def options(visitors: Visitors) -> dict[str, Any]:
    own_routes = [
        *routes(visitors, CALLS, RECEIVERS, view.is_quick),
        Route(f"{ROOT}/tokens.css", lambda _: Response(stylesheet(), media_type="text/css")),
        Mount(f"{ROOT}/static", Assets(directory=FOLDER)),
    ]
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
        "head": render("core/head", root=f".{ROOT}", scripts=assets("js"), styles=assets("css")),
        "app_kwargs": {
            "routes": own_routes,
            "middleware": [Middleware(endpoints.RedeemTickets)],
            "max_body_size": largest_request,
        },
        "favicon_path": FOLDER / "core" / "icon.svg",
        "footer_links": ["api"],
        # Gradio would otherwise keep the pasted text in the browser's storage.
        "run_history": False,
        # Uploads have a route of their own. Gradio's are open to anyone who has the path.
        "max_file_size": 1,
        "enable_monitoring": False,
        "ssr_mode": False,
        "share": False,
    }
