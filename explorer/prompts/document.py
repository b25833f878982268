"""A user's input with its settings, and the function that makes a `Prompt` of any kind of input."""

from collections.abc import Callable
from dataclasses import dataclass

from explorer.core.errors import ExplorerError
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.chat.chat_prompt import chat_prompt
from explorer.prompts.fim import fim_prompt
from explorer.prompts.ids import ids_prompt
from explorer.prompts.prompt import Prompt
from explorer.prompts.settings import Settings
from explorer.worker import Task


@dataclass(frozen=True)
class Document:
    """A text, pasted ids or a chat, in UTF-8. Equal documents give equal prompts."""

    source: bytes
    settings: Settings

    @property
    def is_plain_text(self) -> bool:
        """Whether the prompt is the source itself, under any tokenizer."""
        return self.settings.mode == "text"

    @property
    def task(self) -> Task:
        """The kind of work that encodes it."""
        return Task.CHAT if self.settings.mode == "chat" else Task.ENCODE


def text_prompt(tokenizer: Tokenizer, text: str, settings: Settings) -> Prompt:
    tokens = tokenizer.tokenize(text, settings.specials, settings.bos_eos)
    return Prompt(tokens, warnings=tokens.warnings)


KINDS: dict[str, Callable[[Tokenizer, str, Settings], Prompt]] = {
    "text": text_prompt,
    "ids": ids_prompt,
    "chat": chat_prompt,
    "fim": fim_prompt,
}


def prompt_of(tokenizer: Tokenizer, document: Document) -> Prompt:
    try:
        text = document.source.decode()
    except UnicodeDecodeError:
        raise ExplorerError("An edit cut a character in two. Reload the page.") from None
    return KINDS[document.settings.mode](tokenizer, text, document.settings)
