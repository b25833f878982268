"""Writes a tokenizer for transformers, after checking that `AutoTokenizer` gives the same ids."""

import io
import os
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from explorer import progress, writing
from explorer.doctor.compare import compare
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.loading.build import load
from explorer.training.conversion import convert, require_same_ids
from explorer.wording import listed

WRITTEN = ("tokenizer.json", "tokenizer_config.json")
# Left over from another tokenizer, these would change what transformers makes of ours.
READ_TOO = ("added_tokens.json", "special_tokens_map.json", "chat_template.jinja")


class Checked(NamedTuple):
    files: dict[str, str]
    notes: list[str]


def save(tokenizer: Tokenizer, folder: writing.Place, force: bool = False) -> list[str]:
    require_room(folder, force)
    done = checked(tokenizer)
    write(folder, done.files, force)
    return done.notes


def require_room(folder: writing.Place, force: bool, *more: str) -> None:
    """Refuses a folder that cannot take the tokenizer, and the files named in `more`."""
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise ExplorerError(f"{folder!r} is not a folder's path. Give one, such as ./my-tokenizer.")
    writing.require_writable_folder(folder)

    def present(*names: str) -> list[str]:
        return [name for name in names if os.path.lexists(Path(folder, name))]

    if stale := present(*READ_TOO):
        raise ExplorerError(
            f"{folder} holds {listed(stale)} of another tokenizer, which transformers would apply "
            "to this one. Choose another folder."
        )
    if not force and (taken := present(*WRITTEN, *more)):
        raise ExplorerError(
            f"{Path(folder, taken[0])} exists. Choose another folder, or replace it with --force "
            "(in Python, force=True)."
        )


def write(folder: writing.Place, saved: Mapping[str, str], force: bool) -> None:
    # The work may have taken minutes.
    require_room(folder, force, *saved)
    writing.write_folder(folder, saved)


def checked(tokenizer: Tokenizer) -> Checked:
    """The files to save, once `AutoTokenizer` has been seen to give the same ids with them."""
    converted = convert(tokenizer)
    saved, notes = converted.files(), list(converted.notes)
    progress.report(f"Checking {tokenizer.name} with transformers")
    with tempfile.TemporaryDirectory() as folder:
        writing.write_folder(folder, saved)
        auto = Tokenizer("the saved one", load(f"transformers:{folder}").engine)
    require_same_ids(tokenizer, auto)
    for finding in compare(tokenizer, auto):
        if finding.severity == "error":
            raise ExplorerError(f"{tokenizer.name} cannot be converted. {finding.message}")
    assert auto.vocabulary
    if (count := len(auto.vocabulary.spellings)) < (tokenizer.vocab_size or 0):
        notes.append(
            f"Some ids are unused, so len(tokenizer) is {count:,}. "
            f"A model needs {tokenizer.vocab_size:,} embeddings."
        )
    return Checked(saved, notes)


def zipped(tokenizer: Tokenizer, folder: str) -> tuple[bytes, list[str]]:
    """The verified files as a zip of one folder, and the notes on their use."""
    done, packed = checked(tokenizer), io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in done.files.items():
            archive.writestr(f"{folder}/{name}", text)
    return packed.getvalue(), done.notes
