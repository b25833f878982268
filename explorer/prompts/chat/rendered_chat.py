"""Chooses a tokenizer's chat format, and locates the parts of a request that it has rendered."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from explorer.core.errors import ExplorerError
from explorer.core.sequences import common_prefix_length
from explorer.core.wording import listed, quoted
from explorer.engines.tokenizer import Tokenizer, cached_on_engine
from explorer.prompts.as_in_transformers import as_in_transformers
from explorer.prompts.chat.format import ChatFormat, Rendering, template_format
from explorer.prompts.chat.maker_formats import MAKERS
from explorer.prompts.chat.message_places import Places, places_in
from explorer.prompts.chat.replies import Reply, replies_in
from explorer.prompts.chat.request import Request
from explorer.prompts.prompt import MaskSource, Span, Unsupported


def model_format(tokenizer: Tokenizer, template: str | None, tools: bool) -> ChatFormat:
    """The format that gives the ids of `apply_chat_template`. Its first use loads transformers."""
    has_template = template or tokenizer.facts.templates
    return format_for(as_in_transformers(tokenizer) if has_template else tokenizer, template, tools)


def format_for(
    tokenizer: Tokenizer, template: str | None = None, tools: bool = False
) -> ChatFormat:
    """The format that encodes with this tokenizer. `template` is Jinja, or a template's name."""
    named = tokenizer.facts.templates
    if template is None:
        template = named["tool_use"] if tools and "tool_use" in named else tokenizer.facts.template
        if named and template is None:
            raise Unsupported(
                f"No chat template is the default. Choose from {listed([*named], 9)}."
            )
    elif template in named:
        template = named[template]
    elif template and "{" not in template and len(template.split()) == 1 and "<" not in template:
        choices = f"one of {listed([*named], 9)}, or " if named else ""
        raise ExplorerError(
            f"No chat template is named {quoted(template)}. Give {choices}a template's own text."
        )
    return _format(tokenizer, template or None)


@cached_on_engine
def _format(tokenizer: Tokenizer, template: str | None) -> ChatFormat:
    if template:
        return template_format(tokenizer, template)
    if tokenizer.facts.maker:
        return MAKERS[tokenizer.facts.maker](tokenizer)
    if tokenizer.facts.template == "":
        raise ExplorerError("The chat template is empty. Save the model's template there again.")
    raise Unsupported(
        "This tokenizer has no chat template, and an unpublished format is not guessed. "
        "Give it a template, or try smollm2."
    )


@dataclass
class RenderedChat:
    """A request with its rendering. The rest is computed on demand, to keep an audit fast."""

    format_: ChatFormat
    request: Request
    rendering: Rendering

    @classmethod
    def of(cls, format_: ChatFormat, request: Request) -> "RenderedChat":
        return cls(format_, request, format_.render(request))

    @cached_property
    def places(self) -> Places:
        return places_in(self.rendering.text, self.format_, self.request)

    @cached_property
    def replies(self) -> list[Reply] | None:
        return replies_in(self.rendering.text, self.format_, self.request, self.places)

    @property
    def mask_source(self) -> MaskSource:
        if self.rendering.tagged is not None:
            return "template"
        return None if self.replies is None else "inferred"

    @cached_property
    def is_verbatim(self) -> bool:
        """Whether the request is only roles and texts, each of which is in the prompt unchanged."""
        request, found = self.request, self.places.contents.values()
        if request.tools or "functions" in request.others or len(found) < len(request.messages):
            return False
        is_text = (len(m) == 2 and isinstance(m.get("content"), str) for m in request.messages)
        return all(is_text) and all(place.whole for place in found)

    def text_of(self, index: int) -> str:
        """The stretch of the prompt that holds a message. It is all of it, if that is unknown."""
        return self.rendering.text[self._stretches.get(index, slice(None))]

    @cached_property
    def _stretches(self) -> dict[int, slice]:
        places = sorted(self.places.contents.items(), key=lambda item: item[1].end)
        edges = [0, *(edge for _, place in places for edge in place[:2]), None]
        # From the end of the message before it to the start of the next.
        stretches = {n: slice(edges[2 * at], edges[2 * at + 3]) for at, (n, _) in enumerate(places)}
        starts = {reply.message: reply.start for reply in reversed(self.replies or ())}
        for reply in self.replies or ():
            stretches[reply.message] = slice(starts[reply.message], reply.end)
        return stretches

    @cached_property
    def without_tools(self) -> Rendering | None:
        """The same chat with no tools. None if it has none, or if the format refuses that."""
        return self.format_.variant(self.request, tools=None) if self.request.tools else None

    @cached_property
    def tools_range(self) -> tuple[int, int]:
        """The characters that describe the tools: where the chat differs without them."""
        text, bare = self.rendering.text, self.without_tools.text if self.without_tools else ""
        start = common_prefix_length(text, bare)
        return start, len(text) - common_prefix_length(text[start:][::-1], bare[start:][::-1])

    def trained(self) -> list[Span]:
        """The loss mask, as spans of bytes."""
        ranges = self.rendering.tagged
        if ranges is None:
            ranges = [(reply.start, reply.end) for reply in self.replies or ()]
        if context := set(self.request.untrained()):
            replies = [reply for reply in self.replies or () if reply.message in context]
            starts, ends = [reply.start for reply in replies], [reply.end for reply in replies]
            # A range is kept if every such reply that starts before its end is over by its start.
            ranges = [(a, b) for a, b in ranges if bisect_left(starts, b) <= bisect_right(ends, a)]
        return self.in_bytes(Span(start, end, "trained") for start, end in ranges)

    def in_bytes(self, spans: Iterable[Span]) -> list[Span]:
        """Converts spans from character offsets to byte offsets."""
        text, spans = self.rendering.text, list(spans)
        if text.isascii():
            return spans
        offsets, last = {0: 0}, 0
        for edge in sorted({edge for span in spans for edge in span[:2]}):
            offsets[edge] = offsets[last] + len(text[last:edge].encode())
            last = edge
        return [Span(offsets[start], offsets[end], label) for start, end, label in spans]
