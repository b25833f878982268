"""The checks of a token shard. Each says which of its documents have the fault."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from explorer.checks.record import id_checks, token_checks
from explorer.checks.registry import REGISTRY, Fault
from explorer.checks.shard.documents import Documents
from explorer.checks.shard.markers import BEGINS, ENDS
from explorer.checks.shard.sample import Difference, Spelled
from explorer.core.findings import NotApplicable, Severity
from explorer.core.wording import listed, plural, quoted

CHECKS = REGISTRY["shard"]
# The share of tokens that differ when encoded again, from which they are another tokenizer's.
# One document is judged by a higher share, and must have so many such tokens.
FOREIGN_SHARE, FOREIGN_SHARE_OF_ONE, FOREIGN_TOKENS = 0.03, 0.08, 12
# Markers that stand for nothing yet. A model may be given a few of them, but not this many.
RESERVED, MOST_RESERVED = re.compile(r"(control|reserved|unused|special)\D*\d", re.I), 32
# Ids that scripts write between documents, whatever their tokenizer.
USUAL_SEPARATORS = {50256: "GPT-2's", 100257: "cl100k's", 128001: "Llama 3's", 199999: "o200k's"}
# The shape of two texts that were each filled in the middle, with no marker between them.
RUN_TOGETHER = re.compile(r"((P\.*S|S\.*P)\.*M?\.*){2}")
ALL = slice(None)


@dataclass
class ShardSubject:
    """A shard's documents, and what encoding a sample of them again has found."""

    documents: Documents
    # If the shard before it ends inside a document: the longest document so far.
    longest_before: int = 0
    sampled_tokens: int = 0
    sampled_documents: int = 0
    differences: list[Difference] = field(default_factory=list)
    spelled: list[Spelled] = field(default_factory=list)

    @cached_property
    def outside(self) -> int:
        """How many of its ids are no token."""
        return int(self.documents.counts[~self.documents.markers.is_token].sum())

    @property
    def foreign_share(self) -> float:
        differing = sum(one.tokens for one in self.differences) / (self.sampled_tokens or 1)
        return min(differing + self.outside / len(self.documents.ids), 1)

    @cached_property
    def wrapped_separator(self) -> str:
        """A sentence, if the shard starts or ends with a separator that its dtype has wrapped."""
        ids = self.documents.ids
        for id_ in chain(*self.documents.markers.separators):
            if (stored := int(np.int64(id_).astype(ids.dtype))) != id_ and stored in ids[[0, -1]]:
                return f" The separator {id_} became {stored}."
        return ""


class FaultIn(Fault):
    """A fault, with an index of the documents that have it: flags, numbers or `ALL`."""

    documents: Any


def _in(documents: Any, message: str, severity: Severity | None = None) -> FaultIn:
    fault = FaultIn(message, severity=severity)
    fault.documents = documents
    return fault


@CHECKS.add("error", "Write the shards again, as uint32.")
def ids_overflow(shard: ShardSubject) -> Iterator[Fault]:
    """The vocabulary is too large for the shard's dtype, so the higher ids have wrapped around.

    It is a warning if nothing shows that such an id was written.
    """
    dtype, size = shard.documents.ids.dtype, shard.documents.markers.size
    if size > (capacity := np.iinfo(dtype).max + 1):
        message = f"{dtype.name} holds {capacity:,} ids, of {size:,}.{shard.wrapped_separator}"
        is_seen = shard.wrapped_separator or shard.differences or shard.documents.lacks_separator
        yield _in(ALL, message, "error" if is_seen else "warning")


@CHECKS.add("error", "Audit with the tokenizer that wrote the shards, or write them again.")
def wrong_tokenizer(shard: ShardSubject) -> Iterator[Fault]:
    """The ids are another tokenizer's: many are not what their own text encodes to."""
    if shard.wrapped_separator:
        raise NotApplicable("The ids have wrapped around.")
    names = map(shard.documents.markers.names.__getitem__, shard.documents.used_markers)
    if len(reserved := list(filter(RESERVED.search, names))) > MOST_RESERVED:
        yield _in(ALL, f"The shard uses the reserved tokens {listed(reserved, 2)}.")
    elif shard.foreign_share >= FOREIGN_SHARE:
        share = f"{shard.foreign_share:.0%} of the tokens differ when encoded again, or are none."
        yield _in(ALL, " ".join([share, *(one.example for one in shard.differences[:1])]))
    elif found := list(filter(_is_foreign, shard.differences)):
        yield _in([one.document for one in found], found[0].example)


def _is_foreign(found: Difference) -> bool:
    return found.tokens >= max(FOREIGN_TOKENS, FOREIGN_SHARE_OF_ONE * found.run_length)


@CHECKS.again(id_checks.id_out_of_range)
def id_out_of_range(shard: ShardSubject) -> Iterator[Fault]:
    """Every id is looked at."""
    if shard.outside:
        found, at = shard.documents.outside_vocabulary()
        message = f"At token {at:,} the id is {shard.documents.ids[at]}, which is no token."
        yield _in(found, f"{message} The shard has {plural(shard.outside, 'such id')}.")


@CHECKS.add(
    "error",
    "Write the prefix, suffix and middle markers once each, and truncate a text before that.",
)
def marker_order(shard: ShardSubject) -> Iterator[Fault]:
    """A marker of fill in the middle, or of a repository's files, is missing or out of order.

    The first and last documents may be cut off, unless whole ones have the same fault.
    """
    documents, is_in_order = shard.documents, shard.documents.markers.is_in_order
    if not documents.markers.letters:
        raise NotApplicable("The tokenizer has no such markers.")
    found = documents.having(lambda shape: not is_in_order(shape))
    last = len(documents) - 1
    for number in {0, last}:
        cuts = documents.lacks_start and number == 0, documents.lacks_end and number == last
        form = documents.form_of[number]
        if found[number] and form not in documents.form_of[1:-1]:
            found[number] = not is_in_order(documents.forms[form].shape, *cuts)
    if found.any():
        layout = documents.forms[documents.form_of[found.argmax()]].layout
        yield _in(found, f"Its layout is {layout}.")


@CHECKS.add("warning", "Write the id of this tokenizer's end-of-text token after each document.")
def no_separator(shard: ShardSubject) -> Iterator[Fault]:
    """The tokenizer's separator does not stand between documents, so the model never sees one end.

    For a corpus that is one long text, ignore it.
    """
    documents, markers = shard.documents, shard.documents.markers
    if not markers.separators:
        raise NotApplicable("The tokenizer has no token to separate documents with.")
    if documents.separator is not None:
        found = documents.having(lambda shape: "E" not in shape[0] + shape[-1])
        found[-1] &= not documents.lacks_end
        if documents.is_indexed and found.any():
            yield _in(found, "The index has a document there, with no separator.")
        if (found := documents.having(RUN_TOGETHER.search)).any():
            yield _in(found, "Two texts that are filled in the middle have none between them.")
    # The last of several shards may be the end of one document.
    elif documents.is_indexed or len(documents.ids) > 2 * shard.longest_before:
        ids = [*chain(*markers.separators)][:3]
        absent = " or ".join(f"{markers.names[id_]} (id {id_})" for id_ in ids)
        yield _in(ALL, f"The shard has no {absent}.{_other_separator(documents)}")


def _other_separator(documents: Documents) -> str:
    """A sentence about the id that seems to stand in the separator's place, if one does."""
    markers = documents.markers
    for end, id_ in {"ends": int(documents.ids[-1]), "starts": int(documents.ids[0])}.items():
        if id_ in USUAL_SEPARATORS:
            return f" It {end} with the id {id_}, which is {USUAL_SEPARATORS[id_]} separator."
        if id_ in markers.names.keys() - markers.letters or not 0 < id_ < markers.size:
            return f" It {end} with {markers.names.get(id_, f'the id {id_}')}."
    return ""


@CHECKS.again(
    token_checks.special_in_content,
    meaning="A marker is spelled in ordinary tokens, so the model never sees the marker's own id.",
    fix="Encode each text apart, and write the markers' ids between them.",
)
def special_in_content(shard: ShardSubject) -> Iterator[Fault]:
    """As code may mention one, it must start a document, recur, or stand for the separator."""
    separators = [one for one in shard.spelled if ENDS.search(one.name) or BEGINS.search(one.name)]
    # Texts that a spelled separator joins are one document, so each use of that counts.
    uses = [*separators, *set(shard.spelled).difference(separators)]
    times = Counter(one.name for one in uses if not one.is_mention)
    names = {name for name in times if times[name] > max(2, shard.sampled_documents / 5)}
    names |= {one.name for one in separators if shard.documents.lacks_separator}
    if found := [one for one in shard.spelled if one.starts_document or one.name in names]:
        yield _in([one.document for one in found], f"Its text spells {quoted(found[0].name)}.")


@CHECKS.again(id_checks.non_canonical)
def non_canonical(shard: ShardSubject) -> Iterator[Fault]:
    """A word may be cut at a shard's edge, and by fill in the middle."""
    if shard.differences:
        yield _in([one.document for one in shard.differences], shard.differences[0].example)


@CHECKS.again(token_checks.unknown_token)
def unknown_token(shard: ShardSubject) -> Iterator[Fault]:
    """The shard holds the unknown token's id."""
    if (found := shard.documents.having(lambda shape: "U" in shape)).any():
        yield _in(found, "It has the unknown token.")
