"""Readers of the files that courses and small projects save: minbpe, nanochat, nanoGPT, CS336..."""

import re
from collections.abc import Mapping, Sequence

from pydantic import Field, RootModel, StrictBytes

from explorer.core.errors import ExplorerError
from explorer.core.tokens import readable
from explorer.engines import special_names
from explorer.engines.engine import Engine
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.left_to_right import LeftToRightEngine
from explorer.engines.ranks import NO_SPLITTING, RankEngine, RankTable, check_pattern
from explorer.loading import catalogue
from explorer.loading.config_files import Companions, Id, Schema, validated
from explorer.loading.formats import BadFile, FileFormat, Found
from explorer.loading.rank_pattern import fitting_pattern
from explorer.loading.readers import merges_beside, require_merges
from explorer.loading.to_tokenizer_json import with_merges
from explorer.runtime import policy

NANOCHAT_BOS = "<|bos|>"
Half = Id | StrictBytes


class Encoding(Schema):
    """The state of a pickled `tiktoken.Encoding`."""

    pat_str: str
    mergeable_ranks: dict[StrictBytes, Id]
    special_tokens: dict[str, Id]


class Characters(Schema):
    stoi: dict[str, Id]


class ByteVocabulary(Schema):
    vocab: dict[Id, StrictBytes]
    merges: list[tuple[Half, Half]] = Field(fail_fast=True)
    pattern: str | None = None
    special_tokens: dict[str, Id] | list[str] | None = None


class BookMerge(Schema):
    pair: tuple[Id, Id]
    new_id: Id


def from_minbpe(found: Found, companions: Companions) -> Engine:
    """Reads minbpe's .model: a version, the pattern, the specials, then a merge on each line."""
    _, pattern, *lines = (found.content + "\n\n").split("\n")
    tokens, merges, specials = [bytes([byte]) for byte in range(256)], [], dict[str, int]()
    count, room = None, policy.current().tokenizer_file_bytes
    for number, line in enumerate(lines, 3):
        try:
            if count is None:
                count = int(line)
            elif len(specials) < count:
                name, id_ = line.rsplit(maxsplit=1)
                specials[name] = int(id_)
            elif line.strip():
                left, right = (tokens[int(id_)] for id_ in re.findall(r"\d+", line))
                merges.append((left, right))
                tokens.append(left + right)
                room -= len(tokens[-1])
        except (ValueError, IndexError):
            raise BadFile(
                f"{found.name}, line {number}: expected a count, a special token and its id, or "
                "the ids of two earlier tokens. The file may be cut short: save it again."
            ) from None
        if room < 0:  # Each merge may double a token's length.
            raise ExplorerError("Its tokens are too long to be real. Save it again.")
    ranks = {token: id_ for id_, token in enumerate(tokens)}
    if len(ranks) < len(tokens):
        raise ExplorerError("Two merges make the same token. Check the trainer, and save it again.")
    return _byte_bpe(ranks, merges, pattern.strip() or NO_SPLITTING, specials)


def _byte_bpe(
    ids: dict[bytes, int],
    merges: Sequence[tuple[bytes, bytes]],
    pattern: str,
    specials: Mapping[str, int],
) -> Engine:
    check_pattern(pattern)
    return with_merges(RankEngine(RankTable(ids, pattern, specials)), merges)


def from_encoding(found: Found, companions: Companions) -> Engine:
    saved = validated(found.name, Encoding, found.content)
    check_pattern(saved.pat_str)
    engine = RankEngine(RankTable(saved.mergeable_ranks, saved.pat_str, saved.special_tokens))
    if NANOCHAT_BOS not in saved.special_tokens:
        return engine
    # nanochat reads a typed special token as text, and inserts its own by id.
    return engine.update_facts(parses_specials=False, roles={"bos": NANOCHAT_BOS})


def from_characters(found: Found, companions: Companions) -> Engine:
    ids = validated(found.name, Characters, found.content).stoi
    if word := next((piece for piece in ids if len(piece) != 1), None):
        raise ExplorerError(
            f"{word[:40]!r} is not one character, and the file does not say how a text is split. "
            "Name your class as the tokenizer: file.py:Class."
        )
    model = {"type": "BPE", "vocab": ids, "merges": []}
    return HuggingFaceEngine({"model": model, "decoder": {"type": "Fuse"}})


def from_byte_vocabulary(found: Found, companions: Companions) -> Engine:
    """Tokens by id, and merges as pairs of tokens or of ids, in the same pickle or another."""
    file = found
    if "merges" not in found.content:
        file = merges_beside(found, companions, [FileFormat.PICKLED_MERGES], "merges.pkl")[0]
    fields = {**found.content, "merges": file.content["merges"]}
    if isinstance(fields["merges"], dict):
        fields["merges"] = list(fields["merges"])
    saved = validated(file.name, ByteVocabulary, fields)
    # A merge names each half by its id or by its bytes.
    tokens = {key: token for id_, token in saved.vocab.items() for key in (id_, token)}
    merges = [(tokens.get(a, b""), tokens.get(b, b"")) for a, b in dict.fromkeys(saved.merges)]
    ids = {token: id_ for id_, token in saved.vocab.items()}
    if not all(a and b and a + b in ids for a, b in merges):
        raise _mismatch(file, found)
    made = {left + right for left, right in merges}
    require_merges(found, file.name, ids, made)
    # CS336 keeps its special tokens in the vocabulary, where no merge makes them.
    specials = dict(saved.special_tokens) if isinstance(saved.special_tokens, dict) else {}
    for token in sorted(ids.keys() - made, key=ids.__getitem__):
        name = readable(token)
        if special_names.POSSIBLE.fullmatch(name) or name in (saved.special_tokens or ()):
            specials[name] = ids.pop(token)
    pattern = saved.pattern or fitting_pattern(ids)
    engine = _byte_bpe(ids, merges, catalogue.pattern_for(pattern or "gpt2"), specials)
    return engine.update_facts(assumed={} if saved.pattern else {"pattern": pattern})


def from_book(found: Found, companions: Companions) -> Engine:
    pieces = validated(found.name, RootModel[dict[Id, str]], found.content).root
    file = merges_beside(found, companions, [FileFormat.MERGES_JSON], "bpe_merges.txt")[0]
    listed = validated(file.name, RootModel[list[BookMerge]], file.content).root
    merges = {merge.pair: merge.new_id for merge in listed}
    for (left, right), id_ in merges.items():
        if not pieces.keys() >= {left, right} or pieces[left] + pieces[right] != pieces.get(id_):
            raise _mismatch(file, found)
    ids = {piece: id_ for id_, piece in pieces.items()}
    require_merges(found, file.name, ids, {pieces[id_] for id_ in merges.values()})
    return LeftToRightEngine(pieces, merges)


def _mismatch(merges: Found, vocabulary: Found) -> BadFile:
    return BadFile(
        f"The merges in {merges.name} use or make tokens that {vocabulary.name} lacks. "
        "Give the vocabulary and the merges of one training."
    )
