"""The chat format of a running server, which renders each request itself."""

from explorer.core.errors import ExplorerError
from explorer.engines.engine import ServerRefused
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.chat.format import ChatFormat, Refused, Rendering
from explorer.prompts.chat.messages import Message
from explorer.prompts.chat.request import Request

# With any other key, a content part may name an address or a file for the server to fetch.
TEXT_PART_KEYS = {"type", "text", "thinking", "refusal", "cache_control"}
LEFT_OPEN = "leaves the last reply open, so its end is neither counted nor checked."


def server_format(tokenizer: Tokenizer) -> ChatFormat:
    facts = tokenizer.facts

    def render(request: Request) -> Rendering:
        if not all(map(_is_text_only, request.messages)):
            raise ExplorerError("Only text is sent to a server. Remove the other content parts.")
        try:
            text, encoded, context, notes = tokenizer.engine.render(request.body())
        except ServerRefused as error:
            raise Refused(str(error)) from None
        if facts.leaves_last_reply_open and request.messages[-1]["role"] == "assistant":
            notes = [*notes, f"{facts.library} {LEFT_OPEN}"]
        tokens = tokenizer.tokenization(text.encode(), encoded)
        return Rendering(text, tokens=tokens, notes=notes, context=context)

    return ChatFormat(tokenizer, facts.library, render)


def _is_text_only(message: Message) -> bool:
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    return not message.get("images") and all(part.keys() <= TEXT_PART_KEYS for part in parts)
