"""A tokenizer's ids in a shard: which exist, which are markers, and the markers' usual orders."""

import re
from dataclasses import dataclass
from itertools import product

import numpy as np

from explorer.core.errors import ExplorerError
from explorer.core.tokens import Flags, Ints
from explorer.engines import special_names
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts import fim

ENDS = re.compile(r"end.?of.?(text|sentence|doc)|^</s>$|^\W+(eos|eod|sep)\W+$", re.I)
BEGINS = re.compile(r"(begin|start).?of.?(text|sentence|doc)|^<s>$|^\W+bos\W+$", re.I)
NEVER_SEPARATES = re.compile("fim|pad|unk|mask", re.I)
# A document's shape has a letter for each marker, and "." for text, as in "P.S.M.E". These are
# prefix, suffix, middle, repository and file. E is the separator, U unknown, and X any other.
LETTERS = dict(zip("PSMRF", (*fim.SPELLINGS, "repo_name", "file_sep"), strict=True))
# The markers that a document may have lost before a shard's start, and after its end.
HEADS, TAILS = ("P", "S", "PS", "RF"), ("F", "M", "PM", "SM")


@dataclass(frozen=True)
class Markers:
    """All that a pass over every id needs of a tokenizer, which itself may be in a worker."""

    # By id, with one more entry for all that are beyond the vocabulary.
    is_token: Flags
    # By id, the bytes of text that it spells. None if the tokenizer lists no vocabulary.
    text_bytes: Ints | None
    names: dict[int, str]
    # The markers that have an order.
    letters: dict[int, str]
    # The ids that may separate documents, in groups, of which the first in use is taken.
    separators: list[list[int]]
    unknown_id: int | None

    @property
    def size(self) -> int:
        return len(self.is_token) - 1

    def separator(self, counts: Ints) -> int | None:
        """The separator of a shard with these counts of ids. If BOS and EOS both are, it is EOS."""
        used = ([id_ for id_ in group if counts[id_]] for group in self.separators)
        group = next(filter(None, used), [])
        return max(group, key=lambda n: counts[n] * (1 if self.begins(n) else 3), default=None)

    def begins(self, id_: int) -> bool:
        return bool(BEGINS.search(self.names[id_]))

    def is_in_order(self, shape: str, lacks_start: bool = False, lacks_end: bool = False) -> bool:
        """Whether a document's markers are in a usual order. Megatron's SPM has those of PSM.

        A repository's name comes once, before its files, unless all of it is filled in the middle.
        """
        has_middle = "M" in self.letters.values() and "[MIDDLE]" not in self.names.values()
        fills = "((PS|SP)M)*" if has_middle else "((PS|SP)M?)*"
        letters = re.sub("[^PSMRF]", "", shape)
        wholes = product(["", *HEADS * lacks_start], [letters], ["", *TAILS * lacks_end])
        return any(
            re.fullmatch("[^R]*|RF[^R]*|[PS].*", whole)
            and re.fullmatch(fills, re.sub("[RF]", "", whole))
            for whole in map("".join, wholes)
        )


def markers_of(tokenizer: Tokenizer) -> Markers:
    facts, vocabulary = tokenizer.facts, tokenizer.vocabulary
    if not (size := tokenizer.vocab_size or (vocabulary.size if vocabulary else 0)):
        raise ExplorerError(f"{tokenizer.name} does not say its size. Give it a vocab_size.")
    # An added token may be a word, or a run of spaces.
    names = {
        id_: name
        for name, id_ in facts.marked(vocabulary).items()
        if id_ < size and (name in facts.specials or special_names.POSSIBLE.search(name))
    }
    if vocabulary and facts.bytes_as == "fallback":
        names |= {id_: n for n in fim.CODE_LLAMA if (id_ := vocabulary.id_of(n)) is not None}
    if facts.unknown_id is not None:
        names.setdefault(facts.unknown_id, tokenizer.engine.piece(facts.unknown_id))
    is_token = np.zeros(size + 1, bool)
    is_token[list(vocabulary.spellings) if vocabulary else slice(size)] = True
    is_token[facts.model_size or size :] = False
    text_bytes = np.append(vocabulary.lengths, 0) if vocabulary else None
    if text_bytes is not None:
        text_bytes[list(names)] = 0
    letters = {
        id_: letter
        for letter, spelling in LETTERS.items()
        for id_, name in names.items()
        if re.search(spelling, name, re.I)
    }
    by_name = [id_ for id_, name in names.items() if ENDS.search(name) or BEGINS.search(name)]
    by_role = [id_ for id_ in (tokenizer.role_id("eos"), tokenizer.role_id("bos")) if id_ in names]
    others = [id_ for id_ in names.keys() - letters if not NEVER_SEPARATES.search(names[id_])]
    groups = list(filter(None, [by_name, by_role] if by_name or by_role else [sorted(others)]))
    return Markers(is_token, text_bytes, names, letters, groups, facts.unknown_id)
