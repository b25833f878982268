"""The base class of the engines that ask a server."""

import re
import threading
import time
from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from explorer.core.errors import ExplorerError, ServerFailed, ServerRefused, explained
from explorer.core.tokens import Tokenization
from explorer.engines.engine import Engine, Facts, ServedPrompt
from explorer.engines.remote.connection import Answer, Connection
from explorer.engines.span_search import located
from explorer.engines.special_names import looks_special

# Besides at the start of each piece of work, a server is asked this often whether it has changed.
RECHECK_SECONDS = 1
# Nearly any other vocabulary or split pattern gives this text other ids.
SAMPLE = "The  quick x_1 = 12345;\n\tZoë 你好"


class ServerEngine(Engine):
    """An engine that asks a running model server. A subclass writes the four abstract methods."""

    product: ClassVar[str]
    # Whether the server can be told to read a typed special token as text.
    can_escape_specials = False

    def __init__(self, connection: Connection, model: str) -> None:
        self.connection, self.url, self.model = connection, connection.url, model
        self._reading = threading.Lock()
        self._fingerprint: object = None
        self._trusted_until = 0.0
        self._follow_changes()

    @abstractmethod
    def fingerprint(self) -> object:
        """A value that is quick to ask for, and changes whenever `read_model` must run again."""

    @abstractmethod
    def read_model(self) -> None:
        """Ask the server about the model, and call `set_facts`."""

    @abstractmethod
    def text_ids(self, text: str, parse: bool) -> list[int]:
        """The server's ids for a text, with no BOS or EOS added."""

    @abstractmethod
    def prompt(self, request: dict[str, Any]) -> ServedPrompt:
        """The server's prompt for a chat request."""

    def refresh(self) -> None:
        self._trusted_until = 0
        with suppress(ExplorerError):  # The next call tries again, and reports the outage.
            self._follow_changes()

    def _follow_changes(self) -> None:
        if time.monotonic() < self._trusted_until:
            return
        try:
            with explained(f"{self.url} describes its model in an unknown form", "Update it."):
                fingerprint = self.fingerprint()
                with self._reading:
                    if fingerprint != self._fingerprint:
                        self.read_model()
                        self.caches.clear()
                        self._fingerprint = fingerprint
        except ServerRefused as error:  # These requests are ours, and not the user's.
            raise ServerFailed(str(error)) from None
        self._trusted_until = time.monotonic() + RECHECK_SECONDS

    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Tokenization:
        if bos_eos:
            self._trusted_until = 0  # No answer to this text would show a change of BOS.
        self._follow_changes()
        try:
            encoded = self.located(text, self.text_ids(text, parse is not False))
        except ServerRefused as error:  # A limit of the server, such as on a text's length.
            raise ServerFailed(str(error)) from None
        if parse is False and not self.can_escape_specials:
            names = map(self.piece, np.unique(encoded.ids).tolist())
            if any(name in self.facts.specials or looks_special(name) for name in names):
                raise ExplorerError(
                    f"{self.product} cannot read a special token as text. Let it parse them."
                )
        return encoded

    def render(self, request: dict[str, Any]) -> ServedPrompt:
        self._follow_changes()
        return self.prompt(request)

    def located(self, text: str, ids: list[int]) -> Tokenization:
        """The server's ids with their spans in the text."""
        assert self.vocabulary
        spellings = [self.vocabulary.spellings.get(id_, b"") for id_ in ids]
        if b"".join(spellings).strip() != text.encode().strip() or b"" in spellings:
            self.refresh()  # It may just have been started with another model.
        self.require_sound(text, ids)
        return located(self.facts, self.vocabulary, text, np.array(ids, np.int64))

    def require_sound(self, text: str, ids: list[int]) -> None:
        """Raises unless these can be the text's ids. A tokenizer may drop spaces or symbols."""
        if text and not ids and (re.search("[A-Za-z]", text) or not self.text_ids("a", True)):
            raise ServerFailed(f"{self.url} gives no ids for a text. See its log.")
        size = self.vocabulary.size if self.vocabulary else 2**32
        if wrong := [id_ for id_ in set(ids) if not 0 <= id_ < size]:
            raise ServerFailed(f"{self.url} gives the id {min(wrong)}, which its model lacks.")

    def ask(self, route: str, body: dict[str, Any], seconds: float = 0) -> Answer:
        return self.connection.ask(route, body | {"model": self.model}, seconds)

    def set_facts(self, facts: Facts, **changes: Any) -> None:
        self.facts = replace(
            facts,
            library=self.product,
            server=self.url,
            maker="server",
            renders_requests=True,
            has_slow_calls=True,
            manages_specials=True,
            is_savable=False,
            **changes,
        )

    def with_wrapping(self, prompt: str) -> str:
        """The prompt between the names of the tokens that are put around it, as in `<s>Hi`."""
        before, after = ("".join(map(self.piece, ids)) for ids in self.facts.wrapping or ((), ()))
        return before + prompt + after
