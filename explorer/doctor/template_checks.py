"""Checks of a chat template, on a few probe chats. A docstring says what passing means."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from explorer.engines import special_names
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.findings import ExploreSettings, Finding, NotApplicable, Severity, by_code
from explorer.inputs.chat.format import ChatFormat, Refused
from explorer.inputs.chat.probe_chats import CALL, PROBES, SYSTEM, WITH_A_CALL
from explorer.inputs.chat.rendered_chat import RenderedChat, format_for
from explorer.inputs.chat.replies import Reply
from explorer.inputs.chat.request import Request
from explorer.inputs.chat.style import style_of
from explorer.inputs.prompt import Span, flags_of, touching
from explorer.invisible import quoted
from explorer.sequences import common_prefix_length
from explorer.wording import listed

QUESTION, ONE_REPLY, TWO_REPLIES = (PROBES[n] for n in ("a question", "one reply", "two replies"))
THINKING = (PROBES["thinking in replies"], PROBES["reasoning beside replies"])


def _format(tokenizer: Tokenizer, tools: bool = False) -> ChatFormat:
    facts = tokenizer.facts
    if not (facts.template or facts.templates):
        maker = "Its maker's library defines its chat format."
        raise NotApplicable(maker if facts.maker else "It has no chat template.")
    return format_for(tokenizer, None if facts.template else next(iter(facts.templates)), tools)


def _knows_tools(tokenizer: Tokenizer) -> bool:
    return bool({"tool", "tool_calls"} & _format(tokenizer, tools=True).reads)


def _render(tokenizer: Tokenizer, request: Request) -> RenderedChat:
    format_ = _format(tokenizer, request.tools is not None)
    try:
        return RenderedChat.of(format_, request)
    except Refused:  # The template may require a system message.
        if request.messages[0] == SYSTEM:
            raise
        return RenderedChat.of(format_, replace(request, messages=[SYSTEM, *request.messages]))


def _render_each(tokenizer: Tokenizer, *requests: Request) -> Iterator[RenderedChat]:
    """The chats that the template renders. `template_error` reports the others."""
    _render(tokenizer, QUESTION)
    for request in requests:
        with suppress(ExplorerError):
            yield _render(tokenizer, request)


def _replies(chat: RenderedChat) -> list[Reply]:
    if not chat.replies:
        raise NotApplicable("The replies cannot be found in what the template writes.")
    return chat.replies


def _finding(code: str, severity: Severity, message: str, fix: str, chat: Request) -> Finding:
    opens = ExploreSettings(messages=chat.messages, generate=bool(chat.add_generation_prompt))
    return Finding(code, severity, message, fix, chat.as_json(), opens=opens)


def _from_difference(shorter: str, longer: str) -> tuple[str, str]:
    at = common_prefix_length(shorter, longer)
    word = re.search(r"(<[^<>\s]*|\w*)\Z", shorter[max(at - 30, 0) : at])
    at -= len(word[0]) if word else 0
    return quoted(shorter[at:]), quoted(longer[at:])


def template_error(tokenizer: Tokenizer) -> Iterator[Finding]:
    """The template renders ordinary chats."""
    fix = "Correct the template. Open the chat to try a change."
    for request in (QUESTION, ONE_REPLY, TWO_REPLIES, PROBES["a system message"]):
        try:
            _render(tokenizer, request)
        except ExplorerError as error:
            if not (isinstance(error, Refused) and request.messages[0] == SYSTEM):
                yield _finding("template-error", "error", str(error), fix, request)
                return
    if "tool_calls" in _format(tokenizer, tools=True).reads:
        # Some templates take a call's arguments as an object, and others as JSON text.
        function = {"name": "look_at", "arguments": json.dumps({"thing": "door"})}
        as_text = [*WITH_A_CALL]
        as_text[1] = {**as_text[1], "tool_calls": [{**CALL, "function": function}]}
        request = PROBES["a tool call"]
        try:
            _render(tokenizer, request)
        except ExplorerError as error:
            other = _render_each(tokenizer, replace(request, messages=as_text))
            if not (isinstance(error, Refused) or any(other)):
                yield _finding("template-error", "error", str(error), fix, request)


def stop_not_trained(tokenizer: Tokenizer) -> Iterator[Finding]:
    """Each reply ends in a marker, and the marker is trained."""
    chat = _render(tokenizer, TWO_REPLIES)
    replies, text = _replies(chat), chat.rendering.text
    tokens = chat.format_.tokens(chat.rendering)
    mask = flags_of(tokens, chat.trained())

    def is_trained(start: int, end: int) -> bool:
        span = chat.in_bytes([Span(start, end, "")])[0]
        return bool(mask[touching(tokens, span.start, span.end)].any())

    # A template may train on the last reply alone.
    trained = [reply for reply in replies if is_trained(reply.start, reply.closing)]
    for reply in trained or replies:
        marker = text[reply.closing : reply.end]
        if not marker and reply == replies[-1]:
            message = "Nothing marks the end of a reply, so a tuned model never learns to stop."
            fix = "Write {{ eos_token }} after each reply, inside any generation tags."
        elif marker and not is_trained(reply.end - 1, reply.end):
            message = (
                f"A reply ends with {quoted(marker)}, but the generation tags leave that out, "
                "so a tuned model never learns to stop."
            )
            fix = f"Move {{% endgeneration %}} to just after {quoted(marker)}."
        else:
            continue
        yield _finding("stop-not-trained", "error", message, fix, chat.request)
        return


def turn_end_not_eos(tokenizer: Tokenizer) -> Iterator[Finding]:
    """Generation stops at the marker that ends a reply."""
    chat, facts = _render(tokenizer, ONE_REPLY), tokenizer.facts
    reply = _replies(chat)[-1]
    eos = tokenizer.role_id("eos")
    stops = list(facts.stop_ids) or ([] if eos is None else [eos])
    marker = chat.rendering.text[reply.closing : reply.end]
    if not (stops and marker):
        raise NotApplicable("No file names a stop token." if marker else "No marker ends a reply.")
    if special_names.CERTAIN.fullmatch(marker) and _id_of(tokenizer, marker) is None:
        raise NotApplicable("The marker that ends a reply is not a token.")
    tokens = chat.format_.tokens(chat.rendering)
    span = chat.in_bytes([Span(reply.closing, reply.end, "")])[0]
    ids = tokens.ids[touching(tokens, span.start, span.end)].tolist()
    if not set(ids) & set(stops):
        names = [f"{n} {quoted(tokenizer.engine.piece(n))}" for n in stops]
        source = facts.stop_source if facts.stop_ids else "the tokenizer's config"
        message = (
            f"A reply ends with {quoted(marker)}, but by {source} generation stops only at "
            f"{listed(names)}. A tuned model will run on past its answer."
        )
        fix = f"Add {ids[-1]} to eos_token_id in generation_config.json, and make it the eos_token."
        if not tokenizer.is_special(ids[-1]):
            fix = "Write {{ eos_token }} after each reply."
        yield _finding("turn-end-not-eos", "warning", message, fix, chat.request)


def _id_of(tokenizer: Tokenizer, marker: str) -> int | None:
    tokens = tokenizer.tokenize(marker, "parse")
    ids = tokens.ids[tokens.ends > tokens.starts].tolist()
    return ids[0] if len(ids) == 1 and marker in tokenizer.engine.piece(ids[0]) else None


def marker_not_a_token(tokenizer: Tokenizer) -> Iterator[Finding]:
    """Each marker that the template writes is one token."""
    # A template that knows no tools may still make up a marker from the role's name.
    probes = [probe for probe in PROBES.values() if not probe.tools or _knows_tools(tokenizer)]
    for chat in _render_each(tokenizer, ONE_REPLY, *probes):
        written = dict.fromkeys(special_names.CERTAIN.findall(chat.rendering.text))
        if missing := [marker for marker in written if _id_of(tokenizer, marker) is None]:
            pieces = len(tokenizer.tokenize(missing[0], "parse"))
            message = (
                f"The template writes {listed(missing)}, which the vocabulary lacks: {missing[0]} "
                f"falls into {pieces} pieces, and generation cannot stop at an id for it."
            )
            fix = "Add them as special tokens and resize the embeddings, or use the model's own."
            yield _finding("marker-not-a-token", "warning", message, fix, chat.request)
            return


def history_rewritten(tokenizer: Tokenizer) -> Iterator[Finding]:
    """A turn is written the same way once others follow it."""
    for longer in _render_each(tokenizer, TWO_REPLIES, PROBES["a system message"], *THINKING):
        shorter = _render(tokenizer, replace(longer.request, messages=longer.request.messages[:-2]))
        # What follows the last reply, such as a closing EOS, is not history.
        end = shorter.replies[-1].end if shorter.replies else None
        history = shorter.rendering.text[:end]
        if not longer.rendering.text.startswith(history):
            was, now = _from_difference(history, longer.rendering.text)
            message = (
                f"Earlier turns change when another follows: {was} becomes {now}. So earlier "
                "replies are trained in a form that the model never writes, and tools that find "
                "replies by rendering each prefix of a chat go wrong."
            )
            fix = "Make one record for each turn, and train on its last reply only."
            yield _finding("history-rewritten", "warning", message, fix, longer.request)
            return


def generation_prompt_mismatch(tokenizer: Tokenizer) -> Iterator[Finding]:
    """A model is prompted with the tokens that come before a reply in training."""
    asked, answered = _render(tokenizer, QUESTION), _render(tokenizer, ONE_REPLY)
    prompt, text = asked.rendering.text, answered.rendering.text
    thinking = (replace(request, messages=request.messages[:2]) for request in THINKING)
    wholes = [text, *(chat.rendering.text for chat in _render_each(tokenizer, *thinking))]
    whole = next((whole for whole in wholes if whole.startswith(prompt)), None)
    fix = "Make the add_generation_prompt branch write exactly what comes before a reply."
    if whole is None:
        written, trained = _from_difference(prompt, text)
        message = f"The generation prompt has {written} where a training chat has {trained}."
    elif whole == text and (rest := text[len(prompt) : _replies(answered)[0].start].strip()):
        message = f"The generation prompt lacks {quoted(rest)}, which opens a reply in training."
    else:
        ids, all_ids = (tokenizer.tokenize(some, "parse").ids.tolist() for some in (prompt, whole))
        if ids == all_ids[: len(ids)]:
            return
        message = (
            f"The generation prompt ends in {quoted(prompt[-12:])}, which in training joins the "
            "reply's first word. So the model is prompted with tokens that it never saw there."
        )
        fix = "End the generation prompt on a line break or a special token, and not on a space."
    yield _finding("generation-prompt-mismatch", "warning", message, fix, asked.request)


def header_depends_on_context(tokenizer: Tokenizer) -> Iterator[Finding]:
    """A reply's header has the same ids alone as in a chat."""
    chat = _render(tokenizer, ONE_REPLY)
    style, text = style_of(chat.format_, chat.request), chat.rendering.text
    headers = [h for h in (style.headers if style else ()) if h.strip() and h in text]
    if not headers:
        raise NotApplicable("A reply has no header of its own.")
    ids = chat.format_.tokens(chat.rendering).ids.tolist()
    alone = [tokenizer.tokenize(h, "parse").ids.tolist() for h in (headers[0].strip(), headers[0])]
    if not any(ids[at : at + len(some)] == some for some in alone for at in range(len(ids))):
        message = (
            f"Alone, {quoted(headers[0].strip())} is {alone[0]}, but in a chat it has other ids. "
            "A collator that looks for those ids finds no reply, and trains on nothing."
        )
        fix = "Mask by generation tags, or give the collator the ids that the header has in a chat."
        yield _finding("header-depends-on-context", "warning", message, fix, chat.request)


def message_dropped(tokenizer: Tokenizer) -> Iterator[Finding]:
    """Every message reaches the prompt, or the template refuses the chat."""
    system = PROBES["a system message"]
    requests = [TWO_REPLIES, replace(system, messages=system.messages[:3]), system]
    if _knows_tools(tokenizer):
        requests.append(PROBES["a tool call"])
    for chat in _render_each(tokenizer, *requests):
        messages = chat.request.messages
        if lost := [messages[index] for index in chat.places.dropped]:
            role = lost[0]["role"]
            message = f"The {role} message {quoted(lost[0]['content'])} is silently left out."
            fix = f"Make the template write every {role} message, or call raise_exception on it."
            yield _finding("message-dropped", "warning", message, fix, chat.request)
            return


CHECKS = by_code(
    template_error,
    stop_not_trained,
    turn_end_not_eos,
    marker_not_a_token,
    history_rewritten,
    generation_prompt_mismatch,
    header_depends_on_context,
    message_dropped,
)
