"""`Prompt`, the tokens that reach the model, and the `Settings` that make one of an input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from explorer.core.errors import ExplorerError
from explorer.core.findings import Report
from explorer.core.tokens import ROLES, Flags, Ints, Labelled, Tokenization, readable
from explorer.engines.tokenizer import SpecialsMode

MaskSource = Literal["template", "inferred", "labels", "text"] | None


class Span(NamedTuple):
    """Bytes `start` to `end` of a prompt. `label` is a role, or "trained"."""

    start: int
    end: int
    label: str


@dataclass(frozen=True)
class Prompt:
    """What reaches the model. `notes` describe it, and `warnings` state its faults."""

    tokens: Tokenization
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    spans: Sequence[Span] = ()
    mask_source: MaskSource = None
    # What the checks found. `findings.broken` has those that could not run, and why.
    findings: Report = field(default_factory=Report, repr=False)

    @classmethod
    def checked(
        cls,
        tokens: Tokenization,
        report: Report,
        notes: Sequence[str] = (),
        spans: Sequence[Span] = (),
        mask_source: MaskSource = None,
    ) -> Self:
        """A prompt whose warnings are the report's findings. Those that only inform are notes."""
        notes, warnings = list(notes), list[str]()
        for finding in report:
            sentences = notes if finding.severity == "info" else warnings
            sentences.append(f"{finding.message} {finding.fix}")
        return cls(tokens, notes, warnings, spans, mask_source, report)

    @property
    def unchecked(self) -> list[str]:
        """A sentence for each reason that checks could not run."""
        reasons = self.findings.broken_by_reason()
        return [f"Not checked [{codes}]: {why}" for why, codes in reasons.items()]

    @property
    def ids(self) -> list[int]:
        return list(self.tokens.ids.tolist())

    @property
    def text(self) -> str:
        return readable(self.tokens.source)

    @property
    def mask(self) -> list[bool] | None:
        """The loss mask: whether each token is trained."""
        if isinstance(self.tokens, Labelled) and self.tokens.trained is not None:
            return list(self.tokens.trained.tolist())
        return None

    @property
    def roles(self) -> list[str] | None:
        """Each token's role, such as "user" or "template"."""
        if isinstance(self.tokens, Labelled):
            return [ROLES[code] for code in self.tokens.role_codes.tolist()]
        return None

    def _repr_html_(self) -> str:
        return self.tokens._repr_html_() + (self.findings._repr_html_() if self.findings else "")


class Unsupported(ExplorerError):
    """The tokenizer has no such kind of prompt, such as a chat. The page shows this as a note."""


def touching(tokens: Tokenization, start: int, end: int) -> slice:
    """The tokens that share a byte with this span, which is how transformers makes a mask.

    A token of no width, such as a lone word-start mark, goes with the text after it.
    """
    if start >= end:
        return slice(0, 0)
    first = min(tokens.ends.searchsorted(start, "right"), tokens.starts.searchsorted(start))
    return slice(int(first), int(tokens.starts.searchsorted(end)))


def flags_of(tokens: Tokenization, spans: Iterable[Span]) -> Flags:
    flags = np.zeros(len(tokens), bool)
    for start, end, _ in spans:
        flags[touching(tokens, start, end)] = True
    return flags


def role_codes(tokens: Tokenization, spans: Iterable[Span]) -> Ints:
    """Each token's index into ROLES. A later span wins, and the default is "template"."""
    codes = np.full(len(tokens), ROLES.index("template"), np.uint8)
    for start, end, role in spans:
        codes[touching(tokens, start, end)] = ROLES.index(role if role in ROLES else "other")
    return codes


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    mode: Literal["text", "ids", "chat", "fim"] = "text"
    specials: SpecialsMode = None
    bos_eos: bool = False
    skip_special: bool = False
    # A byte offset.
    cursor: int = 0
    order: Literal["psm", "megatron", "spm"] = "psm"
    # The prefix marker of the set to fill in the middle with, where a vocabulary has several.
    markers: str = ""
    # Whether to add the generation prompt. None leaves it to the request.
    generate: bool | None = None
    # The length at which a trainer would truncate the chat.
    max_length: int | None = Field(default=None, ge=1)
