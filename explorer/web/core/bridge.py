"""Passes the visitor and the chosen tokenizers from the page's JavaScript to Gradio's events."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gradio as gr
from pydantic import ValidationError

from explorer.web.backend.visitors import Selection, Visitor, Visitors


def html(content: str = "", **options: Any) -> gr.HTML:
    return gr.HTML(content, apply_default_css=False, js_on_load=None, elem_classes="tx", **options)


class Bridge:
    """An empty component whose value is the selection. It has an event for each tab."""

    def __init__(self, visitors: Visitors, script: str) -> None:
        self._visitors = visitors
        self.component = gr.HTML("", html_template="", js_on_load=script, elem_id="bridge")

    def read(self, selection: str) -> tuple[Visitor, list[str]]:
        try:
            parsed = Selection.model_validate_json(selection)
        except ValidationError:
            raise gr.Error("The page is not ready. Reload it.", print_exception=False) from None
        return self._visitors[parsed.visitor], parsed.tokenizers

    def shown(self, tab: str) -> Any:
        """The event that fires when this tab is in sight and out of date."""
        return getattr(self.component, tab)

    def on(
        self,
        event: Callable[..., Any],
        function: Callable[..., Any],
        inputs: Sequence[Any] | set[Any] = (),
        outputs: Sequence[Any] = (),
        **options: Any,
    ) -> Any:
        """Binds `function` to the selection and the inputs. A set of inputs comes as a dict."""
        usual = {"trigger_mode": "always_last", "concurrency_limit": 8, "show_progress": "hidden"}
        inputs = {self.component, *inputs} if isinstance(inputs, set) else [self.component, *inputs]
        return event(
            function,
            inputs,
            outputs,
            api_name=f"page_{function.__name__}",
            api_visibility="private",
            **usual | options,
        )


def any_input(controls: Sequence[Any]) -> Callable[..., Any]:
    # A field's `input` event misses text that arrives without a key press.
    typed = gr.Textbox | gr.Number
    return partial(gr.on, [c.change if isinstance(c, typed) else c.input for c in controls])
