"""The Vocabulary tab's controls: search one vocabulary, and compare it with another."""

from itertools import zip_longest
from typing import Any, get_args

import gradio as gr

from explorer.core.errors import ExplorerError
from explorer.core.tokens import KINDS
from explorer.drawing.plots import colours
from explorer.model.judge import STATES
from explorer.tools.vocabulary_search import SCRIPT_NAMES, SearchBy
from explorer.web.core.bridge import Bridge, any_input, html
from explorer.web.core.templates import message, render
from explorer.web.vocabulary.search import ANY, BY_ID, LEAST_TRAINED, ORDERS, PARTS, Form, find
from explorer.web.weights import loaded

NO_OTHER = "(none)"


def _choice(label: str, choices: list[str], **options: Any) -> gr.Dropdown:
    return gr.Dropdown(choices, label=label, filterable=False, min_width=130, **options)


def _fields() -> dict[str, Any]:
    """The search's controls, by the names of the fields of `Form`."""
    fields: dict[str, Any] = {}
    with gr.Row(elem_classes="controls"):
        fields["name"] = gr.Dropdown([], label="Tokenizer", allow_custom_value=True, min_width=150)
        fields["needle"] = gr.Textbox(
            label="Search", placeholder="part of a token's text", scale=2, max_lines=1
        )
        fields["by"] = _choice("Search by", list(get_args(SearchBy)))
        fields["other"] = gr.Dropdown(
            [], label="Compare with", allow_custom_value=True, min_width=150
        )
        fields["part"] = _choice("Show", list(PARTS), visible=False)
    with gr.Row(elem_classes="controls"):
        fields["kind"] = _choice("Kind", [ANY, *(kind.value for kind in KINDS)])
        fields["script"] = _choice("Script", [ANY, *SCRIPT_NAMES])
        fields["shortest"] = gr.Number(1, label="From length (bytes)", precision=0, min_width=130)
        fields["longest"] = gr.Number(999, label="To length", precision=0, min_width=130)
        fields["state"] = _choice("Learned", [ANY, *STATES], visible=False)
        # With every order, as a page that outlives the server may send any. A search narrows them.
        fields["order"] = _choice("Order", list(ORDERS))
    return fields


def _pager() -> tuple[gr.Button, gr.Number, gr.Button]:
    with gr.Row(elem_id="pager"):
        previous = gr.Button("Previous", size="md", scale=0, min_width=90, interactive=False)
        page = gr.Number(1, label="Page", precision=0, scale=0, min_width=120)
        following = gr.Button("Next", size="md", scale=0, min_width=90, interactive=False)
    previous.click(None, page, page, js="page => page - 1", api_visibility="private")
    following.click(None, page, page, js="page => (page || 1) + 1", api_visibility="private")
    return previous, page, following


def build(bridge: Bridge) -> None:
    fields = _fields()
    panel = html(elem_id="weights")
    with gr.Row(elem_classes="result"):
        with gr.Column(scale=3, min_width=320):
            previous, page, following = _pager()
            listing = html(message("Reading the vocabulary…"), elem_id="vocabulary")
        with gr.Column(scale=2, min_width=320):
            plots = [gr.Plot(show_label=False, visible=False) for _ in range(3)]
    fields["page"] = page
    # The last search, and whether it had weights.
    earlier, had_weights = gr.State(), gr.State()

    def offer(selection: str, first: str | None, second: str | None) -> tuple[Any, ...]:
        names = bridge.read(selection)[1]
        return (
            gr.Dropdown(names, value=first if first in names else next(iter(names), None)),
            gr.Dropdown([NO_OTHER, *names], value=second if second in names else NO_OTHER),
        )

    def search(values: dict[Any, Any]) -> dict[Any, Any]:
        visitor, names = bridge.read(values[bridge.component])
        given = {name: values[field] for name, field in fields.items()}
        given["name"], given["needle"] = given["name"] or "", given["needle"] or ""
        given["other"] = given["other"] if given["other"] in names else None
        updates: dict[Any, Any] = {panel: render("weights/element", name=given["name"])}
        updates[fields["part"]] = gr.Dropdown(visible=given["other"] is not None)
        try:
            weights = loaded.at_hand(visitor, given["name"])
            if (is_judged := weights is not None) != values[had_weights]:
                given["state"] = ANY
                # Weights open on their least trained tokens, unless a search is under way.
                if is_judged and given["order"] == BY_ID and not given["needle"]:
                    given["order"] = LEAST_TRAINED
                elif not is_judged and given["order"] == LEAST_TRAINED:
                    given["order"] = BY_ID
                orders = ORDERS if is_judged else ORDERS[:-1]
                updates[fields["state"]] = gr.Dropdown(value=ANY, visible=is_judged)
                updates[fields["order"]] = gr.Dropdown(orders, value=given["order"])
            form = Form(**given).after(values[earlier])
            updates |= {earlier: form, had_weights: is_judged}
            found = find(form, visitor.spec, weights)
        except ExplorerError as error:
            updates |= {plot: gr.Plot(visible=False) for plot in plots}
            updates |= {button: gr.Button(interactive=False) for button in (previous, following)}
            return updates | {listing: message(error, error=True)}
        number = found.results.page + 1
        # A field that is being retyped is left alone.
        if number != (given["page"] or 1):
            updates[page] = number
        charts = found.charts(colours(names).get(found.name, "#5f6672"))
        for plot, chart in zip_longest(plots, charts):
            updates[plot] = gr.Plot(chart, visible=bool(chart and found.results.matches))
        updates[previous] = gr.Button(interactive=number > 1)
        updates[following] = gr.Button(interactive=number < found.results.pages)
        return updates | {listing: found.html()}

    chosen = [fields["name"], fields["other"]]
    offered = bridge.on(bridge.shown("vocabulary"), offer, chosen, chosen)
    outputs = [listing, panel, *plots, previous, page, following, earlier, had_weights]
    outputs += [fields["part"], fields["state"], fields["order"]]
    for event in (offered.then, any_input(list(fields.values()))):
        bridge.on(event, search, {*fields.values(), earlier, had_weights}, outputs)
