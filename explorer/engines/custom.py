"""The engine for a user's own object with `encode` and `decode`. Spans come from decoding."""

import inspect
import operator
import re
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from explorer.core import align
from explorer.core.errors import ExplorerError, one_line
from explorer.core.tokens import BROKEN, CODE, Ints, Kind, Tokenization
from explorer.engines.engine import ROLES, Engine, Facts
from explorer.engines.special_names import looks_special

WRAP_SWITCHES = ("bos", "eos", "add_bos", "add_eos", "add_special_tokens")
SKIP_SWITCHES = ("skip_special_tokens", "skip_special", "skip_specials")
SIZES = ("vocab_size", "n_vocab", "n_words", "get_vocab_size", "__len__")
LONGEST_GROUP = 64
# What a failed decoding counts as. No text holds a lone surrogate, so it never matches.
REFUSED = BROKEN + "\ud800"


@contextmanager
def users_code(what: str) -> Iterator[None]:
    """Report a failure in the user's code with its own message, file and line."""
    try:
        yield
    except (ExplorerError, KeyboardInterrupt):
        raise
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)[2:]
        own = [f for f in frames if not re.search(r"site-packages|lib[/\\]python|^<", f.filename)]
        place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        place = "" if isinstance(error, SyntaxError) else place  # Its message holds both.
        raise ExplorerError(f"{what}: {type(error).__name__}: {one_line(error)}{place}") from error


class CustomEngine(Engine):
    def __init__(self, target: Any) -> None:
        self._target = target
        # Nothing says that the user's class may be called from two threads.
        self._lock = threading.RLock()
        self._encode_options = _parameters(target.encode)
        self._keep = {name: False for name in SKIP_SWITCHES if name in _parameters(target.decode)}
        self.decoded = lru_cache(maxsize=200_000)(self._decode_or_refuse)
        self._allowed: str | set[str] = "all"
        self._inserted: list[int] = []
        with suppress(ExplorerError):
            self._inserted = self._ids("", None, bos_eos=True)
        specials = {self.piece(id_): id_ for id_ in self._inserted}
        named = _attribute(target, "special_tokens")
        if isinstance(named, Mapping):
            specials |= {name: id_ for name, id_ in named.items() if isinstance(id_, int)}
        roles = {}
        for role in ROLES:
            if (id_ := _number(target, f"{role}_id", f"{role}_token_id")) is not None:
                roles[role] = self.piece(id_)
                specials[roles[role]] = id_
        self.facts = Facts(
            "your own class",
            None,
            _number(target, *SIZES),
            specials,
            parses_specials=None,
            roles=roles,
            wrapping=((), ()),  # The object's own `encode` adds BOS and EOS.
            local=False,
            is_savable=False,
        )

    def find_specials(self, names: Sequence[str]) -> None:
        """Adds to the special tokens each of these names that the class encodes as one id."""

        found = self._single_ids(names)
        if not found:  # Some classes take a set of names, and not "all".
            self._allowed = set(names)
            found = self._single_ids(names)
            self._allowed = set(found) or "all"
        # A name such as "<id 2>" only stood in for the real one.
        known = self.facts.specials.items()
        kept = {n: id_ for n, id_ in known if n != f"<id {id_}>" or id_ not in found.values()}
        names_by_id = {id_: name for name, id_ in found.items()}
        roles = {
            role: name if name in kept else names_by_id[self.facts.specials[name]]
            for role, name in self.facts.roles.items()
        }
        self.update_facts(specials=kept | found, roles=roles, is_users_class=True)

    def _single_ids(self, names: Sequence[str]) -> dict[str, int]:
        def ids_of(text: str) -> list[int]:
            with suppress(ExplorerError):
                return self._ids(text, True, False)
            return []

        around, unknown, other = map(ids_of, ("", "<|no_such_marker|>", "<|nor_this_one|>"))
        if len(other) == len(around) + 1 and other != unknown:
            return {}  # It gives any new word an id.
        return {
            name: next((id_ for id_ in ids if id_ not in around), ids[len(ids) // 2])
            for name in names
            if len(ids := ids_of(name)) == len(around) + 1 and ids != unknown
        }

    def list_too(self, ids: Iterable[int]) -> None:
        """Adds to the vocabulary any of these ids that the class's own table lacks."""
        if self.vocabulary and (new := set(ids).difference(self.vocabulary.spellings)):
            known = self.vocabulary
            spelled = {id_: self.piece(id_).encode() for id_ in new}
            marks = (n for n in new if looks_special(self.piece(n)) or not self.decoded(n))
            kinds = {**known.kinds, **dict.fromkeys(marks, Kind.SPECIAL)}
            try:
                self.vocabulary = replace(
                    known, spellings={**known.spellings, **spelled}, kinds=kinds
                )
            except ExplorerError:  # No vocabulary can hold a negative id.
                self.vocabulary = None

    def piece(self, id_: int) -> str:
        if self.vocabulary and id_ in self.vocabulary.spellings:
            return self.vocabulary.piece(id_)
        text = self.decoded(id_)
        return text if text and BROKEN not in text else f"<id {id_}>"

    def _options(self, parse: bool | None, bos_eos: bool) -> dict[str, object]:
        options: dict[str, object] = dict.fromkeys(WRAP_SWITCHES, bos_eos)
        if parse is not None:
            options |= {
                "allowed_special": self._allowed if parse else set(),
                "disallowed_special": (),
            }
        return {name: value for name, value in options.items() if name in self._encode_options}

    def encode_ids(self, texts: list[str], parse: bool | None, bos_eos: bool) -> list[Ints]:
        return [np.array(self._ids(text, parse, bos_eos), np.int64) for text in texts]

    def _ids(self, text: str, parse: bool | None, bos_eos: bool) -> list[int]:
        with self._lock, users_code("encode() failed"):
            found = self._target.encode(text, **self._options(parse, bos_eos))
        found = found.get("input_ids", 0) if isinstance(found, Mapping) else found
        found = getattr(found, "ids", found)
        try:
            ids = list(found.tolist() if hasattr(found, "tolist") else found)
            ids = list(map(operator.index, ids[0] if np.ndim(ids) == 2 else ids))
        except (TypeError, ValueError):
            raise ExplorerError(
                f"encode() returned {type(found).__name__}, not ids. "
                "Return a list, array or tensor of whole numbers."
            ) from None
        with self._lock:
            self.list_too(ids)
        return ids

    def decode(self, ids: list[int]) -> str:
        with self._lock, users_code("decode() failed"):
            try:
                text = self._target.decode(ids, **self._keep)
            except (AttributeError, TypeError):
                # Some decoders take only what their own encoder returns.
                text = self._target.decode(self._as_array(ids), **self._keep)
        if not isinstance(text, str | bytes):
            raise ExplorerError(f"decode() returned {type(text).__name__}. Return a str.")
        return text.decode(errors="replace") if isinstance(text, bytes) else text

    def _as_array(self, ids: list[int]) -> Any:
        switches = {name: False for name in WRAP_SWITCHES if name in self._encode_options}
        sample = self._target.encode("a", **switches)
        return sample.new_tensor(ids) if hasattr(sample, "new_tensor") else np.array(ids, np.int64)

    def _decode_or_refuse(self, *ids: int) -> str:
        try:
            return self.decode(list(ids)) if ids else ""
        except ExplorerError:
            return REFUSED  # A strict decoder refuses half a character.

    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Tokenization:
        ids = self._ids(text, parse, bos_eos)
        lengths, codes = np.zeros(len(ids), np.int64), np.zeros(len(ids), np.uint8)
        index = position = context = 0
        specials = set(self.facts.specials.values())
        while index < len(ids):
            group = self._next_group(ids, context, index, text, position)
            if group is None:
                break
            count, spelled = group
            lengths[index] = len(spelled.encode())
            if count > 1:
                codes[index : index + count] = CODE[Kind.PARTIAL]
            elif ids[index] in specials or looks_special(spelled):
                codes[index] = CODE[Kind.SPECIAL]
            context, index, position = index, index + count, position + len(spelled)
        unaligned_from = None
        if index < len(ids):
            unaligned_from = int(lengths.sum())
            lengths[index] = len(text[position:].encode())
        starts, ends = align.end_to_end(lengths)
        columns = np.array(ids, np.int64), starts, ends, codes
        return Tokenization(text.encode(), *columns, self.piece, index < len(ids), unaligned_from)

    def _next_group(
        self, ids: list[int], context: int, index: int, text: str, position: int
    ) -> tuple[int, str] | None:
        """The fewest tokens from `index` that decode to what comes next, and that text."""
        alone = self.decoded(ids[index])
        if alone.strip() and BROKEN not in alone and text.startswith(alone, position):
            return 1, alone
        # Decoders strip a leading space or add one between words, so they get what came before.
        before = self.decoded(*ids[context:index])
        for end in range(index + 1, min(index + LONGEST_GROUP, len(ids)) + 1):
            added = self.decoded(*ids[context:end]).removeprefix(before)
            if added and text.startswith(added, position) and self._is_whole(added, ids, end):
                # A first token that adds nothing to the rest was inserted.
                if (
                    end > index + 1
                    and not alone.strip()
                    and self.decoded(*ids[index + 1 : end]) == added
                ):
                    return 1, ""
                return end - index, added
            if ids[index] in self._inserted:
                return 1, ""
        return (1, "") if not added else None

    def _is_whole(self, added: str, ids: list[int], end: int) -> bool:
        """Whether decoded text ends in a whole character, which may be a typed U+FFFD."""
        if not added.endswith(BROKEN):
            return True
        left, right = ids[max(end - 3, 0) : end], ids[end : end + 3]
        separate = self.decoded(*left) + self.decoded(*right)
        together = self.decoded(*left, *right)
        return REFUSED in separate + together or together.count(BROKEN) == separate.count(BROKEN)


def _parameters(function: Callable[..., object]) -> set[str]:
    try:
        return set(inspect.signature(function).parameters)
    except (TypeError, ValueError):  # Compiled functions may have no signature.
        return set()


def _attribute(target: object, name: str) -> Any:
    """The value of an attribute, or what a method returns. None if there is none."""
    with users_code(f"{name} failed"), suppress(NotImplementedError):
        # A default would also hide an AttributeError from inside a property.
        is_declared = hasattr(type(target), name)
        value = getattr(target, name) if is_declared else getattr(target, name, None)
        return value() if callable(value) else value
    return None


def _number(target: object, *names: str) -> int | None:
    """The first of these attributes or methods that gives a whole number."""
    for name in names:
        value = _attribute(target, name)
        with suppress(TypeError):
            if (number := operator.index(value)) >= 0:
                return number
    return None
