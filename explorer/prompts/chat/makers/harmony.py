"""The chat format of gpt-oss, by openai-harmony."""

import base64
import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from explorer.core.errors import ExplorerError, explained
from explorer.engines.tokenizer import Tokenizer
from explorer.engines.vocabulary import Vocabulary
from explorer.prompts.chat.format import ChatFormat, Rendering
from explorer.prompts.chat.makers.rendering import as_text, rendering_of, text_of
from explorer.prompts.chat.messages import calls_of, reasoning_of
from explorer.prompts.chat.request import Request

NAME = "openai-harmony"
RANKS = 199_998
FOLDER_VARIABLE = "TIKTOKEN_ENCODINGS_BASE"
ENVIRONMENT_LOCK = threading.Lock()
SETTINGS = ("reasoning_effort", "model_identity", "conversation_start_date", "knowledge_cutoff")


def harmony_format(tokenizer: Tokenizer) -> ChatFormat:
    import openai_harmony as harmony

    encoding = _encoding(tokenizer.required_vocabulary())
    keep_reasoning = harmony.RenderConversationConfig(auto_drop_analysis=False)

    def render(request: Request) -> Rendering:
        with explained(f"{NAME} refuses this chat", "Change the chat to suit it."):
            chat = harmony.Conversation.from_messages([*_preamble(request), *_turns(request)])
            if request.add_generation_prompt:
                ids = encoding.render_conversation_for_completion(chat, harmony.Role.ASSISTANT)
            else:
                ids = encoding.render_conversation_for_training(chat, keep_reasoning)
        return rendering_of(tokenizer, ids)

    ends = ["<|return|>", "<|call|>", "<|end|>"]
    return ChatFormat(tokenizer, NAME, render, frozenset(SETTINGS), ends)


def _preamble(request: Request) -> Iterator[Any]:
    """The system message, which holds settings, and the developer's: instructions and tools."""
    from openai_harmony import DeveloperContent, Message, Role, SystemContent, ToolDescription

    settings = {key: str(request.variables[key]) for key in SETTINGS if key in request.variables}
    if "reasoning_effort" in settings:
        settings["reasoning_effort"] = settings["reasoning_effort"].capitalize()
    yield Message.from_role_and_content(Role.SYSTEM, SystemContent.model_validate(settings))
    developer = DeveloperContent.new()
    if request.messages and request.messages[0]["role"] in ("system", "developer"):
        developer.with_instructions(text_of(request.messages[0]))
    if request.tools:
        functions = [tool.get("function", tool) for tool in request.tools]
        # Anthropic's name for the parameters is input_schema.
        described = [
            {"description": "", "parameters": f.get("input_schema"), **f} for f in functions
        ]
        developer.with_function_tools(list(map(ToolDescription.model_validate, described)))
    if developer.instructions or developer.tools:
        yield Message.from_role_and_content(Role.DEVELOPER, developer)


def _turns(request: Request) -> Iterator[Any]:
    from openai_harmony import Author, Message, Role

    def text_message(role: Role, text: str) -> Message:
        return Message.from_role_and_content(role, text)

    names: dict[str, Any] = {}
    for index, message in enumerate(request.messages):
        role, calls = message["role"], calls_of(message)
        if role == "user":
            yield text_message(Role.USER, text_of(message))
        elif role in ("system", "developer"):
            yield from [text_message(Role.DEVELOPER, text_of(message))] if index else []
        elif role == "tool":
            name = message.get("name") or names.get(str(message.get("tool_call_id")), names.get(""))
            if not name:
                raise ExplorerError(f"Message {index + 1} answers no tool call. Give it a name.")
            author = Author.new(Role.TOOL, f"functions.{name}")
            answer = Message.from_author_and_content(author, text_of(message))
            yield answer.with_channel("commentary").with_recipient("assistant")
        elif role == "assistant":
            if reasoning := reasoning_of(message):
                yield text_message(Role.ASSISTANT, reasoning).with_channel("analysis")
            if text_of(message) or not calls:
                channel = "commentary" if calls else "final"
                yield text_message(Role.ASSISTANT, text_of(message)).with_channel(channel)
            for call, function in zip(message.get("tool_calls", ()), calls, strict=True):
                names[str(call.get("id"))] = names[""] = function.get("name")
                made = text_message(Role.ASSISTANT, as_text(function.get("arguments", {})))
                made.with_channel("commentary").with_recipient(f"functions.{names['']}")
                yield made.with_content_type("<|constrain|>json")
        else:
            raise ExplorerError(f"Harmony has no role {role[:40]!r}. Use user, assistant or tool.")


def _encoding(vocabulary: Vocabulary) -> Any:
    """Harmony's encoder over our copy of the vocabulary, which it would otherwise download."""
    from openai_harmony import HarmonyEncodingName, load_harmony_encoding

    spellings = vocabulary.spellings
    lines = (b"%s %d\n" % (base64.b64encode(spellings.get(n, b"")), n) for n in range(RANKS))
    with tempfile.TemporaryDirectory() as folder, explained(f"{NAME} cannot use this vocabulary"):
        Path(folder, "o200k_base.tiktoken").write_bytes(b"".join(lines))
        # The library takes the folder only from the environment, which all threads share.
        with ENVIRONMENT_LOCK:
            before, os.environ[FOLDER_VARIABLE] = os.environ.get(FOLDER_VARIABLE), folder
            try:
                return load_harmony_encoding(HarmonyEncodingName.HARMONY_GPT_OSS)
            finally:
                del os.environ[FOLDER_VARIABLE]
                os.environ.update({} if before is None else {FOLDER_VARIABLE: before})
