"""Writes a tokenizer for transformers, after checking that `AutoTokenizer` gives the same ids."""

import copy
import io
import os
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from explorer.core.errors import ExplorerError
from explorer.core.wording import listed
from explorer.engines.tokenizer import Tokenizer
from explorer.loading import file_names
from explorer.loading.auto_tokenizer import read_with_transformers
from explorer.loading.bundle import ORIGINS, Bundle
from explorer.loading.formats import text_of
from explorer.runtime import progress, writing
from explorer.runtime.collector import no_collections
from explorer.tools.compare import compare
from explorer.tools.design.conversion import Converted, convert, in_memory, require_same_ids

WRITTEN = ("tokenizer.json", "tokenizer_config.json")
# Left over from another tokenizer, these would change what transformers makes of ours.
READ_TOO: tuple[str, ...] = ("added_tokens.json", "special_tokens_map.json", "chat_template.jinja")
READ_TOO += (file_names.TEMPLATE_FOLDER, "tekken.json")
OF_THE_MODEL = ("generation_config.json", "chat_template.json", "sentence_bert_config.json")
EXPORT_FILE = "new_tokens.json"
EXTENSION_NOTES = [
    f"{EXPORT_FILE} has the old ids that spelled each new token.",
    "llama.cpp's converter may not know an extended tokenizer: it recognises one by a hash of the "
    "ids of a test text. If it refuses, add that hash to its list, with the base's pre-tokenizer.",
]


class Checked(NamedTuple):
    files: dict[str, str]
    notes: list[str]


def save(tokenizer: Tokenizer, folder: writing.Place, force: bool = False) -> list[str]:
    require_room(folder, force)
    done = checked(tokenizer, folder)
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
            "to this one. Choose another folder, or move that away."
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


@no_collections()
def checked(tokenizer: Tokenizer, folder: writing.Place | None = None) -> Checked:
    """The files to save, once `AutoTokenizer` has been seen to give the same ids with them.

    They are tried beside the files that stay in `folder`, whose config.json may overrule them.
    """
    converted = convert(tokenizer)
    saved, notes = converted.files(), list(converted.notes)
    ours = in_memory(saved)
    there = Bundle.at(Path(folder)).files if folder and Path(folder).is_dir() else {}
    staying = {name: file for name, file in there.items() if name == "config.json"}
    progress.report(f"Checking {tokenizer.name} with transformers")
    try:
        auto = _verified(tokenizer, converted, Bundle(staying | ours))
    except ExplorerError as error:
        if not staying:
            raise
        _verified(tokenizer, converted, Bundle(ours))
        raise ExplorerError(
            f"Nothing was written: with the config.json in {folder}, transformers builds another "
            f"tokenizer than these files describe. Save into a folder of its own, and load it from "
            f"there. ({error})"
        ) from None
    if "chat_template.json" in there:
        notes.append("chat_template.json stays, and AutoProcessor takes its template first.")
    origin = ORIGINS.get(tokenizer.engine)
    beside = origin.beside(str(origin.main)) if origin else {}
    if left := [name for name in OF_THE_MODEL if name in beside and name not in there]:
        notes.append(f"Left out, as the model's own: {listed(left)}. Copy what you need.")
    if origin and (export := beside.get(EXPORT_FILE)):
        saved[EXPORT_FILE] = text_of(export, origin.read(export))
        notes += EXTENSION_NOTES
    assert auto.vocabulary
    if (count := len(auto.vocabulary.spellings)) < (tokenizer.vocab_size or 0):
        notes.append(
            f"Some ids are unused, so len(tokenizer) is {count:,}. "
            f"A model needs {tokenizer.vocab_size:,} embeddings."
        )
    return Checked(saved, notes)


def _verified(tokenizer: Tokenizer, converted: Converted, files: Bundle) -> Tokenizer:
    """The tokenizer that `AutoTokenizer` loads from the files. Raises if its ids differ."""
    try:
        auto = Tokenizer("the saved one", read_with_transformers(files, as_saved=True))
    except ExplorerError as error:
        raise ExplorerError(
            f"{tokenizer.name} cannot be saved. Correct its own tokenizer_config.json, whose "
            f"settings are kept: {error}"
        ) from None
    require_same_ids(tokenizer, auto)
    # Stop ids are the model's, and only transformers follows the setting that cleans up spaces.
    cleans_up_spaces = (
        converted.config["clean_up_tokenization_spaces"] and not tokenizer.facts.by_transformers
    )
    ignored = (
        ["stop-ids-differ", "decodes-differently"] if cleans_up_spaces else ["stop-ids-differ"]
    )
    # The saved class takes the file as it is, so the original's chats must get the file's ids too.
    # Chat formats are cached by engine, so copy that.
    engine = copy.copy(tokenizer.engine)
    if tokenizer.engine in ORIGINS:  # A maker's library reads the files.
        ORIGINS[engine] = ORIGINS[tokenizer.engine]
    engine.facts = replace(tokenizer.facts, transformers_class=None)
    if converted.config.get("split_special_tokens"):  # That holds for chats too, as a note says.
        engine.facts = replace(engine.facts, chat_specials="text")
    report = compare(Tokenizer(tokenizer.name, engine), auto)
    faults = [f.message for f in report if f.severity == "error" and f.code not in ignored]
    # A template that fails is kept as it is, and fails in both.
    faults += [why for code, why in report.broken.items() if code != "template-differs"]
    if faults:
        raise ExplorerError(f"{tokenizer.name} cannot be converted. {faults[0]}")
    return auto


def zipped(tokenizer: Tokenizer, folder: str) -> tuple[bytes, list[str]]:
    """The verified files as a zip of one folder, and the notes on their use."""
    done, buffer = checked(tokenizer), io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in done.files.items():
            archive.writestr(f"{folder}/{name}", text)
    return buffer.getvalue(), done.notes
