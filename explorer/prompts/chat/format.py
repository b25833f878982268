"""A chat format renders a request as a prompt: a Jinja template, or a model maker's library."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jinja2
import numpy as np

from explorer.core import align
from explorer.core.errors import ExplorerError, ServerUnavailable, Stopped, explained
from explorer.core.tokens import Tokenization, without_surrogates
from explorer.engines.tokenizer import Tokenizer
from explorer.engines.transformers_internals import chat_template_utils
from explorer.loading.formats import refuse_if_ollamas
from explorer.prompts.as_in_transformers import as_in_transformers
from explorer.prompts.chat.messages import Message, texts_of
from explorer.prompts.chat.request import Request
from explorer.runtime import policy
from explorer.runtime.progress import time_limit

GENERATION_TAG = re.compile(r"\{%[-+]?\s*generation\s*[-+]?%\}")
# The arguments of transformers' function, which a variable cannot replace.
RESERVED = {"messages", "conversations", "tools", "chat_template", "add_generation_prompt"}
RESERVED |= {"return_assistant_tokens_mask"}
SANITIZE = "sanitize_control_tokens"
FIX = "Correct it, or the message that it fails on."
# For a GGUF file. Servers parse a call's arguments, join content parts and rename roles.
ASK_THE_SERVER = "A server converts a request first, so it may not do this: ask it, as server:URL."


class Rendering(NamedTuple):
    text: str
    # The characters inside generation tags. None for a format that has no tags.
    tagged: Sequence[tuple[int, int]] | None = None
    # A maker's library gives the tokens itself. A template's text has yet to be encoded.
    tokens: Tokenization | None = None
    notes: Sequence[str] = ()
    # The template failed on content parts, so their texts were joined.
    parts_joined: bool = False
    # By the tokenizer's config or the request, a special token in a message is plain text.
    escapes_specials: bool = False
    # How many tokens a server has room for. A request can set that.
    context: int | None = None


class Refused(ExplorerError):
    """The template rejected a chat on purpose, with `raise_exception`."""


@dataclass(frozen=True, eq=False)
class ChatFormat:
    """A tokenizer's way to render a chat as a prompt. It compares by identity, as a cache key."""

    tokenizer: Tokenizer
    # For messages: "the template", or a library's name.
    name: str
    render: Callable[[Request], Rendering]
    # The names of the variables that the format may read.
    reads: frozenset[str] = frozenset()
    # The end-of-turn tokens, for a format that states them.
    ends: Sequence[str] = ()
    # The words that a template quotes, among which are the roles that it knows.
    quoted_words: frozenset[str] = frozenset()
    # The Jinja source, for a format that is a chat template.
    template: str = ""

    @cached_property
    def stops(self) -> list[str]:
        """The tokens that are known to end a reply."""
        tokenizer = self.tokenizer
        listed = [tokenizer.engine.piece(n) for n in tokenizer.facts.stop_ids if tokenizer.has(n)]
        return list(filter(None, [*self.ends, *listed, tokenizer.facts.roles.get("eos")]))

    def unread(self, names: set[str]) -> set[str]:
        """Those of a request's keys that this format is known to ignore. A server does not say."""
        return set() if self.tokenizer.facts.renders_requests else names - self.reads

    def variant(self, request: Request, **changes: Any) -> Rendering | None:
        """The rendering of a request with some of its fields changed. None if that fails."""
        try:
            return self.render(replace(request, **changes))
        except (ServerUnavailable, Stopped):  # These say nothing about the request.
            raise
        except ExplorerError:
            return None

    def tokens(self, rendering: Rendering) -> Tokenization:
        if rendering.tokens is not None:
            return rendering.tokens
        return self.tokenizer.tokenize(rendering.text, "parse")


def template_format(tokenizer: Tokenizer, template: str) -> ChatFormat:
    refuse_if_ollamas("This", template)
    tokens, specials = tokenizer.facts.template_variables, tokenizer.facts.chat_specials
    words = frozenset(re.findall(r"\w+", template)) - RESERVED
    has_tags = bool(GENERATION_TAG.search(template))
    limits, is_converted = policy.current(), tokenizer.facts.servers_convert_requests

    def render_unchanged(request: Request) -> Rendering:
        function = chat_template_utils().render_jinja_template
        if taken := RESERVED.intersection(request.variables):
            raise ExplorerError(f"{min(taken)} cannot be a variable. Give it beside the messages.")
        options = {
            **{key: value for key, value in request.others.items() if key in words},
            **tokens,
            **request.variables,
            "tools": request.tools,
            "chat_template": template,
            "add_generation_prompt": bool(request.add_generation_prompt),
        }
        sanitizes = options.pop(SANITIZE, specials == "sanitize")
        with explained("The template failed", ASK_THE_SERVER if is_converted else FIX):
            try:
                # The sandbox limits neither time nor memory: a worker does.
                with time_limit("The template", limits.template_seconds):
                    texts, tagged = function(
                        [request.messages], return_assistant_tokens_mask=has_tags, **options
                    )
            except jinja2.TemplateError as error:
                _raise_explained(error, request, is_converted)
                raise
        fix = "Shorten the chat, or look for a runaway loop."
        policy.require_size("The template's output", len(texts[0]), limits.text_bytes, fix)
        text, ranges = without_surrogates(texts[0])[0], tagged[0] if tagged else None
        if specials == "text":
            return Rendering(text, ranges, tokenizer.tokenize(text, "text"), escapes_specials=True)
        if sanitizes:
            safe = _sanitized(tokenizer, text, request, options)
            return Rendering(text, ranges, safe, escapes_specials=True)
        return Rendering(text, ranges)

    def render(request: Request) -> Rendering:
        try:
            return render_unchanged(request)
        except ExplorerError:
            if not any(map(_has_text_parts, request.messages)):
                raise
        joined = [with_parts_joined(message) for message in request.messages]
        return render_unchanged(replace(request, messages=joined))._replace(parts_joined=True)

    reads = words | {"continue_final_message", SANITIZE}
    quoted = frozenset(re.findall(r"""['"](\w+)['"]""", template))
    return ChatFormat(
        tokenizer, "the template", render, reads, quoted_words=quoted, template=template
    )


def _sanitized(
    tokenizer: Tokenizer, text: str, request: Request, options: Mapping[str, Any]
) -> Tokenization:
    """A rendered chat's tokens, with the control tokens in its messages encoded as plain text."""
    tokenizer = as_in_transformers(tokenizer)
    real, vocabulary = tokenizer.engine.transformers_object, tokenizer.vocabulary
    if real is None or vocabulary is None:
        raise ExplorerError(f"{SANITIZE} needs a model's folder that transformers loads. Name one.")
    with explained("transformers cannot sanitize this chat"):
        found = real.apply_chat_template(
            list(request.messages), return_dict=False, sanitize_control_tokens=True, **options
        )
    source, ids = text.encode(), np.array(found, np.int64)
    spans = align.by_search_alone(source, vocabulary.spell(ids))
    return vocabulary.tokenization(source, ids, spans)


def with_parts_joined(message: Message) -> Message:
    if not _has_text_parts(message):
        return message
    return {**message, "content": "\n".join(texts_of(message))}


def _has_text_parts(message: Message) -> bool:
    content = message.get("content")
    return isinstance(content, list) and len(content) == len(texts_of(message))


def _raise_explained(error: jinja2.TemplateError, request: Request, is_converted: bool) -> None:
    if isinstance(error, jinja2.TemplateSyntaxError):
        raise ExplorerError(f"The template has a mistake on line {error.lineno}: {error}") from None
    if type(error) is jinja2.TemplateError:
        raise Refused(f"The template refuses these messages: {str(error)[:300]}") from None
    lacks_content = any("content" not in message for message in request.messages)
    if isinstance(error, jinja2.UndefinedError) and lacks_content and not is_converted:
        raise ExplorerError(
            f"The template failed: {error}. It may need content in every message: give "
            '"content": "" where there is none, or use a template that knows tool calls.'
        ) from None
