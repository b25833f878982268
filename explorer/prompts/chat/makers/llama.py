"""Llama's chat format, by llama-models."""

from dataclasses import dataclass
from typing import Any

from explorer.core.errors import explained, how_to_install
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.chat.format import ChatFormat, Rendering
from explorer.prompts.chat.makers.rendering import rendering_of, text_of
from explorer.prompts.chat.messages import Message, calls_of
from explorer.prompts.chat.request import Request, read_literal
from explorer.prompts.prompt import Unsupported

NAME = "llama-models"
LLAMA_3 = ("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>", "<|eom_id|>", "<|python_tag|>")
# The library's class for Llama 4 imports PyTorch. On text it is Llama 3's with these markers, and
# with <|eom|> after tool calls and their results. A test holds the two together.
LLAMA_4 = ("<|header_start|>", "<|header_end|>", "<|eot|>", "<|eom|>", "<|python_start|>")


@dataclass
class Encoder:
    """Adapts a `Tokenizer` to the interface that the library's chat format calls."""

    tokenizer: Tokenizer
    special_tokens: dict[str, int]

    def encode(self, text: str, bos: bool, eos: bool) -> list[int]:
        return list(self.tokenizer.tokenize(text, "text").ids.tolist())


def llama_format(tokenizer: Tokenizer) -> ChatFormat:
    specials = tokenizer.facts.specials
    markers = LLAMA_4 if tokenizer.facts.maker == "llama4" else LLAMA_3
    try:
        from llama_models.llama3 import chat_format
    except ImportError:
        raise Unsupported(f"Its chat format is Meta's library. {how_to_install('llama')}") from None
    ids = {**specials, **{old: specials[new] for old, new in zip(LLAMA_3, markers, strict=True)}}
    encoder: Any = Encoder(tokenizer, ids)
    library = chat_format.ChatFormat(encoder)
    # The library always ends on the assistant's header, which is the generation prompt.
    bos, *header = library.encode_dialog_prompt([]).tokens

    def render(request: Request) -> Rendering:
        tokens = [bos]
        for message in request.messages:
            with explained(f"{NAME} refuses this chat", "Change the chat to suit it."):
                turn = library.encode_dialog_prompt([_raw(message)]).tokens[1 : -len(header)]
            if markers == LLAMA_4 and (message["role"] == "tool" or calls_of(message)):
                turn = [*(n for n in turn[:-1] if n != ids["<|python_tag|>"]), ids["<|eom_id|>"]]
            tokens += turn
        return rendering_of(tokenizer, tokens + header if request.add_generation_prompt else tokens)

    return ChatFormat(tokenizer, NAME, render, ends=markers[2:4])


def _raw(message: Message) -> Any:
    from llama_models.datatypes import RawMessage

    calls = []
    for call in calls_of(message):
        arguments = call.get("arguments") or {}
        arguments = read_literal(arguments) if isinstance(arguments, str) else arguments
        calls.append({"call_id": "", "tool_name": call.get("name"), "arguments": arguments})
    role = {"developer": "system", "ipython": "tool"}.get(message["role"], message["role"])
    raw = {"role": role, "content": text_of(message), "tool_calls": calls}
    return RawMessage.model_validate(raw)
