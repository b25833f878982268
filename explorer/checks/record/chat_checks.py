"""The checks of what a chat format made of a request and its messages."""

import json
from collections.abc import Iterator
from itertools import chain

from explorer.checks.registry import REGISTRY, Fault
from explorer.core.errors import ExplorerError
from explorer.core.wording import listed, plural, quoted
from explorer.prompts.as_in_transformers import require_transformers_ids
from explorer.prompts.chat import bans, dropped
from explorer.prompts.chat.messages import KNOWN_ROLES, Message, calls_of, numbered
from explorer.prompts.chat.reply_style import style_of
from explorer.prompts.prompt import Span, touching
from explorer.prompts.subjects import REPLIES_NOT_FOUND, ChatSubject

CHECKS = REGISTRY["chat"]
PARTS_AS_PYTHON = Fault(
    "The template prints content parts as a Python list.", "Give each content as one text."
)
SPLIT_MARKERS = Fault(
    "split_special_tokens makes plain text of the template's markers, so no token ends a reply.",
    "Remove that setting from tokenizer_config.json. To protect messages, set "
    "sanitize_control_tokens.",
)
QUOTED_TWICE = Fault(
    "A tool call's arguments are quoted twice.", "Give them as an object, not as JSON text."
)
ARGUMENTS_AS_PYTHON = Fault(
    "The template prints a tool call's arguments as a Python dict.",
    "Give them as JSON text, or write them with the tojson filter.",
)

TEMPLATE_ERROR = REGISTRY["unrendered"].state(
    "template-error",
    "error",
    "The template fails on this record, or refuses it.",
    "Open the record to see why, then fix it or the template.",
)


@CHECKS.add(
    "error",
    "Use a template that writes that part, or take it out of the record.",
    passes="the template writes every part of each chat",
)
def content_dropped(subject: ChatSubject) -> Iterator[Fault]:
    """The chat template leaves out a part of the chat, such as a message, a tool call or the tools.

    A content part and the last reply's reasoning count too. Earlier reasoning is only noted.
    """
    chat, messages = subject.chat, subject.chat.request.messages
    if chat.is_verbatim:
        return
    lost = [f"message {n + 1} ({messages[n]['role'][:20]})" for n in sorted(chat.places.dropped)]
    last = [n for n in dropped.reasoning_dropped(chat) if n + 1 == len(messages)]
    for what, indexes in (
        ("some or all", list(dropped.texts_shortened(chat))),
        ("the tool calls", list(dropped.calls_dropped(chat))),
        ("the reasoning", last),
    ):
        lost += [f"{what} of {numbered(indexes)}"] if indexes else []
    lost += [f"the {quoted(kind)} parts" for kind in dropped.parts_dropped(chat)]
    lost += dropped.tools_dropped(chat)
    if lost:
        yield Fault(f"Left out by {chat.format_.name}: {listed(lost, 6)}.")
    # OpenAI's older names for tools and tool calls.
    older = {"function_call"}.intersection(chain(*messages))
    older |= {"functions"}.intersection(chat.request.others)
    if unread := chat.format_.unread(older):
        message = f"Not read by {chat.format_.name}: {listed(sorted(unread))}."
        yield Fault(message, "Give them as tools and tool_calls.")


@CHECKS.add(
    "error", "Give that part in the form that the template expects. Open the record to see which."
)
def content_garbled(subject: ChatSubject) -> Iterator[Fault]:
    """The chat template garbles a tool call's arguments, or content parts."""
    chat, found = subject.chat, set()
    if chat.is_verbatim:
        return
    for index, message in enumerate(chat.request.messages):
        for written, fault in _garbled_forms(message):
            if fault not in found and written in chat.text_of(index):
                found.add(fault)
                yield fault


def _garbled_forms(message: Message) -> Iterator[tuple[str, Fault]]:
    """How a template would write the message's parts if it expected them in another form."""
    if isinstance(content := message.get("content"), list) and content:
        yield str(content), PARTS_AS_PYTHON
    for arguments in (call.get("arguments") for call in calls_of(message)):
        if isinstance(arguments, str) and '"' in arguments:
            yield json.dumps(arguments), QUOTED_TWICE
            yield json.dumps(arguments, ensure_ascii=False), QUOTED_TWICE
        elif isinstance(arguments, dict) and arguments:
            yield str(arguments), ARGUMENTS_AS_PYTHON


@CHECKS.add(
    "error",
    "Write {{ eos_token }} after each reply, inside any generation tags.",
    passes="trained text runs through an end marker",
)
def stop_not_trained(subject: ChatSubject) -> Iterator[Fault]:
    """The end of a reply is not trained, so a tuned model never learns to stop."""
    chat, mask, request = subject.chat, subject.loss_mask(), subject.chat.request
    if subject.tokenizer.facts.chat_specials == "text" and chat.rendering.escapes_specials:
        yield SPLIT_MARKERS
        return
    text, tagged, stops = chat.rendering.text, chat.rendering.tagged, tuple(chat.format_.stops)
    if tagged and all(text[start:end].rstrip().endswith(stops) for start, end in tagged):
        return  # The usual case, in which an audit need not locate the replies.
    if chat.replies is None:
        raise ExplorerError(REPLIES_NOT_FOUND)
    replies = chat.replies
    is_left_open = chat.format_.tokenizer.facts.leaves_last_reply_open
    if is_left_open or request.variables.get("continue_final_message"):
        replies = [reply for reply in replies if reply.message + 1 < len(request.messages)]
    if mask is None or not replies:
        return
    last = replies[-1]
    if last.closing == last.end and not calls_of(request.messages[last.message]):
        yield Fault("Nothing marks the end of a reply, so a tuned model never learns to stop.")
        return
    if chat.mask_source != "template":
        return  # An inferred mask runs through each marker.
    bodies = chat.in_bytes(Span(reply.start, reply.closing, "") for reply in replies)
    markers = chat.in_bytes(Span(reply.closing, reply.end, "") for reply in replies)
    for (start, closing, _), (_, end, _) in zip(bodies, markers, strict=True):
        if closing == end or mask[touching(subject.tokens, end - 1, end)].any():
            continue
        # A template may train on the last reply alone.
        if mask[touching(subject.tokens, start, closing)].any():
            marker = quoted(subject.tokens.source[closing:end].decode())
            yield Fault(
                f"A reply ends with {marker}, but the generation tags leave that out, so a tuned "
                "model never learns to stop.",
                f"Move {{% endgeneration %}} to just after {marker}.",
                spans=[(closing, end)],
            )
            return


@CHECKS.add("error", "Use system, user, assistant or tool, in lower case.")
def unknown_role(subject: ChatSubject) -> Iterator[Fault]:
    """A message has a role that the template does not know, so it is never trained as a reply."""
    chat = subject.chat
    roles = {message["role"] for message in chat.request.messages} - KNOWN_ROLES
    # A template that quotes "Assistant" writes that word, and does not read it.
    named = chat.format_.quoted_words
    if unknown := {role for role in roles if role not in named or role.lower() in KNOWN_ROLES}:
        indexes = [n for n, m in enumerate(chat.request.messages) if m["role"] in unknown]
        yield Fault(
            f"Unknown role {listed([quoted(role) for role in sorted(unknown)])}, in "
            f"{numbered(indexes)}. Only an assistant's messages are trained."
        )


@CHECKS.add("warning", "Name the role assistant and not model, and give each content as one text.")
def needs_conversion(subject: ChatSubject) -> Iterator[Fault]:
    """The chat renders only after a conversion, which a trainer will not make."""
    chat, renamed = subject.chat, subject.chat.request.from_model
    if chat.rendering.parts_joined:
        yield Fault(
            "The template fails on content parts, so their texts were joined by line breaks. "
            "A trainer will not do that.",
            "Give each content as one text.",
        )
    if renamed:
        as_written = list(chat.request.messages)
        for index in renamed:
            as_written[index] = {**as_written[index], "role": "model"}
        other = chat.format_.variant(chat.request, messages=as_written)
        if other is None or (other.text, other.tagged) != chat.rendering[:2]:
            message = "The role “model” was read as “assistant”. A trainer will not do that."
            yield Fault(message, "Rename it in the data.")


@CHECKS.add(
    "info", "apply_chat_template does not do that: convert them first, unless your trainer does."
)
def record_converted(subject: ChatSubject) -> Iterator[Fault]:
    """ShareGPT and Alpaca records were converted to messages with the usual roles."""
    if shape := subject.chat.request.converted_from:
        yield Fault(
            f"This {shape} record was converted to messages with the usual roles.",
            "apply_chat_template does not do that: convert it first, unless your trainer does.",
        )


@CHECKS.add("warning", "In the template, put that header inside {% if add_generation_prompt %}.")
def generation_prompt_mismatch(subject: ChatSubject) -> Iterator[Fault]:
    """The chat template writes the generation prompt after a last reply, though none is wanted."""
    chat, request = subject.chat, subject.chat.request
    is_finished = request.messages[-1]["role"] == "assistant" and not request.add_generation_prompt
    style = style_of(chat.format_, request) if is_finished and chat.format_.template else None
    if style and style.unasked_prompt and chat.rendering.text.endswith(style.unasked_prompt):
        end = len(subject.tokens.source)
        yield Fault(
            f"The template always ends in the generation prompt, {quoted(style.unasked_prompt)}. "
            "So a training record ends by opening a reply that never comes.",
            spans=[(end - len(style.unasked_prompt.encode()), end)],
        )


@CHECKS.add("warning", "Keep one chat template in the folder.")
def stack_mismatch(subject: ChatSubject) -> Iterator[Fault]:
    """Another library, such as AutoProcessor, would take another of the model's chat templates."""
    facts = subject.tokenizer.facts
    if facts.template_caveat and subject.chat.format_.template == facts.template:
        yield Fault(facts.template_caveat)
    if subject.chat.format_.template:
        require_transformers_ids(subject.tokenizer)


@CHECKS.add("warning", "Save the template as UTF-8 without a BOM.")
def byte_order_mark(subject: ChatSubject) -> Iterator[Fault]:
    """The chat template starts with a byte order mark (BOM), so U+FEFF gets into every prompt."""
    if subject.chat.format_.template.startswith("\ufeff"):
        yield Fault()


@CHECKS.add("warning", "Check the name, or use a template that reads it.")
def option_ignored(subject: ChatSubject) -> Iterator[Fault]:
    """The request sets a variable that the chat template does not read."""
    request, format_ = subject.chat.request, subject.chat.format_
    given = {*request.variables, *({"chat_template"} & request.others.keys())}
    if unread := format_.unread(given):
        yield Fault(f"Not read by {format_.name}: {listed(sorted(map(str, unread)))}.")


@CHECKS.add("warning", "Match stop strings on the decoded text, or stop at those tokens too.")
def stop_inside_token(subject: ChatSubject) -> Iterator[Fault]:
    """A stop string can be written inside a longer token, where matching by ids misses it."""
    others = subject.chat.request.others
    # As OpenAI, Anthropic and Ollama take them.
    options = others["options"] if isinstance(others.get("options"), dict) else {}
    given = others.get("stop") or others.get("stop_sequences") or options.get("stop") or []
    stops = [given] if isinstance(given, str) else given
    if not (isinstance(stops, list) and all(isinstance(stop, str) for stop in stops)):
        raise ExplorerError("stop is not text or a list of texts.")
    if len(stops) > bans.MAX_ENTRIES:
        raise ExplorerError(f"There are over {bans.MAX_ENTRIES} stop strings.")
    for stop in filter(None, dict.fromkeys(stops)):
        if longer := bans.tokens_around(subject.tokenizer, stop):
            shown = listed([bans.shown(subject.tokenizer, [id_]) for id_ in longer], 20)
            yield Fault(
                f"The stop string {quoted(stop)} is inside {plural(len(longer), 'longer token')}, "
                f"where matching by ids misses it: {shown}."
            )


@CHECKS.add("warning", "Ban every spelling, or filter the decoded text.")
def ban_incomplete(subject: ChatSubject) -> Iterator[Fault]:
    """A word that logit_bias or bad_words bans can still be written, in another spelling."""
    for ban in bans.bans_in(subject.tokenizer, subject.chat.request.others):
        if ban.escapes:
            yield Fault(f"{ban.summary} {ban.escapes}")
