"""Compares two chat formats, by rendering the same probe chats with both."""

from collections.abc import Iterator
from dataclasses import replace

from explorer.checks.registry import REGISTRY
from explorer.core.errors import ExplorerError
from explorer.core.findings import Finding, NotApplicable, Severity
from explorer.core.tokens import Tokenization, readable
from explorer.core.wording import listed, plural
from explorer.prompts.chat import probe_chats
from explorer.prompts.chat.probe_chats import PROBES, Probe, with_replies_closed
from explorer.prompts.chat.request import Request
from explorer.tools.compare import prompts
from explorer.tools.compare.pair import Pair, Side
from explorer.tools.compare.prompts import Cause, Mismatch, Refusal

TEMPLATE_DIFFERS = REGISTRY["search"].state(
    "template-differs",
    "error",
    "One of about 15 chats gets another prompt, or only OLD renders it.",
    prompts.FIX,
)
NO_RULE = " The old template has no rule for such a chat, so this matters only if you use one."


class TemplateComparison:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._found: list[tuple[Probe, list[Mismatch]]] = []
        self._refused: list[str] = []
        # OLD's prompts, for the search to try as texts.
        self.texts: list[str] = []
        # For each cause of a difference, the kind of chat that has it.
        self.causes: dict[Cause, str] = {}

    @property
    def passes(self) -> str:
        refused = f" Neither takes a chat with {listed(self._refused, 9)}." if self._refused else ""
        return f"Both made the same prompt of {plural(len(self.texts), 'chat')}.{refused}"

    def render(self) -> None:
        """Renders every probe with both formats. Raises why they cannot be compared, if so."""
        pair, probes = self._pair, [*probe_chats.CHATS, probe_chats.AS_TEXT]
        sides = [side for side in (pair.old, pair.new) if side.facts.has_chat_format]
        if not sides:
            raise NotApplicable("Neither has a chat template.")
        if pair.takes_requests:
            probes = [p._replace(chat=with_replies_closed(p.chat)) for p in probe_chats.CHATS]
        if eos := pair.old.facts.roles.get("eos"):
            typed = Request([{"role": "user", "content": f"Why {eos} here?"}], None, True)
            probes.append(Probe("a special token typed in a message", typed))
        olds, news = self._render(probes)
        for name in sorted(pair.old.facts.templates.keys() - {"default", "tool_use"}):
            if not pair.takes_requests:
                self._render([Probe(f"the template named {name}", PROBES["two replies"])], name)
        refusals = [one for one in (*olds, *news) if isinstance(one, Refusal)]
        if unanswered := [refusal for refusal in refusals if refusal.unanswered]:
            raise ExplorerError(unanswered[0].reason)
        first = olds[0] if sides[0] is pair.old else news[0]
        if not self.texts and isinstance(first, Refusal):
            raise ExplorerError(f"{sides[0].name} renders no chat. {first.reason}")

    def _render(
        self, probes: list[Probe], template: str | None = None
    ) -> tuple[list[Tokenization | Refusal], list[Tokenization | Refusal]]:
        def render(side: Side) -> list[Tokenization | Refusal]:
            # Training data has a call's arguments as an object, and a client sends JSON text.
            sent = [
                probe_chats.with_text_arguments(p.chat) if side.facts.renders_requests else p.chat
                for p in probes
            ]
            return side.run(prompts.render_all, sent, template)

        olds, news = self._pair.each(render)
        for probe, old, new in zip(probes, olds, news, strict=True):
            unknown = any(isinstance(one, Refusal) and one.unanswered for one in (old, new))
            found = [] if unknown else list(prompts.mismatches(self._pair, probe.chat, old, new))
            self._found.append((probe, found))
            if isinstance(old, Refusal):
                self._refused.append(probe.about)
            else:
                self.texts.append(readable(old.source))
        return olds, news

    def findings(self, ids_explained: bool) -> Iterator[Finding]:
        """A finding for each cause, with the first probe that shows it.

        With `ids_explained`, plain texts are known to get other ids, so that is no news here.
        """
        if ids_explained:
            self.causes[prompts.OTHER_IDS] = "some plain texts"
        # The first two probes are as plain as a chat can be, with and without a system message.
        plainest = [{one.cause for one in found} for _, found in self._found[:2]]
        for probe, found in self._found:
            unseen = []
            for one in (one for one in found if one.cause not in self.causes):
                is_general = all(one.cause in causes for causes in plainest)
                self.causes[one.cause] = "any chat" if is_general else f"a chat with {probe.about}"
                unseen.append(one)
            if unseen:
                severity, note = self._severity(probe, unseen[0].cause)
                subject = f"The prompt differs in {self.causes[unseen[0].cause]}"
                first = unseen[0].finding(TEMPLATE_DIFFERS, severity, subject, self._pair)
                later = listed([one.briefly() for one in unseen[1:]], 3)
                also = f" Further on: {later}." if later else ""
                yield replace(first, message=first.message + also + note)

    def _severity(self, probe: Probe, cause: Cause) -> tuple[Severity, str]:
        facts, takes_requests = self._pair.old.facts, self._pair.takes_requests
        # A maker's format is in its library, so no copy of the files could have kept it.
        is_makers = not (facts.template or facts.templates or takes_requests)
        if cause == prompts.ONLY_NEW or (cause == prompts.ONLY_OLD and is_makers):
            return "warning", ""
        if takes_requests and not probe.is_foreseen_by(facts):
            return "warning", NO_RULE
        return "error", ""
