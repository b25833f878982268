"""Compares two chat formats, by rendering the same probe chats with both."""

from collections.abc import Iterator
from dataclasses import replace

from explorer.doctor.chat_probes import (
    AS_TEXT,
    CHATS,
    Probe,
    with_replies_closed,
    with_text_arguments,
)
from explorer.doctor.compare.pair import Pair
from explorer.doctor.compare.prompts import (
    ONLY_NEW,
    ONLY_OLD,
    OTHER_IDS,
    Outcome,
    Prompts,
    render_all,
)
from explorer.doctor.compare.side import Side
from explorer.errors import ExplorerError
from explorer.findings import Finding, NotApplicable, Severity
from explorer.inputs.chat.probe_chats import PROBES
from explorer.wording import listed, plural

CODE = "template-differs"
NO_RULE = " The old template has no rule for such a chat, so this matters only if you use one."


class TemplateComparison:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._rendered: list[tuple[Probe, Prompts]] = []
        # For each cause of a difference, the kind of chat that has it.
        self.causes: dict[tuple[str, ...], str] = {}

    @property
    def prompts(self) -> list[str]:
        return [prompts.old.text for _, prompts in self._rendered if prompts.old.text]

    @property
    def promise(self) -> str:
        refused = [probe.about for probe, prompts in self._rendered if prompts.old.text is None]
        neither = f" Neither renders a chat with {listed(refused, 9)}." if refused else ""
        count = plural(len(self._rendered) - len(refused), "chat")
        return f"Both made the same prompt of {count}.{neither}"

    def other_texts(self) -> Iterator[Finding]:
        """A finding for each cause, with the first probe that shows it."""
        self._render()
        found = [[] if p.new.unsent else list(p.mismatches()) for _, p in self._rendered]
        # The first two probes are as plain as a chat can be, with and without a system message.
        in_any_chat = {one.cause for one in found[0]} & {one.cause for one in found[1]}
        for (probe, prompts), mismatches in zip(self._rendered, found, strict=True):
            unseen = [one for one in mismatches if one.cause not in {OTHER_IDS, *self.causes}]
            for one in unseen:
                about = "any chat" if one.cause in in_any_chat else f"a chat with {probe.about}"
                self.causes[one.cause] = about
            if unseen:
                severity, note = self._severity(probe, unseen[0].cause)
                subject = f"The prompt differs in {self.causes[unseen[0].cause]}"
                first = prompts.finding(CODE, severity, subject, unseen[0], self._pair)
                yield replace(first, message=first.message + note)
        self._require_rendered()

    def other_ids(self) -> Iterator[Finding]:
        """The first probe that has the same text in both, but other ids."""
        for probe, prompts in self._rendered:
            mismatch = next(prompts.mismatches(), None)
            if mismatch and mismatch.cause == OTHER_IDS:
                subject = f"The prompt differs in a chat with {probe.about}"
                yield prompts.finding(CODE, "error", subject, mismatch, self._pair)
                return

    def _render(self) -> None:
        pair = self._pair
        if not (_has_format(pair.old) or _has_format(pair.new)):
            raise NotApplicable("Neither has a chat template.")
        if pair.has_server:
            self._add([probe._replace(chat=with_replies_closed(probe.chat)) for probe in CHATS])
            return
        self._add([*CHATS, AS_TEXT])
        for name in sorted(pair.old.facts.templates.keys() - {"default", "tool_use"}):
            self._add([Probe(f"the template named {name}", PROBES["two replies"])], name)

    def _add(self, probes: list[Probe], template: str | None = None) -> None:
        def render(side: Side) -> list[Outcome]:
            chats = [probe.chat for probe in probes]
            # Training data has a call's arguments as an object, and a client sends JSON text.
            chats = list(map(with_text_arguments, chats)) if side.facts.server else chats
            outcomes: list[Outcome] = side.run(render_all, chats, template)
            return outcomes

        for probe, old, new in zip(probes, *self._pair.each(render), strict=True):
            self._rendered.append((probe, Prompts(probe.chat, old, new)))

    def _severity(self, probe: Probe, cause: tuple[str, ...]) -> tuple[Severity, str]:
        facts = self._pair.old.facts
        has_template = bool(facts.template or facts.templates)
        # A maker's format is in its library, so no copy of the files could have kept it.
        if cause == ONLY_NEW or (cause == ONLY_OLD and not (has_template or self._pair.has_server)):
            return "warning", ""
        if self._pair.has_server and not probe.is_foreseen_by(facts):
            return "warning", NO_RULE
        return "error", ""

    def _require_rendered(self) -> None:
        """Raises why the templates could not be compared, if so."""
        olds, news = zip(*((p.old, p.new) for _, p in self._rendered), strict=True)
        for side, outcomes in ((self._pair.old, olds), (self._pair.new, news)):
            if unsent := next((outcome for outcome in outcomes if outcome.unsent), None):
                raise ExplorerError(unsent.refusal)
            nothing = not any(outcome.text for outcome in (*olds, *outcomes))
            if nothing and _has_format(side):
                raise ExplorerError(f"{side.name} renders no chat. {outcomes[0].refusal}")


def _has_format(side: Side) -> bool:
    return side.facts.template is not None or bool(side.facts.templates or side.facts.maker)
