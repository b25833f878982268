"""The part of each endpoint that runs where the tokenizer lives. A worker imports only this."""

import json

from explorer.doctor import examine
from explorer.engines.tokenizer import SpecialsMode, Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.ids import decode_rows


def as_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def tokenize(
    tokenizer: Tokenizer, text: str, specials: SpecialsMode, bos_eos: bool, ids_only: bool
) -> bytes:
    tokens = tokenizer.tokenize(text, specials, bos_eos)
    record = {"count": len(tokens), "ids": tokens.ids.tolist()} if ids_only else tokens.record()
    return as_json({"tokenizer": tokenizer.name, **record})


def decode(tokenizer: Tokenizer, ids: str, skip_special: bool) -> bytes:
    rows, absent = decode_rows(tokenizer, ids, skip_special)
    if absent:
        raise ExplorerError(f"{tokenizer.name} has no token with id {absent[0]}. Check the ids.")
    return as_json("\n".join(rows))


def check(tokenizer: Tokenizer, text: str | None, bos_eos: bool) -> bytes:
    report = examine.check(tokenizer, text, bos_eos)
    return as_json({"tokenizer": tokenizer.name, **report.as_dict()})
