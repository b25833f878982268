"""Mistral's chat and fill-in-the-middle prompts, by mistral-common."""

import re
from typing import Any

from explorer.core.errors import ExplorerError, explained
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.bundle import ORIGINS, temporary_copies
from explorer.loading.file_names import MISTRAL_MODEL
from explorer.loading.formats import BOM
from explorer.prompts.chat.format import ChatFormat, Rendering
from explorer.prompts.chat.makers.rendering import ONLY_TEXT, as_text, rendering_of
from explorer.prompts.chat.messages import Message
from explorer.prompts.chat.request import Request
from explorer.prompts.engine_cache import cached_on_engine

NAME = "mistral-common"
CALL_ID = re.compile(r"[a-zA-Z0-9]{9}")


def mistral_format(tokenizer: Tokenizer) -> ChatFormat:
    _library(tokenizer, False)  # A tokenizer that it cannot read is refused before any chat.
    from mistral_common.protocol.instruct.request import ChatCompletionRequest

    def render(request: Request) -> Rendering:
        messages = list(map(_message, request.messages))
        settings = {k: v for k, v in request.variables.items() if k == "reasoning_effort"}
        is_record = messages[-1]["role"] == "assistant" if messages else False
        library = _library(tokenizer, is_record and not _has_agnostic_mode())
        with explained(f"{NAME} refuses this chat", _fix(request)):
            tools = list(request.tools) if request.tools else None
            asked: Any = ChatCompletionRequest.from_openai(messages, tools, **settings)
            return rendering_of(tokenizer, library.encode_chat_completion(asked).tokens)

    return ChatFormat(tokenizer, NAME, render, frozenset(["reasoning_effort"]), ["</s>"])


def mistral_fim(tokenizer: Tokenizer, before: str, after: str) -> list[int]:
    from mistral_common.protocol.fim.request import FIMRequest

    library = _library(tokenizer, False)
    with explained(f"{NAME} refuses this text"):
        return list(library.encode_fim(FIMRequest(prompt=before, suffix=after)).tokens)


def _fix(request: Request) -> str:
    """The advice for a refused chat. OpenAI's call ids, such as call_…, are always refused."""
    ids = [call.get("id") for message in request.messages for call in message.get("tool_calls", ())]
    ids += [m.get("tool_call_id") for m in request.messages if m["role"] == "tool"]
    if all(CALL_ID.fullmatch(str(id_)) for id_ in ids):
        return "Change the chat to suit it."
    return (
        'Give each tool call an id of 9 letters or digits, such as "call00001", '
        "and its result the same tool_call_id."
    )


def _message(message: Message) -> Message:
    parts = message.get("content", "")
    if not isinstance(parts, list):
        return {**message, "content": as_text(parts)}
    # The library would fetch an image from whatever address or path a part names.
    if any(part.get("type") not in ("text", "thinking") for part in parts):
        raise ExplorerError(ONLY_TEXT)
    return message


def _has_agnostic_mode() -> bool:
    """Whether one mode takes both a request and a record, which ends in a reply."""
    from mistral_common.protocol.instruct.validator import ValidationMode

    return hasattr(ValidationMode, "agnostic")


@cached_on_engine
def _library(tokenizer: Tokenizer, for_finetuning: bool) -> Any:
    from mistral_common.protocol.instruct.validator import ValidationMode
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    if (bundle := ORIGINS.get(tokenizer.engine)) is None or bundle.main is None:
        raise ExplorerError(f"{tokenizer.name} has no files of its own. Name its base instead.")
    # mistral-common knows a file's format and version by its name.
    version = MISTRAL_MODEL.fullmatch(bundle.main)
    name = f"tokenizer.model.{version[1]}" if version else "tekken.json"
    mode = "agnostic" if _has_agnostic_mode() else "finetuning" if for_finetuning else "test"
    copy = temporary_copies({name: bundle.read(bundle.main).removeprefix(BOM)})
    with copy as folder, explained(f"{NAME} cannot read this tokenizer"):
        return MistralTokenizer.from_file(folder / name, ValidationMode[mode])
