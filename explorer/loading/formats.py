"""Recognises the format of a tokenizer's file from its content."""

import io
import json
import re
from enum import StrEnum
from typing import Any, NamedTuple

from explorer.core.errors import ExplorerError, explained
from explorer.loading import file_names, gguf_file, ollama_files
from explorer.loading.bundle import Bundle


class FileFormat(StrEnum):
    """The formats of tokenizer files, in order of preference where a folder has several."""

    RECIPE = "a recipe"
    TOKENIZER_JSON = "tokenizer.json"
    UNREADABLE = "an unreadable file"
    TEKKEN = "tekken.json"
    SYMBOLS = "bpe_vocab.json"
    SENTENCEPIECE = "a SentencePiece model"
    VOCAB_JSON = "vocab.json"
    RANKS = "tiktoken ranks"
    VOCAB_TXT = "vocab.txt"
    GGUF = "a GGUF file"
    MERGES = "merges.txt"
    # Some classes, such as ByT5's, have no vocabulary file, and others one of their own.
    CLASS = "a config that names a class"


class Found(NamedTuple):
    format: FileFormat
    name: str
    # Parsed JSON, text or bytes. For an unreadable file, the error.
    content: Any
    # The files of the other tokenizers in or below its folder.
    others: tuple[str, ...] = ()


ACCEPTED = (
    "Give tokenizer.json, vocab.json with merges.txt, vocab.txt, a SentencePiece .model, "
    "a .gguf, tiktoken ranks, tekken.json, bpe_vocab.json or a recipe."
)
BOM = b"\xef\xbb\xbf"
RANK_LINE = re.compile(r"(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}\s+\d+")


def text_of(name: str, data: bytes, keep_bom: bool = False) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8" if keep_bom else "utf-8-sig").read()
    except UnicodeDecodeError:
        raise ExplorerError(f"{name} is not UTF-8 text. Save it again as UTF-8.") from None


def json_of(name: str, data: bytes) -> Any:
    text = text_of(name, data)
    with explained(f"{name} is cut short or is not valid JSON", "Save or download it again."):
        return json.loads(text)


def recognise(name: str, data: bytes) -> Found:
    if not data.removeprefix(BOM).strip():
        raise ExplorerError(f"{name} is empty. Save or download it again.")
    if data.startswith(b"version https://git-lfs"):
        raise ExplorerError(f"{name} is a Git LFS pointer, not the file. Run: git lfs pull.")
    if data.startswith(gguf_file.MAGIC) and b"\0" in data[:8]:
        return Found(FileFormat.GGUF, name, data)
    # A model begins with its first piece: field 1, a length, and field 1 again.
    if re.match(rb"\n.\n.{2,130}?\x15", data, re.S):
        return Found(FileFormat.SENTENCEPIECE, name, data)
    if b"\0" in data[:4096] and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise ExplorerError(f"{name} is a binary file, and not a SentencePiece model. {ACCEPTED}")
    text = text_of(name, data)
    if re.match(r'\s*\{\s*("|\}|$)', text):
        content = json_of(name, data)
        format_ = _json_format(content)
    else:
        content, format_ = text, _text_format(name.lower(), text)
    if format_ in (None, FileFormat.MERGES):
        ollama_files.refuse_if_ollamas(name, text[:1000])
    if format_ is None:
        raise ExplorerError(f"{name} is not a tokenizer file. {ACCEPTED}")
    return Found(format_, name, content)


def _json_format(content: dict[str, Any]) -> FileFormat | None:
    if isinstance(content.get("model"), dict) and "vocab" in content["model"]:
        return FileFormat.TOKENIZER_JSON
    if isinstance(content.get("config"), dict) and isinstance(content.get("vocab"), list):
        return FileFormat.TEKKEN
    if content and all(type(id_) is int for id_ in content.values()):
        symbols = any(piece in ("<ws>", "<nl>") or piece.startswith("<b:") for piece in content)
        return FileFormat.SYMBOLS if symbols else FileFormat.VOCAB_JSON
    return None


def _text_format(name: str, text: str) -> FileFormat | None:
    if file_names.RECIPE_TEXT.match(text[: 2**20]) or name.endswith("recipe.toml"):
        return FileFormat.RECIPE
    lines = [line.strip() for line in text[:100_000].split("\n") if line.strip()][:200]
    if all(map(RANK_LINE.fullmatch, lines[:3])):
        return FileFormat.RANKS
    widths = {line.count(" ") + 1 for line in lines[1:-1] or lines}
    if widths == {2} or text.startswith("#version"):
        return FileFormat.MERGES
    if widths == {1} and (name.endswith("vocab.txt") or re.search(r"^(\[UNK\]|##\w)", text, re.M)):
        return FileFormat.VOCAB_TXT
    return None


def identify(bundle: Bundle, name: str) -> Found:
    """As `recognise`, but a file that is no tokenizer's is UNREADABLE and raises no error."""
    try:
        return recognise(name, bundle.read(name))
    except ExplorerError as error:
        return Found(FileFormat.UNREADABLE, name, error)
