"""Compares two chat templates by rendering the same chats with both."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from explorer.analysis.diff import from_first_difference
from explorer.doctor.compare.pair import Pair
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.findings import ExploreSettings, Finding, NotApplicable, Severity
from explorer.inputs.chat.probe_chats import PROBES
from explorer.inputs.chat.rendered_chat import format_for
from explorer.inputs.chat.request import Request
from explorer.inputs.prompt import Unsupported
from explorer.invisible import quoted

# Some templates trim a message, and others do not.
SPACED = [{"role": "user", "content": " Hi \n"}, {"role": "assistant", "content": "\n Hello. "}]
CHATS = {
    **PROBES,
    "spaces around the messages": Request(SPACED),
    "a second question": replace(
        PROBES["two replies"],
        messages=PROBES["two replies"].messages[:3],
        add_generation_prompt=True,
    ),
}
FIX = "Serve a model with the template and special tokens that it was trained with."


class Outcome(NamedTuple):
    text: str | None
    refusal: str = ""


class Rendered:
    promise = f"Both treat {len(CHATS)} chats alike, among them thinking and a tool call."

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._old: dict[str, Outcome] = pair.old.run(_render_all)
        self._new: dict[str, Outcome] = pair.new.run(_render_all)
        self.texts = [outcome.text for outcome in self._old.values() if outcome.text]

    def findings(self) -> Iterator[Finding]:
        """At most one: the plainest chat among those with the worst difference."""
        if all(outcome.text is None for outcome in [*self._old.values(), *self._new.values()]):
            facts = self._pair.old.facts, self._pair.new.facts
            if any(one.template or one.templates or one.maker for one in facts):
                raise ExplorerError(f"Neither renders a chat. {self._refusals()}")
            raise NotApplicable("Neither has a chat template.")
        differing = [name for name in CHATS if self._old[name].text != self._new[name].text]
        if differing:
            yield self._finding(min(differing, key=lambda name: self._old[name].text is None))

    def _refusals(self) -> str:
        firsts = (next(iter(outcomes.values())) for outcomes in (self._old, self._new))
        return " ".join(dict.fromkeys(outcome.refusal for outcome in firsts))

    def _finding(self, name: str) -> Finding:
        old, new, chat = self._old[name], self._new[name], CHATS[name]
        old_name, new_name = self._pair.old.name, self._pair.new.name
        severity: Severity = "error"
        if old.text is None:
            severity = "warning"
            message = f"Only {new_name} renders a chat with {name}. {old_name}: {old.refusal}"
        elif new.text is None:
            # A maker's format is in its library, so no copy of the files could have kept it.
            if not (self._pair.old.facts.template or self._pair.old.facts.templates):
                severity = "warning"
            message = f"Only {old_name} renders a chat with {name}. {new_name}: {new.refusal}"
        else:
            was, now = from_first_difference(old.text, new.text)
            message = (
                f"A chat with {name} is rendered differently: {old_name} has {quoted(was, 60)} "
                f"where {new_name} has {quoted(now, 60)}."
            )
        opens = ExploreSettings(messages=chat.messages, generate=bool(chat.add_generation_prompt))
        return Finding("template-differs", severity, message, FIX, chat.as_json(), opens=opens)


def _render_all(tokenizer: Tokenizer) -> dict[str, Outcome]:
    outcomes = {}
    for name, chat in CHATS.items():
        try:
            format_ = format_for(tokenizer, None, bool(chat.tools))
            outcomes[name] = Outcome(format_.render(chat).text)
        except Unsupported:
            outcomes[name] = Outcome(None, "It has no template for that.")
        except ExplorerError as error:
            outcomes[name] = Outcome(None, str(error))
    return outcomes
