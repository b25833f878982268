"""A chat for a model behind an API, whose format is not published: only its content's tokens."""

from explorer.core.tokens import LabelledIds
from explorer.core.wording import plural
from explorer.engines.engine import Encoded
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.chat.messages import texts_of
from explorer.prompts.chat.request import Request
from explorer.prompts.prompt import Prompt, Span, role_codes


def content_prompt(tokenizer: Tokenizer, request: Request, max_length: int | None) -> Prompt:
    """The text of each message, encoded alone, on a line of its own."""
    texts = [(text, one["role"]) for one in request.messages for text in texts_of(one) if text]
    source, parts, spans = bytearray(), [Encoded.specials([], 0, 0)], []
    for text, role in texts:
        source += b"\n" if source else b""
        own, start = tokenizer.tokenize(text, "text"), len(source)
        parts.append(Encoded(own.ids, own.starts, own.ends, own.kind_codes).moved(start))
        source += own.source
        spans.append(Span(start, len(source), "system" if role == "developer" else role))
    tokens = tokenizer.tokenization(bytes(source), Encoded.joined(parts))
    note = (
        f"These are only the tokens of the text in {plural(len(request.messages), 'message')}. "
        f"{tokenizer.facts.api}'s API adds some for each message, and more for tools, calls and "
        "images, and its reply states the full count. Its format is not published, so nothing "
        "was checked."
    )
    labelled = LabelledIds.of(tokens, role_codes(tokens, spans), None, max_length)
    return Prompt(labelled, [note], spans=spans)
