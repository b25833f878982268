"""A user's input with its settings, and the function that makes a `Prompt` of any kind of input."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from explorer.core.errors import ExplorerError
from explorer.core.tokens import Tokenization
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.fim import fim_prompt
from explorer.prompts.prompt import Prompt, Settings
from explorer.tools.chat import chat_prompt
from explorer.tools.decode import ids_prompt
from explorer.worker import Task

TextOrTokens = str | Prompt | Tokenization | Iterable[int]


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


def tokens_of(tokenizer: Tokenizer, given: TextOrTokens, bos_eos: bool) -> Tokenization:
    """The tokens of what is given. `bos_eos` applies only to a text."""
    if isinstance(given, str | bytes):
        return tokenizer.tokenize(given, bos_eos=bos_eos)  # type: ignore[arg-type]
    if isinstance(given, Prompt | Tokenization):
        return given.tokens if isinstance(given, Prompt) else given
    try:
        ids = list(map(operator.index, given))
    except TypeError:
        raise ExplorerError(
            f"This {type(given).__name__} is neither a text nor a flat list of ids. For messages, "
            "give explorer.chat(tok, messages)."
        ) from None
    tokenizer.decode(ids)  # Refuses an id that the tokenizer lacks.
    return prompt_of(tokenizer, Document(str(ids).encode(), Settings(mode="ids"))).tokens
