"""Renders the same chats with both tokenizers."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from explorer.analysis.diff import from_first_difference
from explorer.doctor.compare.pair import Pair
from explorer.doctor.findings import Finding, NotApplicable, Opening, Severity
from explorer.drawing.invisible import quoted
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.document import Document, prompt_of
from explorer.inputs.settings import Settings

SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "Hi"}
ASSISTANT = {"role": "assistant", "content": "Hello."}
SPACED = [{"role": "user", "content": " Hi \n"}, {"role": "assistant", "content": "\n Hello. "}]
THINKING = {"role": "assistant", "content": "<think>\nEasy.\n</think>\n\nHello."}
CHATS: list[list[dict[str, Any]]] = [
    [USER],
    [USER, ASSISTANT],
    [SYSTEM, USER],
    [SYSTEM, USER, ASSISTANT, USER, ASSISTANT],
    SPACED,
    [USER, THINKING, USER],
]
PROBES = [(messages, generate) for messages in CHATS for generate in (False, True)]


class Outcome(NamedTuple):
    text: str | None
    refusal: str = ""


class Rendered:
    promise = f"Both render {len(CHATS)} chats alike, with and without the generation prompt."

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._old: list[Outcome] = pair.old.run(_render_all)
        self._new: list[Outcome] = pair.new.run(_render_all)
        self.texts = [outcome.text for outcome in self._old if outcome.text]

    def findings(self) -> Iterator[Finding]:
        old_name, new_name = self._pair.old.name, self._pair.new.name
        if all(outcome.text is None for outcome in self._old + self._new):
            raise NotApplicable(f"Neither renders a chat. {self._old[0].refusal}")
        for (messages, generate), old, new in zip(PROBES, self._old, self._new, strict=True):
            if old.text == new.text:
                continue
            severity: Severity = "error"
            if old.text is None:
                # Nothing that OLD was fed changes, unless another chat differs too.
                if any(a.text not in (None, b.text) for a, b in zip(self._old, self._new)):  # noqa: B905
                    continue
                severity = "warning"
                message = f"Only {new_name} renders this chat. {old_name}: {old.refusal}"
            elif new.text is None:
                message = f"Only {old_name} renders this chat. {new_name}: {new.refusal}"
            else:
                was, now = from_first_difference(old.text, new.text)
                roles = ", ".join(message["role"] for message in messages)
                ending = " and the generation prompt" * generate
                message = (
                    f"A chat of {roles}{ending} is rendered differently: {old_name} has "
                    f"{quoted(was, 60)} where {new_name} has {quoted(now, 60)}."
                )
            yield Finding(
                "template-differs",
                severity,
                message,
                "Serve a model with the template and special tokens that it was trained with.",
                old.text or new.text or "",
                opens=Opening(messages=messages, generate=generate),
            )
            return


def _render_all(tokenizer: Tokenizer) -> list[Outcome]:
    outcomes = []
    for messages, generate in PROBES:
        source = json.dumps({"messages": messages, "generate": generate}).encode()
        try:
            prompt = prompt_of(tokenizer, Document(source, Settings(mode="chat")))
        except ExplorerError as error:
            outcomes.append(Outcome(None, str(error)))
        else:
            outcomes.append(Outcome(prompt.text))
    return outcomes
