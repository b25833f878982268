"""A `Tokenization` with each token's role, the loss mask and the truncation limit."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

from explorer.core.tokens import Flags, IdRows, Ints, Tokenization

# "template" is whatever comes from no message: markers, headers and a default system prompt.
ROLES = (
    "",
    "template",
    "system",
    "user",
    "assistant",
    "tool",
    "tools",
    "other",
    "prefix",
    "suffix",
    "padding",
    "chosen",
    "rejected",
)


class Label(NamedTuple):
    role: str
    trained: bool | None
    cut: bool
    # What to write before the token, where a role or the cut begins.
    heading: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Labelled(Tokenization):
    # By token: an index into ROLES.
    role_codes: Ints
    trained: Flags | None = None
    # A length limit. The tokens from this index on never reach the model.
    limit: int | None = None

    @classmethod
    def of(
        cls, tokens: Tokenization, role_codes: Ints, trained: Flags | None, limit: int | None = None
    ) -> Self:
        plain = {field.name: getattr(tokens, field.name) for field in fields(Tokenization)}
        return cls(**plain, role_codes=role_codes, trained=trained, limit=limit)

    def label(self, index: int) -> Label:
        code = self.role_codes.item(index)
        role = ROLES[code]
        begins = index == 0 or self.role_codes.item(index - 1) != code
        heading = role if begins and role not in ("template", "padding") else ""
        if index == self.limit:
            heading = "cut"
        trained = None if self.trained is None else self.trained.item(index)
        return Label(role, trained, self.limit is not None and index >= self.limit, heading)


class LabelledIds(Labelled, IdRows):
    """Pasted ids that came with labels."""


def describe(tokens: Tokenization, index: int) -> str:
    """A token's label in words, such as "assistant, trained". It is "" in a plain text."""
    if not isinstance(tokens, Labelled):
        return ""
    label = tokens.label(index)
    trained = {True: "trained", False: "not trained", None: ""}[label.trained]
    return ", ".join(filter(None, [label.role, trained, "cut off" if label.cut else ""]))
