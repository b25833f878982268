"""A lesson's notes. Their figures are computed each time, and its claims checked."""

from collections.abc import Iterator
from contextlib import contextmanager

from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.tokens import Tokenization, readable
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.spec import Spec
from explorer.prompts.prompt import Prompt
from explorer.tools.chat import chat
from explorer.tools.document import tokens_of
from explorer.tools.odds import Odds, odds_of, percent
from explorer.web.backend.visitors import description_of, spec_named
from explorer.web.core.templates import render
from explorer.web.learn.course import LessonFile
from explorer.worker import Task

FUNCTIONS = ("count", "ids", "kinds", "dropped", "pieces", "cut", "size", "chat")
WITH_MODEL = ("likeliest", "chance")


class NoOdds(Exception):
    """The model was not asked, or could not be. Whatever needs its odds is left unsaid."""


class Notes:
    """Renders the notes. The methods that take a tokenizer's name are for the lesson to call."""

    def __init__(self, file: LessonFile, launched: dict[str, Spec], with_model: bool) -> None:
        self._file, self._launched, self._with_model = file, launched, with_model
        # Set if a note was left out for lack of odds: why, or "" if the model was not asked.
        self.no_odds: str | None = None

    def rendered(self) -> list[Markup]:
        file, lesson, notes = self._file, self._file.lesson, []
        jinja = SandboxedEnvironment(autoescape=True, undefined=StrictUndefined)
        jinja.globals |= {name: getattr(self, name) for name in FUNCTIONS + WITH_MODEL}
        jinja.globals |= {"text": lesson.text, "lines": lesson.text.split("\n")}
        jinja.filters |= {"percent": percent, "number": "{:,}".format}
        for name in lesson.tokenizers:
            with file.blamed("tokenizers", name):
                self._tokens(name, "")
        for claim in lesson.claims:
            with file.blamed("claims", claim), self._unless_no_odds():
                if not jinja.compile_expression(claim, undefined_to_none=False)():
                    raise ExplorerError(f"It claims {claim}, which is false.")
        for notice in lesson.notice:
            with file.blamed("notice", notice), self._unless_no_odds():
                notes.append(Markup(jinja.from_string(notice).render()))
        return notes

    @contextmanager
    def _unless_no_odds(self) -> Iterator[None]:
        try:
            yield
        except NoOdds as why:
            self.no_odds = str(why)

    def _spec(self, name: str) -> Spec:
        return spec_named(self._file.column(name, self._launched), self._launched)

    def _tokens(self, name: str, text: str | None) -> Tokenization:
        text = self._file.lesson.text if text is None else text
        return worker.run(Task.QUERY, Tokenizer.tokenize, self._spec(name), text)

    def count(self, name: str, text: str | None = None) -> int:
        return len(self._tokens(name, text))

    def ids(self, name: str, text: str | None = None) -> list[int]:
        return list(self._tokens(name, text).ids.tolist())

    def kinds(self, name: str, text: str | None = None) -> object:
        return self._tokens(name, text).kind_counts

    def dropped(self, name: str, text: str | None = None) -> int:
        return self._tokens(name, text).dropped_bytes

    def pieces(self, name: str, text: str | None = None) -> list[str]:
        result = self._tokens(name, text)
        spans = zip(result.starts, result.ends, strict=True)
        return [readable(result.source[start:end]) for start, end in spans if end > start]

    def cut(self, name: str, text: str | None = None) -> Markup:
        return Markup(render("core/parts.pieces", texts=self.pieces(name, text)))

    def size(self, name: str) -> int | None:
        return description_of(self._spec(name)).facts.size

    def chat(self, name: str) -> Prompt:
        return worker.run(Task.CHAT, chat, self._spec(name), self._file.lesson.switches["messages"])

    def _odds(self, name: str, tokens: Tokenization) -> Odds:
        if not self._with_model:
            raise NoOdds
        try:
            return odds_of(self._spec(name), tokens, 1)
        except ExplorerError as error:
            raise NoOdds(str(error)) from None

    def likeliest(self, name: str, text: str | None = None) -> Markup:
        """The token that the model would write next, drawn, with its probability."""
        (best,) = self._odds(name, self._tokens(name, text)).next
        drawn = Markup(render("core/parts.pieces", texts=[best.text]))
        return drawn + f" ({percent(best.probability)})"

    def chance(self, name: str, text: str, ending: str) -> float:
        """The probability that the model continues the text's tokens with the ending's."""
        before, ids = self.ids(name, text), self.ids(name, text + ending)
        if not before:
            raise ExplorerError("chance needs a text: a first token has no odds.")
        if ids[: len(before)] != before:  # As one text, the two share a token.
            ids = before + self.ids(name, ending)
        tokens = worker.run(Task.QUERY, tokens_of, self._spec(name), ids, False)
        return float(2 ** -self._odds(name, tokens).bits[len(before) :].sum())
