"""The notes that describe a chat's prompt: its loss mask, and what its parts cost."""

from collections.abc import Iterator

from explorer.core.labels import Labelled
from explorer.core.tokens import Tokenization
from explorer.core.wording import plural
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.chat.dropped import reasoning_dropped
from explorer.prompts.chat.messages import numbered
from explorer.prompts.chat.rendered_chat import RenderedChat


def trained(tokens: Labelled, chat: RenderedChat) -> str:
    if tokens.trained is None:
        return "The loss mask is unknown."
    share = f"{int(tokens.trained.sum()):,} of {len(tokens):,} trained"
    if all(message["role"] != "assistant" for message in chat.request.messages):
        return share if tokens.trained.any() else f"{share}: there is no reply yet."
    if chat.mask_source == "template":
        return f"{share}, by the template's generation tags."
    return f"{share} (inferred)."


def untrained(chat: RenderedChat) -> Iterator[str]:
    indices = chat.request.untrained()
    if not (indices and chat.mask_source):
        return
    which = f"{numbered(indices)} (a weight of 0, or in the prompt)"
    if chat.replies is None:
        yield f"Still in the mask, as the replies were not found: {which}."
    else:
        yield f"Not trained: {which}. Check that your trainer obeys that."


def costs(chat: RenderedChat, total: int, frame: int, tools: int | None) -> str:
    """How the tokens divide between template, tools and messages. `frame` is the first two."""
    name, places = chat.format_.name, chat.places
    who = "The template" if name == "the template" else f"The format, by {name},"
    if not (places.contents or places.calls or places.dropped) and chat.replies is None:
        return f"{who} changes the messages, so its own cost is unknown."
    tools = min(tools or 0, frame)
    for_tools = f", the tools {tools:,}" if tools else ""
    own = plural(frame - tools, "token")
    return f"{who} costs {own}{for_tools}, and the messages {total - frame:,}."


def bos(tokenizer: Tokenizer, own: Tokenization, bos_eos: bool) -> Iterator[str]:
    """Advice for a format that writes BOS. `own` is its tokens, without the switch's."""
    before, facts = list(tokenizer.wrapping()[0]), tokenizer.facts
    if not before or own.ids[:1].tolist() != before[-1:]:
        return
    if bos_eos:
        yield "The template writes BOS, and the BOS/EOS switch adds another."
    elif facts.wrapping and not (facts.server or facts.is_gguf_file):  # A server sees to this.
        yield "The template writes BOS itself. Encode its text with add_special_tokens=False."


def source(tokenizer: Tokenizer, bos_eos: bool) -> Iterator[str]:
    """What the kind of tokenizer means for a chat."""
    facts = tokenizer.facts
    if facts.is_gguf_file:
        yield "A server may render this request otherwise. To see its prompt, use server:URL."
    if facts.server and bos_eos:
        yield "The server decides on BOS and EOS in a chat, so the switch adds nothing."
    if facts.template_caveat and facts.maker:  # With a template, it is a finding.
        yield facts.template_caveat
    yield from facts.notes


def rebuilt(tokenizer: Tokenizer, chat: RenderedChat) -> Iterator[str]:
    """A note where transformers, whose ids a chat has, has another pipeline than the file."""
    own, used = tokenizer.facts.stored, chat.format_.tokenizer.facts.stored
    if any(own.get(stage) != used.get(stage) for stage in ("normalizer", "pre_tokenizer")):
        yield "The ids are those of apply_chat_template. As plain text, it may get others."


def earlier_reasoning(chat: RenderedChat) -> Iterator[str]:
    """A note on earlier replies that lost their reasoning, which most templates do by design."""
    indexes = [n for n in reasoning_dropped(chat) if n + 1 < len(chat.request.messages)]
    if indexes:
        yield f"Left out by {chat.format_.name}: the reasoning of {numbered(indexes)}, as history."
