"""Finds the special tokens, vocabulary and merges that a user's own class shows.

Its attributes only suggest them, as a class may shift or rewrite ids. Its `encode` and `decode`
have the last word.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from itertools import islice
from typing import Any, NamedTuple

from explorer.core.errors import ExplorerError
from explorer.core.tokens import BROKEN, SPACE_MARK, Kind
from explorer.engines import byte_alphabet, special_names
from explorer.engines.custom import REFUSED, CustomEngine
from explorer.engines.engine import Engine, MergeOrder
from explorer.engines.vocabulary import Entry, Vocabulary

USUAL_MARKERS = "<|endoftext|> <|fim_prefix|> <|fim_middle|> <|fim_suffix|> <s> </s> <pad>"
MOST_ASKED = 2000
# The ways in which a table may write its tokens as text.
READINGS: tuple[Callable[[str], bytes], ...] = (
    lambda piece: piece.encode(errors="replace"),
    lambda piece: piece.replace("Ġ", " ").replace(SPACE_MARK, " ").removesuffix("</w>").encode(),
    byte_alphabet.spelling,
)


class Table(NamedTuple):
    """A vocabulary that is in an attribute, under that attribute's own ids."""

    spellings: Mapping[int, bytes]
    pieces: Mapping[int, str]
    specials: Mapping[str, int]
    merge_order: MergeOrder
    has_bytes: bool


def examined(target: Any, engine_of_library: Callable[[Any], Engine | None]) -> CustomEngine:
    """The engine for an object, with all that could be found out about it."""
    engine, attributes = CustomEngine(target), _attributes(target)
    tables: list[Table] = []
    if (merges := _merges(attributes)) and all(type(id_) is int for pair in merges for id_ in pair):
        attributes["tokens of the merges"] = _made_by(merges)
    for name, value in attributes.items():
        with suppress(ExplorerError, UnicodeError):
            inner = engine_of_library(value)
            tables += [_library_table(inner)] if inner else _tables(name, value, attributes)
    tables.sort(key=lambda table: (-len(table.spellings), not table.merge_order))
    inherited = (name for table in tables for name in table.specials)
    with _left_as_it_was(target):
        engine.find_specials([*_marker_names(target, attributes), *inherited][:MOST_ASKED])
        shifted = [(table, shift) for table in tables for shift in _shifts(engine, table)]
    fits = [(_misfits(engine, table, shift), table, shift) for table, shift in shifted]
    # A few may differ, as where a special token has taken an ordinary one's id.
    fits = [fit for fit in fits if fit[0] < 0.05]
    if fits:
        _, table, shift = min(fits, key=lambda fit: (-len(fit[1].spellings), fit[0]))
        _show(engine, table, shift)
    return engine


@contextmanager
def _left_as_it_was(target: Any) -> Iterator[None]:
    """Undoes what a probe did to the object: some classes give each new word the next id."""
    own = getattr(target, "__dict__", {})
    before = {
        name: copy(value) for name, value in own.items() if isinstance(value, dict | list | int)
    }
    yield
    own |= {name: value for name, value in before.items() if own.get(name) != value}


def _attributes(target: Any) -> dict[str, Any]:
    """An object's own values and its class's. Only the usual properties are run."""
    found = {name: inspect.getattr_static(target, name, None) for name in dir(target)}
    for name in ("vocab", "merges", "get_vocab"):
        with suppress(Exception):
            value = getattr(target, name)
            found[name] = value() if callable(value) else value
    return {name: value for name, value in found.items() if not name.startswith("__")}


def _marker_names(target: Any, attributes: Mapping[str, Any]) -> list[str]:
    """The names that look like special tokens, in the object's small values or its source."""
    texts = [USUAL_MARKERS]
    for value in attributes.values():
        items = [*value, *value.values()] if isinstance(value, dict) else value
        is_small = isinstance(items, list | tuple | set | frozenset) and len(items) < 200
        texts += [item for item in (items if is_small else [value]) if isinstance(item, str)]
    with suppress(OSError, TypeError, KeyError):  # A notebook's class may have no source.
        texts.append(inspect.getsource(sys.modules[type(target).__module__]))
    return list(dict.fromkeys(special_names.POSSIBLE.findall("\n".join(texts))))


def _library_table(inner: Engine) -> Table:
    assert inner.vocabulary
    spellings, facts = inner.vocabulary.spellings, inner.facts
    ranks = inner.priorities() if facts.model == "BPE" and facts.bytes_as else {}
    order = {spellings[id_]: -priority for id_, priority in ranks.items()}
    return Table(spellings, inner.vocabulary.pieces, facts.specials, order, bool(facts.bytes_as))


def _tables(name: str, value: Any, attributes: Mapping[str, Any]) -> Iterator[Table]:
    """Each way to read an attribute as tokens by id, or as ids by token."""
    items = dict(enumerate(value)) if isinstance(value, list | tuple) else value
    if not isinstance(items, dict) or len(items) < 16:
        return
    if all(isinstance(id_, int) for id_ in items.values()):
        items = {id_: token for token, id_ in items.items()}
    types = {(type(id_), type(token)) for id_, token in items.items()}
    if types == {(int, bytes)}:
        order = _merge_order(attributes, items, {})
        ranks = {token: id_ for id_, token in items.items()} if "rank" in name else {}
        yield Table(items, {}, {}, order or ranks, True)
    for read in READINGS if types == {(int, str)} else ():
        spellings = {id_: read(piece) for id_, piece in items.items()}
        order = _merge_order(attributes, spellings, items)
        yield Table(spellings, items, {}, order, read is byte_alphabet.spelling)


def _merges(attributes: Mapping[str, Any]) -> list[Any]:
    """The pairs in an attribute such as `merges` or `bpe_ranks`, in the order of learning."""
    for name, value in attributes.items():
        is_named = ("merge" in name or "rank" in name) and isinstance(value, dict | list | tuple)
        if is_named and value and all(isinstance(p, tuple | list) and len(p) == 2 for p in value):
            is_ranked = isinstance(value, dict) and {*map(type, value.values())} == {int}
            return sorted(value, key=value.get) if is_ranked else list(value)
    return []


def _made_by(merges: list[Any]) -> list[bytes]:
    """The bytes, and then a token for each merge of two ids, as minbpe numbers them."""
    tokens = [bytes([byte]) for byte in range(256)]
    with suppress(IndexError):
        tokens.extend(tokens[left] + tokens[right] for left, right in merges)
    return tokens


def _merge_order(
    attributes: Mapping[str, Any], spellings: Mapping[int, bytes], pieces: Mapping[int, str]
) -> MergeOrder:
    known: dict[Any, bytes] = {**spellings, **{data: data for data in spellings.values()}}
    known |= {piece: spellings[id_] for id_, piece in pieces.items()}
    with suppress(KeyError, TypeError):  # They are not this table's tokens.
        return {(known[a], known[b]): n for n, (a, b) in enumerate(_merges(attributes))}
    return {}


def _shifts(engine: CustomEngine, table: Table) -> set[int]:
    """What the class may add to a table's ids, going by its id for one letter."""
    with suppress(ExplorerError):
        ids = engine.encode_ids(["a"], None, False)[0].tolist()
        own = [id_ for id_, data in table.spellings.items() if data in (b"a", b" a")]
        return {0, *(theirs - id_ for theirs in ids[:3] for id_ in own)}
    return {0}


def _misfits(engine: CustomEngine, table: Table, shift: int) -> float:
    """The share of some of a table's tokens that the class decodes as other text."""
    ids = [id_ for id_ in table.spellings if id_ not in table.specials.values()]
    sample, misfits = {*ids[:300], *ids[:: len(ids) // 100 + 1]}, 0
    for id_ in sample:
        text = table.spellings[id_].decode(errors="replace")
        decoded = engine.decoded(id_ + shift).replace(REFUSED, BROKEN)
        is_same = decoded.strip() in (text.strip(), text.replace(BROKEN, "").strip())
        is_broken = BROKEN in text and BROKEN in decoded
        misfits += not (
            is_same or is_broken or (table.specials and decoded == table.pieces.get(id_))
        )
    return misfits / len(sample) if sample else 1


def _show(engine: CustomEngine, table: Table, shift: int) -> None:
    """Gives the engine the table as its vocabulary, with the tokens that the class adds to it."""
    spellings = {id_ + shift: data for id_, data in table.spellings.items() if id_ + shift >= 0}
    pieces = {id_ + shift: piece for id_, piece in table.pieces.items()}
    names = {**table.specials, **engine.facts.specials}
    kept = {
        n: id_ + shift for n, id_ in table.specials.items() if engine.piece(id_ + shift) in names
    }
    specials, kinds, shadowed = kept | dict(engine.facts.specials), {}, []
    for name, id_ in specials.items():
        spelling = spellings.setdefault(id_, name.encode())
        # Any other name is a role's, such as "pad", or stands for an id that decodes to nothing.
        if spelling != name.encode() and special_names.POSSIBLE.fullmatch(name):
            shadowed.append(Entry(id_, name, name.encode(), Kind.SPECIAL))
        else:
            kinds[id_] = Kind.SPECIAL
    with suppress(ExplorerError):  # An id is out of range.
        engine.vocabulary = Vocabulary(spellings, kinds, pieces, shadowed)
        engine.merge_order = table.merge_order or None
        engine.update_facts(specials=specials, bytes_as="alphabet" if table.has_bytes else None)
        holes = (n for n in range(engine.facts.size or max(spellings)) if n not in spellings)
        engine.list_too(n for n in islice(holes, MOST_ASKED) if engine.decoded(n) != REFUSED)
