"""The chat format of a running server, which renders each request itself."""

from typing import Any

from explorer.engines.engine import ServerRefused
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.chat.format import ChatFormat, Refused, Rendering
from explorer.inputs.chat.messages import Message
from explorer.inputs.chat.request import Request
from explorer.tokens import Untokenized

# With any other key, a content part may name an address or a file for the server to fetch.
TEXT_PART_KEYS = {"type", "text", "thinking", "refusal", "cache_control"}
LEFT_OPEN = "{} leaves a last assistant message open, for the model to continue."


def server_format(tokenizer: Tokenizer) -> ChatFormat:
    name = tokenizer.facts.library

    def render(request: Request) -> Rendering:
        try:
            text, encoded = tokenizer.engine.render(_body(request))
        except ServerRefused as error:
            raise Refused(str(error)) from None
        if encoded is None:
            return Rendering(text, tokens=Untokenized.of(text))
        return Rendering(text, tokens=tokenizer.tokenization(text.encode(), encoded))

    return ChatFormat(tokenizer, name, render)


def _body(request: Request) -> dict[str, Any]:
    """The request as a client would send it."""
    if not all(map(_is_text_only, request.messages)):
        raise ExplorerError("Only text is sent to a server. Remove the other content parts.")
    stated = {
        "messages": list(request.messages),
        "tools": request.tools,
        "add_generation_prompt": request.add_generation_prompt,
        "chat_template_kwargs": dict(request.variables) or None,
    }
    return {**request.others, **{key: item for key, item in stated.items() if item is not None}}


def _is_text_only(message: Message) -> bool:
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    return not message.get("images") and all(part.keys() <= TEXT_PART_KEYS for part in parts)
