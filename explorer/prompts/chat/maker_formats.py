"""The chat formats that are no Jinja template: those of a model maker's library, and a server's.

Each library is imported only when its format is first used.
"""

import base64
import json
import os
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.core import align
from explorer.core.errors import ExplorerError, ServerRefused, explained, how_to_install
from explorer.core.tokens import Tokenization, without_surrogates
from explorer.engines.tokenizer import Tokenizer, cached_on_engine
from explorer.engines.vocabulary import Vocabulary
from explorer.loading.bundle import ORIGINS, temporary_copies
from explorer.loading.file_names import MISTRAL_MODEL
from explorer.loading.formats import BOM
from explorer.prompts.chat.format import ChatFormat, Refused, Rendering, with_parts_joined
from explorer.prompts.chat.messages import Message, calls_of, reasoning_of
from explorer.prompts.chat.request import Request, read_literal
from explorer.prompts.prompt import Unsupported

MISTRAL = "mistral-common"
MISTRAL_CALL_ID = re.compile(r"[a-zA-Z0-9]{9}")
HARMONY = "openai-harmony"
HARMONY_RANKS = 199_998
FOLDER_VARIABLE = "TIKTOKEN_ENCODINGS_BASE"
ENVIRONMENT_LOCK = threading.Lock()
HARMONY_KEYS = ("reasoning_effort", "model_identity", "conversation_start_date", "knowledge_cutoff")
LLAMA = "llama-models"
LLAMA_3 = ("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>", "<|eom_id|>", "<|python_tag|>")
# The library's class for Llama 4 imports PyTorch. On text it is Llama 3's with these markers, and
# with <|eom|> after tool calls and their results. A test holds the two together.
LLAMA_4 = ("<|header_start|>", "<|header_end|>", "<|eot|>", "<|eom|>", "<|python_start|>")
# With any other key, a content part may name an address or a file for the server to fetch.
TEXT_PART_KEYS = {"type", "text", "thinking", "refusal", "cache_control"}
LEFT_OPEN = "leaves the last reply open, so its end is neither counted nor checked."
SUIT_IT = "Change the chat to suit it."
ONLY_TEXT = "Only text can be counted here. Remove the other content parts."


def mistral_format(tokenizer: Tokenizer) -> ChatFormat:
    """Mistral's chat format, by mistral-common."""
    _mistral_library(tokenizer, False)  # This refuses a file that it cannot read, before any chat.
    from mistral_common.protocol.instruct.request import ChatCompletionRequest

    def render(request: Request) -> Rendering:
        messages = list(map(_mistral_message, request.messages))
        settings = {k: v for k, v in request.variables.items() if k == "reasoning_effort"}
        is_record = messages[-1]["role"] == "assistant" if messages else False
        library = _mistral_library(tokenizer, is_record and not _has_agnostic_mode())
        with explained(f"{MISTRAL} refuses this chat", _mistral_fix(request)):
            tools = list(request.tools) if request.tools else None
            asked: Any = ChatCompletionRequest.from_openai(messages, tools, **settings)
            return _rendering_of(tokenizer, library.encode_chat_completion(asked).tokens)

    return ChatFormat(tokenizer, MISTRAL, render, frozenset(["reasoning_effort"]), ["</s>"])


def mistral_fim(tokenizer: Tokenizer, before: str, after: str) -> list[int]:
    from mistral_common.protocol.fim.request import FIMRequest

    library = _mistral_library(tokenizer, False)
    with explained(f"{MISTRAL} refuses this text"):
        return list(library.encode_fim(FIMRequest(prompt=before, suffix=after)).tokens)


def _mistral_fix(request: Request) -> str:
    """The advice for a refused chat. OpenAI's call ids, such as call_…, are always refused."""
    ids = [call.get("id") for message in request.messages for call in message.get("tool_calls", ())]
    ids += [m.get("tool_call_id") for m in request.messages if m["role"] == "tool"]
    if all(MISTRAL_CALL_ID.fullmatch(str(id_)) for id_ in ids):
        return SUIT_IT
    return (
        'Give each tool call an id of 9 letters or digits, such as "call00001", '
        "and its result the same tool_call_id."
    )


def _mistral_message(message: Message) -> Message:
    parts = message.get("content", "")
    if not isinstance(parts, list):
        return {**message, "content": _as_text(parts)}
    # The library would fetch an image from whatever address or path a part names.
    if any(part.get("type") not in ("text", "thinking") for part in parts):
        raise ExplorerError(ONLY_TEXT)
    return message


def _has_agnostic_mode() -> bool:
    """Whether one mode takes both a request and a record, which ends in a reply."""
    from mistral_common.protocol.instruct.validator import ValidationMode

    return hasattr(ValidationMode, "agnostic")


@cached_on_engine
def _mistral_library(tokenizer: Tokenizer, for_finetuning: bool) -> Any:
    from mistral_common.protocol.instruct.validator import ValidationMode
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    if (bundle := ORIGINS.get(tokenizer.engine)) is None or bundle.main is None:
        raise ExplorerError(f"{tokenizer.name} has no files of its own. Name its base instead.")
    # mistral-common knows a file's format and version by its name.
    version = MISTRAL_MODEL.fullmatch(bundle.main)
    name = f"tokenizer.model.{version[1]}" if version else "tekken.json"
    mode = "agnostic" if _has_agnostic_mode() else "finetuning" if for_finetuning else "test"
    copy = temporary_copies({name: bundle.read(bundle.main).removeprefix(BOM)})
    with copy as folder, explained(f"{MISTRAL} cannot read this tokenizer"):
        return MistralTokenizer.from_file(folder / name, ValidationMode[mode])


def harmony_format(tokenizer: Tokenizer) -> ChatFormat:
    """The chat format of gpt-oss, by openai-harmony."""
    import openai_harmony as harmony

    encoding = _harmony_encoding(tokenizer.required_vocabulary())
    keep_reasoning = harmony.RenderConversationConfig(auto_drop_analysis=False)

    def render(request: Request) -> Rendering:
        with explained(f"{HARMONY} refuses this chat", SUIT_IT):
            messages = [*_harmony_preamble(request), *_harmony_turns(request)]
            chat = harmony.Conversation.from_messages(messages)
            if request.add_generation_prompt:
                ids = encoding.render_conversation_for_completion(chat, harmony.Role.ASSISTANT)
            else:
                ids = encoding.render_conversation_for_training(chat, keep_reasoning)
        return _rendering_of(tokenizer, ids)

    ends = ["<|return|>", "<|call|>", "<|end|>"]
    return ChatFormat(tokenizer, HARMONY, render, frozenset(HARMONY_KEYS), ends)


def _harmony_preamble(request: Request) -> Iterator[Any]:
    """The system message, which holds settings, and the developer's: instructions and tools."""
    from openai_harmony import DeveloperContent, Message, Role, SystemContent, ToolDescription

    settings = {key: str(value) for key, value in request.variables.items() if key in HARMONY_KEYS}
    if "reasoning_effort" in settings:
        settings["reasoning_effort"] = settings["reasoning_effort"].capitalize()
    yield Message.from_role_and_content(Role.SYSTEM, SystemContent.model_validate(settings))
    developer = DeveloperContent.new()
    if request.messages and request.messages[0]["role"] in ("system", "developer"):
        developer.with_instructions(_text_of(request.messages[0]))
    if request.tools:
        functions = [tool.get("function", tool) for tool in request.tools]
        # Anthropic's name for the parameters is input_schema.
        described = [
            {"description": "", "parameters": f.get("input_schema"), **f} for f in functions
        ]
        developer.with_function_tools(list(map(ToolDescription.model_validate, described)))
    if developer.instructions or developer.tools:
        yield Message.from_role_and_content(Role.DEVELOPER, developer)


def _harmony_turns(request: Request) -> Iterator[Any]:
    from openai_harmony import Author, Message, Role

    def text_message(role: Role, text: str) -> Message:
        return Message.from_role_and_content(role, text)

    names: dict[str, Any] = {}
    for index, message in enumerate(request.messages):
        role, calls = message["role"], calls_of(message)
        if role == "user":
            yield text_message(Role.USER, _text_of(message))
        elif role in ("system", "developer"):
            yield from [text_message(Role.DEVELOPER, _text_of(message))] if index else []
        elif role == "tool":
            name = message.get("name") or names.get(str(message.get("tool_call_id")), names.get(""))
            if not name:
                raise ExplorerError(f"Message {index + 1} answers no tool call. Give it a name.")
            author = Author.new(Role.TOOL, f"functions.{name}")
            answer = Message.from_author_and_content(author, _text_of(message))
            yield answer.with_channel("commentary").with_recipient("assistant")
        elif role == "assistant":
            if reasoning := reasoning_of(message):
                yield text_message(Role.ASSISTANT, reasoning).with_channel("analysis")
            if _text_of(message) or not calls:
                channel = "commentary" if calls else "final"
                yield text_message(Role.ASSISTANT, _text_of(message)).with_channel(channel)
            for call, function in zip(message.get("tool_calls", ()), calls, strict=True):
                names[str(call.get("id"))] = names[""] = function.get("name")
                made = text_message(Role.ASSISTANT, _as_text(function.get("arguments", {})))
                made.with_channel("commentary").with_recipient(f"functions.{names['']}")
                yield made.with_content_type("<|constrain|>json")
        else:
            raise ExplorerError(f"Harmony has no role {role[:40]!r}. Use user, assistant or tool.")


def _harmony_encoding(vocabulary: Vocabulary) -> Any:
    """Harmony's encoder over our copy of the vocabulary, which it would otherwise download."""
    from openai_harmony import HarmonyEncodingName, load_harmony_encoding

    spellings = (vocabulary.spellings.get(rank, b"") for rank in range(HARMONY_RANKS))
    lines = (b"%s %d\n" % (base64.b64encode(data), rank) for rank, data in enumerate(spellings))
    copy = temporary_copies({"o200k_base.tiktoken": b"".join(lines)})
    # The library takes the folder only from the environment, which all threads share.
    with copy as folder, explained(f"{HARMONY} cannot use this vocabulary"), ENVIRONMENT_LOCK:
        before, os.environ[FOLDER_VARIABLE] = os.environ.get(FOLDER_VARIABLE), str(folder)
        try:
            return load_harmony_encoding(HarmonyEncodingName.HARMONY_GPT_OSS)
        finally:
            del os.environ[FOLDER_VARIABLE]
            os.environ.update({} if before is None else {FOLDER_VARIABLE: before})


@dataclass
class LlamaEncoder:
    """Adapts a `Tokenizer` to the interface that llama-models' chat format calls."""

    tokenizer: Tokenizer
    special_tokens: dict[str, int]

    def encode(self, text: str, bos: bool, eos: bool) -> list[int]:
        return list(self.tokenizer.tokenize(text, "text").ids.tolist())


def llama_format(tokenizer: Tokenizer) -> ChatFormat:
    """Llama's chat format, by llama-models."""
    specials = tokenizer.facts.specials
    markers = LLAMA_4 if tokenizer.facts.maker == "llama4" else LLAMA_3
    try:
        from llama_models.llama3 import chat_format
    except ImportError:
        raise Unsupported(f"The chat format is Meta's library. {how_to_install('llama')}") from None
    ids = {**specials, **{old: specials[new] for old, new in zip(LLAMA_3, markers, strict=True)}}
    encoder: Any = LlamaEncoder(tokenizer, ids)
    library = chat_format.ChatFormat(encoder)
    # The library always ends on the assistant's header, which is the generation prompt.
    bos, *header = library.encode_dialog_prompt([]).tokens

    def render(request: Request) -> Rendering:
        tokens = [bos]
        for message in request.messages:
            with explained(f"{LLAMA} refuses this chat", SUIT_IT):
                alone = library.encode_dialog_prompt([_llama_message(message)]).tokens
            turn = alone[1 : -len(header)]
            if markers == LLAMA_4 and (message["role"] == "tool" or calls_of(message)):
                turn = [*(n for n in turn[:-1] if n != ids["<|python_tag|>"]), ids["<|eom_id|>"]]
            tokens += turn
        tokens += header if request.add_generation_prompt else []
        return _rendering_of(tokenizer, tokens)

    return ChatFormat(tokenizer, LLAMA, render, ends=markers[2:4])


def _llama_message(message: Message) -> Any:
    from llama_models.datatypes import RawMessage

    calls = []
    for call in calls_of(message):
        arguments = call.get("arguments") or {}
        arguments = read_literal(arguments) if isinstance(arguments, str) else arguments
        calls.append({"call_id": "", "tool_name": call.get("name"), "arguments": arguments})
    role = {"developer": "system", "ipython": "tool"}.get(message["role"], message["role"])
    raw = {"role": role, "content": _text_of(message), "tool_calls": calls}
    return RawMessage.model_validate(raw)


def server_format(tokenizer: Tokenizer) -> ChatFormat:
    """The chat format of a running server, which renders each request itself."""
    facts = tokenizer.facts

    def render(request: Request) -> Rendering:
        if not all(map(_is_text_only, request.messages)):
            raise ExplorerError("Only text is sent to a server. Remove the other content parts.")
        try:
            tokens, context, notes = tokenizer.engine.render(request.body())
        except ServerRefused as error:
            raise Refused(str(error)) from None
        if facts.leaves_last_reply_open and request.messages[-1]["role"] == "assistant":
            notes = [*notes, f"{facts.library} {LEFT_OPEN}"]
        return Rendering(tokens.source.decode(), tokens=tokens, notes=notes, context=context)

    return ChatFormat(tokenizer, facts.library, render)


def _is_text_only(message: Message) -> bool:
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    return not message.get("images") and all(part.keys() <= TEXT_PART_KEYS for part in parts)


def spelled(tokenizer: Tokenizer, ids: Sequence[int], unspaced: int | None = None) -> Tokenization:
    """A `Tokenization` of a library's ids, whose source is the text that they spell.

    The token at index `unspaced` starts with a word-start mark that is not a space in the text.
    """
    vocabulary, numbers = tokenizer.required_vocabulary(), np.array(ids, np.int64)
    spellings = vocabulary.spell(numbers)
    if unspaced is not None:
        spellings[unspaced] = spellings[unspaced].removeprefix(b" ")
    source = b"".join(spellings)
    spans = align.end_to_end(np.fromiter(map(len, spellings), np.int64, len(spellings)))
    return vocabulary.tokenization(source, numbers, spans)


def _rendering_of(tokenizer: Tokenizer, ids: Sequence[int]) -> Rendering:
    tokens = spelled(tokenizer, ids)
    return Rendering(tokens.source.decode(), tokens=tokens)


def _text_of(message: Message) -> str:
    """A message's content as one text. A tool's result of another type is written as JSON."""
    content = with_parts_joined(message).get("content", "")
    if isinstance(content, list):
        raise ExplorerError(ONLY_TEXT)
    return _as_text(content)


def _as_text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return without_surrogates(text)[0]


MAKERS = {
    "mistral": mistral_format,
    "harmony": harmony_format,
    "llama3": llama_format,
    "llama4": llama_format,
    "server": server_format,
}
