"""Checks of a chat template, on a few probe chats."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from explorer.checks.record import chat_checks, token_checks
from explorer.checks.registry import OUTAGES, REGISTRY, Check, Fault, chat_fault, skipping_refusal
from explorer.checks.tokenizer.special_tokens import stop_ids
from explorer.core.errors import ExplorerError
from explorer.core.findings import NotApplicable, Severity
from explorer.core.sequences import common_prefix_length
from explorer.core.wording import listed, quoted
from explorer.engines import special_names
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.chat import probe_chats
from explorer.prompts.chat.format import ChatFormat, Refused
from explorer.prompts.chat.probe_chats import AS_TEXT, PROBES, SYSTEM, Probe
from explorer.prompts.chat.rendered_chat import RenderedChat, format_for
from explorer.prompts.chat.replies import Reply
from explorer.prompts.chat.reply_style import style_of
from explorer.prompts.chat.request import Request
from explorer.prompts.prompt import Span, touching
from explorer.prompts.subjects import ChatSubject

CHECKS = REGISTRY["template"]
QUESTION, ONE_REPLY, TWO_REPLIES = (PROBES[n] for n in ("a question", "one reply", "two replies"))
RICH_CHATS = [
    probe_chats.TOOL_CALL._replace(keywords="tools tool_calls"),
    probe_chats.CONTENT_PARTS,
    probe_chats.REASONING,
]
TOOL_CALL = PROBES["a tool call"]
THINKING = (PROBES["thinking in replies"], PROBES["reasoning beside replies"])


def _format(tokenizer: Tokenizer, tools: bool = False) -> ChatFormat:
    facts = tokenizer.facts
    if facts.template is None and not (facts.templates or facts.renders_requests):
        maker = "The model maker's library defines the chat format."
        raise NotApplicable(maker if facts.maker else "There is no chat template.")
    name = None if facts.template else next(iter(facts.templates), None)
    return format_for(tokenizer, name, tools)


def _knows_tools(tokenizer: Tokenizer) -> bool:
    return bool({"tool", "tool_calls"} & _format(tokenizer, tools=True).reads)


def _render(tokenizer: Tokenizer, request: Request) -> RenderedChat:
    format_ = _format(tokenizer, request.tools is not None)
    if tokenizer.facts.renders_requests:
        request = probe_chats.with_replies_closed(request)
    try:
        return RenderedChat.of(format_, request)
    except Refused:  # The template may require a system message.
        if request.messages[0] == SYSTEM:
            raise
        return RenderedChat.of(format_, replace(request, messages=[SYSTEM, *request.messages]))


def _render_each(tokenizer: Tokenizer, first: Request, *others: Request) -> Iterator[RenderedChat]:
    """The first chat, without which a check cannot run, and the others that the template takes."""
    yield _render(tokenizer, first)
    yield from _accepted(tokenizer, *others)


def _accepted(tokenizer: Tokenizer, *requests: Request) -> Iterator[RenderedChat]:
    """The chats that the template renders. `template_error` reports the others."""
    for request in requests:
        with skipping_refusal():
            yield _render(tokenizer, request)


def _require_markers(tokenizer: Tokenizer) -> None:
    if tokenizer.facts.chat_specials == "text":
        raise NotApplicable("The config makes markers plain text in a chat: see stop-not-trained.")


def _replies(chat: RenderedChat) -> list[Reply]:
    if not chat.replies:
        raise ExplorerError("The replies cannot be found in what the template writes.")
    return chat.replies


def _from_difference(shorter: str, longer: str) -> tuple[str, str]:
    at = common_prefix_length(shorter, longer)
    word = re.search(r"(<[^<>\s]*|\w*)\Z", shorter[max(at - 30, 0) : at])
    at -= len(word[0]) if word else 0
    return quoted(shorter[at:]), quoted(longer[at:])


@CHECKS.add(
    "error",
    "Correct the template. Open the chat to try a change.",
    passes="The template renders ordinary chats.",
)
def template_error(tokenizer: Tokenizer) -> Iterator[Fault]:
    """The template fails on an ordinary chat. Refusing a system message on purpose is no fault."""
    for request in (QUESTION, ONE_REPLY, TWO_REPLIES, PROBES["a system message"], TOOL_CALL):
        try:
            if not request.tools or "tool_calls" in _format(tokenizer, tools=True).reads:
                _render(tokenizer, request)
        except OUTAGES:
            raise
        except ExplorerError as error:
            is_refused = isinstance(error, Refused)
            if tokenizer.facts.renders_requests and not is_refused:
                raise
            if is_refused and (request.tools or request.messages[0] == SYSTEM):
                continue
            # Some templates take a call's arguments as an object, and others as JSON text.
            if request.tools and any(_accepted(tokenizer, AS_TEXT.chat)):
                continue
            yield chat_fault(request, str(error))
            return


def _faults(check: Check, chat: RenderedChat) -> Iterator[Fault]:
    """Runs one of the checks that `chat` and `audit` run on a record."""
    for fault in check.faults(ChatSubject.of(chat)):
        yield chat_fault(chat.request, fault.message or check.meaning, fault.fix or check.fix)


@CHECKS.again(chat_checks.stop_not_trained, passes="Each reply ends in a marker that is trained.")
def stop_not_trained(tokenizer: Tokenizer) -> Iterator[Fault]:
    yield from _faults(chat_checks.stop_not_trained, _render(tokenizer, TWO_REPLIES))


@CHECKS.again(
    chat_checks.content_dropped,
    severity="warning",
    passes="The template writes tools, tool calls, content parts and reasoning, or refuses them.",
)
def content_dropped(tokenizer: Tokenizer) -> Iterator[Fault]:
    """Only `info` if the template has no rule for that part."""
    yield from _on_rich_chats(chat_checks.content_dropped, tokenizer, RICH_CHATS)


@CHECKS.again(
    chat_checks.content_garbled,
    severity="warning",
    passes="The template prints nothing as a Python value, and quotes nothing twice.",
)
def content_garbled(tokenizer: Tokenizer) -> Iterator[Fault]:
    """Only `info` if the template has no rule for that part."""
    yield from _on_rich_chats(chat_checks.content_garbled, tokenizer, [*RICH_CHATS, AS_TEXT])


def _on_rich_chats(check: Check, tokenizer: Tokenizer, probes: list[Probe]) -> Iterator[Fault]:
    """At most a warning, as nothing is wrong until a record has such content."""
    _render(tokenizer, QUESTION)
    found: dict[Severity, list[Fault]] = {"warning": [], "info": []}
    for probe in probes:
        for chat in _accepted(tokenizer, probe.chat):
            for one in islice(_faults(check, chat), 1):
                is_meant = probe.keywords and probe.is_foreseen_by(tokenizer.facts)
                message = f"{one.message.rstrip('.')} (in a chat with {probe.about})."
                found["warning" if is_meant else "info"].append(one._replace(message=message))
    for severity, faults in found.items():
        if faults:
            message = " ".join(one.message for one in faults)
            message += " That matters only if your records have such content."
            yield faults[0]._replace(severity=severity, message=message)


@CHECKS.again(token_checks.double_bos, passes="A chat's prompt starts with at most one BOS token.")
def double_bos(tokenizer: Tokenizer) -> Iterator[Fault]:
    yield from _faults(token_checks.double_bos, _render(tokenizer, QUESTION))


def tool_call_specials(tokenizer: Tokenizer) -> set[str]:
    """The special tokens that the template writes in a reply only when that calls a tool."""
    written: list[set[str]] = []
    with suppress(NotApplicable), skipping_refusal():
        for request in (ONE_REPLY, TOOL_CALL):
            chat = _render(tokenizer, request)
            reply = _replies(chat)[0]
            text = chat.rendering.text[reply.start : reply.closing]
            written.append({name for name in tokenizer.facts.specials if name in text})
    return written[1] - written[0] if len(written) == 2 else set()


@CHECKS.add(
    "warning",
    "Write {{ eos_token }} after each reply.",
    passes="Generation stops at the marker that ends a reply.",
)
def turn_end_not_eos(tokenizer: Tokenizer) -> Iterator[Fault]:
    """Generation does not stop at the marker that ends a reply."""
    chat, facts = _render(tokenizer, ONE_REPLY), tokenizer.facts
    _require_markers(tokenizer)
    reply = _replies(chat)[-1]
    stops = stop_ids(tokenizer)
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
        yield chat_fault(chat.request, message, fix if tokenizer.is_special(ids[-1]) else "")


def _id_of(tokenizer: Tokenizer, marker: str) -> int | None:
    tokens = tokenizer.tokenize(marker, "parse")
    ids = tokens.ids[tokens.ends > tokens.starts].tolist()
    return ids[0] if len(ids) == 1 and marker in tokenizer.engine.piece(ids[0]) else None


@CHECKS.add(
    "warning",
    "Add them as special tokens and resize the embeddings, or use the model's own.",
    passes="Each marker that the template writes is one token.",
)
def marker_not_a_token(tokenizer: Tokenizer) -> Iterator[Fault]:
    """The template writes a marker such as `<|im_end|>` that the vocabulary lacks."""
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
            yield chat_fault(chat.request, message)
            return


@CHECKS.add(
    "warning",
    "Make one record for each turn, and train on its last reply only.",
    passes="A turn is written the same way once others follow it.",
)
def history_rewritten(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A turn changes once another follows, as when thinking is removed."""
    for longer in _render_each(tokenizer, TWO_REPLIES, PROBES["a system message"], *THINKING):
        messages = longer.request.messages
        end = max(n for n, message in enumerate(messages) if message["role"] == "assistant") - 1
        shorter = _render(tokenizer, replace(longer.request, messages=messages[:end]))
        # What follows the last reply, such as a closing EOS, is not history.
        history = shorter.rendering.text[: shorter.replies[-1].end if shorter.replies else None]
        if not longer.rendering.text.startswith(history):
            was, now = _from_difference(history, longer.rendering.text)
            message = (
                f"Earlier turns change when another follows: {was} becomes {now}. So earlier "
                "replies are trained in a form that the model never writes, and tools that find "
                "replies by rendering each prefix of a chat go wrong."
            )
            yield chat_fault(longer.request, message)
            return


@CHECKS.add(
    "warning",
    "Make the add_generation_prompt branch write exactly what comes before a reply.",
    passes="A model is prompted with the tokens that come before a reply in training.",
)
def generation_prompt_mismatch(tokenizer: Tokenizer) -> Iterator[Fault]:
    """The model is prompted with different tokens than come before a reply in training.

    Or the template writes the generation prompt even after a last reply.
    """
    asked, answered = _render(tokenizer, QUESTION), _render(tokenizer, ONE_REPLY)
    yield from _faults(chat_checks.generation_prompt_mismatch, answered)
    prompt, text = asked.rendering.text, answered.rendering.text
    thinking = (replace(request, messages=request.messages[:2]) for request in THINKING)
    wholes = [text, *(chat.rendering.text for chat in _accepted(tokenizer, *thinking))]
    whole = next((whole for whole in wholes if whole.startswith(prompt)), None)
    fix = ""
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
    yield chat_fault(asked.request, message, fix)


@CHECKS.add(
    "warning",
    "Mask by generation tags, or give the collator the ids that the header has in a chat.",
    passes="A reply's header has the same ids alone as in a chat.",
)
def header_depends_on_context(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A reply's header has different ids alone than in a chat, so a collator cannot find it."""
    chat = _render(tokenizer, ONE_REPLY)
    _require_markers(tokenizer)
    style, text = style_of(chat.format_, chat.request), chat.rendering.text
    headers = [h for h in (style.headers if style else ()) if h.strip() and h in text]
    if not headers:
        raise NotApplicable("A reply has no header of its own.")
    ids = chat.format_.tokens(chat.rendering).ids.tolist()
    alone = [tokenizer.tokenize(h, "parse").ids.tolist() for h in (headers[0].strip(), headers[0])]
    if not any(ids[at : at + len(some)] == some for some in alone for at in range(len(ids))):
        message = (
            f"Alone, {quoted(headers[0].strip())} is {alone[0]}, but in a chat its ids differ. "
            "A collator that looks for those ids finds no reply, and trains on nothing."
        )
        yield chat_fault(chat.request, message)


@CHECKS.add(
    "warning",
    "Make the template write every message, or call raise_exception.",
    passes="Every message reaches the prompt, or the template refuses the chat.",
)
def message_dropped(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A message is silently left out."""
    system = PROBES["a system message"]
    requests = [TWO_REPLIES, replace(system, messages=system.messages[:3]), system]
    if _knows_tools(tokenizer):
        requests.append(TOOL_CALL)
    for chat in _render_each(tokenizer, *requests):
        messages = chat.request.messages
        if lost := [messages[index] for index in chat.places.dropped]:
            role = lost[0]["role"]
            message = f"The {role} message {quoted(lost[0]['content'])} is silently left out."
            fix = f"Make the template write every {role} message, or call raise_exception on it."
            yield chat_fault(chat.request, message, fix)
            return
