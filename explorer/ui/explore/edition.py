"""One state of a visitor's input, and each tokenizer's result for it."""

import math
import threading
import time
from collections import deque
from functools import cached_property, partial
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from explorer import policy, worker
from explorer.analysis import chat
from explorer.analysis.diff import Comparison
from explorer.analysis.fim import Order, fim_sheet
from explorer.analysis.ids import ids_sheet
from explorer.analysis.profile import Profile
from explorer.analysis.sheet import Sheet, text_sheet
from explorer.backends.tokenizer import SpecialsMode
from explorer.drawing.layout import Rows
from explorer.errors import ExplorerError
from explorer.loading.build import is_loaded, tokenizer_for
from explorer.loading.spec import Spec
from explorer.tokens import Tokenization, character_start
from explorer.ui.explore import preview
from explorer.ui.tasks import Task

# Up to this many bytes, encoding it all is no slower than encoding what is on screen.
SHORT = 1500
# With this many edits a second from all visitors, the server previews even short texts.
CROWD, SHORT_IN_A_CROWD = 25, 1000
LARGE = 200_000
# A large text takes about 200 times its size in memory while it is encoded, and a whole core.
_large_texts = threading.Semaphore(1 if policy.current().public else 2)
_recent_edits: deque[float] = deque([-math.inf] * CROWD, maxlen=CROWD)


class Settings(BaseModel):
    mode: Literal["text", "ids", "chat", "fim"] = "text"
    specials: SpecialsMode = None
    bos_eos: bool = False
    skip_special: bool = False
    cursor: int = 0
    order: Order = "psm"


class Message(BaseModel):
    role: str
    content: str


class Conversation(BaseModel):
    """In chat mode, the text is this as JSON."""

    messages: list[Message] = Field(max_length=200)
    generate: bool
    templates: dict[str, str]


class Edition:
    def __init__(
        self,
        revision: int,
        source: bytes,
        settings: Settings,
        earlier: "Edition | None",
        change: preview.Change | None,
    ):
        self.revision, self.source, self.settings = revision, source, settings
        self.sheets: dict[Spec, Task[Sheet]] = {}
        # Encodings of earlier editions cannot be stopped, so a column waits for its own.
        tasks = {**earlier.unfinished, **earlier.sheets} if earlier else {}
        self.unfinished: dict[Spec, Task[Sheet]] = {s: t for s, t in tasks.items() if not t.done}
        self._change = change
        self._previews: dict[Spec, preview.Preview] = {}
        self._earlier_previews = (
            dict(earlier._previews) if earlier and earlier.settings == settings else {}
        )
        self.outdated = False
        _recent_edits.append(time.monotonic())
        self.crowded = _recent_edits[-1] - _recent_edits[0] < 1
        if earlier:
            earlier.outdated = True
        self._rows: dict[bytes, Rows] = {}
        self._comparison: tuple[list[Tokenization], Comparison] | None = None

    @cached_property
    def text(self) -> str:
        try:
            return self.source.decode()
        except UnicodeDecodeError:
            raise ExplorerError("An edit cut a character in two. Reload the page.") from None

    def rows(self, source: bytes) -> Rows:
        if source not in self._rows:
            self._rows[source] = Rows(source)
        return self._rows[source]

    def comparison(self, results: list[Tokenization]) -> Comparison:
        if self._comparison is None or self._comparison[0] != results:
            self._comparison = results, Comparison(results)
        return self._comparison[1]

    def result(self, spec: Spec) -> Tokenization | None:
        sheet = self.sheets[spec].value if spec in self.sheets else None
        return sheet.result if sheet else None

    def held_bytes(self) -> int:
        results = filter(None, map(self.result, list(self.sheets)))
        return 2 * len(self.source) + sum(len(r.source) + 25 * len(r) for r in results)

    def can_preview(self, spec: Spec, profile: Profile) -> bool:
        in_process = spec.trusted and is_loaded(spec) and profile.facts.local
        short = SHORT_IN_A_CROWD if self.crowded else SHORT
        return in_process and self.settings.mode == "text" and len(self.source) > short

    def pause(self) -> float:
        """How long typing must stop, in seconds, before the whole text is encoded."""
        return 0.7 if self.crowded else 0.3 if len(self.source) > 50_000 else 0.08

    def preview(self, spec: Spec, start: int, end: int) -> Tokenization:
        specials, bos_eos = self.settings.specials, self.settings.bos_eos
        tokenize = partial(tokenizer_for(spec).tokenize, specials=specials, bos_eos=bos_eos)
        found = self._previews.get(spec)
        if (old := self._earlier_previews.pop(spec, None)) and self._change:
            found = preview.patched(tokenize, old, self.source, self._change)
        if found is None or not found.start <= start <= end <= found.end:
            found = preview.fresh(tokenize, self.source, start, end)
        self._previews[spec] = found
        return found.result

    def encoding(self, name: str, spec: Spec, profile: Profile) -> Task[Sheet]:
        """The task to wait for: this edition's, started now if need be, or an earlier one's."""
        if spec not in self.sheets:
            if (earlier := self.unfinished.get(spec)) and not earlier.done:
                return earlier
            self.unfinished.pop(spec, None)
            quick = spec.source == "catalogue" and is_loaded(spec) and len(self.source) <= SHORT
            inline = quick and self.settings.mode != "chat"
            self.sheets[spec] = Task(lambda: self._in_turn(name, spec, profile), inline=inline)
        return self.sheets[spec]

    def _in_turn(self, name: str, spec: Spec, profile: Profile) -> Sheet:
        # Workers have their own bounds, and one that hangs must not hold up the queue.
        if len(self.source) < LARGE or not spec.trusted:
            return self._sheet(name, spec, profile)
        with _large_texts:
            return Sheet(None) if self.outdated else self._sheet(name, spec, profile)

    def _sheet(self, name: str, spec: Spec, profile: Profile) -> Sheet:
        settings, deadline = self.settings, policy.current().deadline(len(self.source))
        if settings.mode == "ids":
            return worker.run(ids_sheet, spec, self.text, settings.skip_special, deadline=deadline)
        if settings.mode == "fim":
            where = character_start(self.source, settings.cursor), settings.order, settings.bos_eos
            return worker.run(fim_sheet, spec, self.text, *where, deadline=deadline)
        if settings.mode == "chat":
            return self._chat_sheet(name, spec, profile)
        how = settings.specials, settings.bos_eos
        # In a worker, a large text gives way to everyone who is typing, and so may take longer.
        apart = spec.trusted and policy.current().public and len(self.source) >= LARGE
        deadline *= 4 if apart else 1
        return worker.run(text_sheet, spec, self.text, *how, deadline=deadline, apart=apart)

    def _chat_sheet(self, name: str, spec: Spec, profile: Profile) -> Sheet:
        limits = policy.current()
        policy.require_size("The chat", len(self.source), limits.prompt_bytes, "Shorten it.")
        try:
            conversation = Conversation.model_validate_json(self.source)
        except ValidationError:
            raise ExplorerError("The chat cannot be read. Use at most 200 messages.") from None
        template = conversation.templates.get(name, profile.facts.template)
        if not template:
            return Sheet(
                None, ["It has no chat template. Write one under Template, or try smollm2."]
            )
        messages = [message.model_dump() for message in conversation.messages]
        # Someone's runaway template must not delay the catalogue's own.
        stock = spec.trusted and name not in conversation.templates
        prompt = worker.run_apart(
            "The template",
            ("templates", stock),
            chat.render,
            *(template, messages, profile.facts.roles, conversation.generate),
            deadline=limits.template_seconds,
        )
        return worker.run(chat.chat_sheet, spec, prompt, messages, self.settings.bos_eos)
