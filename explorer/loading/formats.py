"""The formats of tokenizer files: how each is recognised by its content, and what reads it."""

import io
import json
import re
from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

from explorer.core.errors import ExplorerError, one_line
from explorer.loading import file_names, gguf_file, pickles
from explorer.loading.bundle import Bundle

BOM = b"\xef\xbb\xbf"
RANK_LINE = re.compile(r"(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}\s+\d+")
MODELFILE = re.compile(r"\s*(?:#.*\n\s*)*(?:FROM|TEMPLATE|PARAMETER|SYSTEM) +\S")
GO_TEMPLATE = re.compile(
    r"\{\{-?\s*(?:(?:if|range|with|or|and)\s+)*(?:\$?\.[A-Z]|\$\w+\s*(?::=|,))"
)
# A JSON object, or a JSON list of merges. Other lists are data sets, which are not worth parsing.
JSON_START = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*(\{\s*"(pair|new_id)"|\[\s*"|\]\s*$))')


class Pickled(dict[str, Any]):
    """The parts of a pickle by name. Where it names none, they are `vocab` and `merges`."""


class BadFile(ExplorerError):
    """A fault in one file, which the message names."""


class Format(NamedTuple):
    # As a message calls it.
    label: str
    # What its reader and its test are given: bytes, text as str, parsed JSON, or `Pickled`.
    content: type | None = None
    # Whether a file, given by its content and its lower-case name, has this format.
    test: Callable[[Any, str], object] | None = None
    # The function that makes an engine of it, as module:name.
    reader: str = ""


def _has_ids(content: dict[str, Any], name: str) -> bool:
    return bool(content) and all(type(id_) is int for id_ in content.values())


def _is_symbols(content: dict[str, Any], name: str) -> bool:
    marks = (piece in ("<ws>", "<nl>") or piece.startswith("<b:") for piece in content)
    return _has_ids(content, name) and any(marks)


def _is_tokenizer_json(content: dict[str, Any], name: str) -> bool:
    return isinstance(content.get("model"), dict) and "vocab" in content["model"]


def _is_tekken(content: dict[str, Any], name: str) -> bool:
    return isinstance(content.get("config"), dict) and isinstance(content.get("vocab"), list)


def _is_book(content: dict[str, Any], name: str) -> bool:
    return "Ġ" in content.values() and all(key.isdigit() for key in content)


def _has(key: str) -> Callable[[Pickled, str], bool]:
    return lambda content, name: key in content


def _is_minbpe(text: str, name: str) -> bool:
    return text.startswith("minbpe v1")


def _is_spm(data: bytes, name: str) -> object:
    """Whether data starts as a SentencePiece model does: field 1, a length, and field 1 again."""
    return re.match(rb"\n.\n.{2,130}?\x15", data, re.S)


def _is_gguf(data: bytes, name: str) -> bool:
    return data.startswith(gguf_file.MAGIC) and b"\0" in data[:8]


def _is_recipe(text: str, name: str) -> object:
    return file_names.RECIPE_TEXT.match(text[: 2**20]) or name.endswith("recipe.toml")


def _is_ranks(text: str, name: str) -> bool:
    return all(map(RANK_LINE.fullmatch, _first_lines(text)[:3]))


def _is_merges(text: str, name: str) -> bool:
    # Where pieces hold spaces, only the name tells.
    is_named = "merges" in name and name.endswith(".txt")
    return text.startswith("#version") or _words_a_line(text) == {2} or is_named


def _is_vocab_txt(text: str, name: str) -> object:
    is_list = _words_a_line(text) == {1} and not text.startswith("#version")
    return is_list and (name.endswith("vocab.txt") or re.search(r"^(\[UNK\]|##\w)", text, re.M))


def _first_lines(text: str) -> list[str]:
    return [line.strip() for line in text[:100_000].split("\n") if line.strip()][:200]


def _words_a_line(text: str) -> set[int]:
    lines = _first_lines(text)
    return {line.count(" ") + 1 for line in lines[1:-1] or lines}


class FileFormat(Enum):
    """Every format, in order of preference where a folder has several. To add one, add its row."""

    RECIPE = Format("a recipe", str, _is_recipe)
    TOKENIZER_JSON = Format(
        "tokenizer.json", dict, _is_tokenizer_json, "readers:from_tokenizer_json"
    )
    UNREADABLE = Format("an unreadable file")
    TEKKEN = Format("tekken.json", dict, _is_tekken, "readers:from_tekken")
    SYMBOLS = Format("bpe_vocab.json", dict, _is_symbols, "readers:from_symbols")
    SENTENCEPIECE = Format("a SentencePiece model", bytes, _is_spm, "readers:from_spm")
    VOCAB_JSON = Format("vocab.json with merges.txt", dict, _has_ids, "readers:from_vocab_json")
    RANKS = Format("tiktoken ranks", str, _is_ranks, "readers:from_ranks")
    VOCAB_TXT = Format("vocab.txt", str, _is_vocab_txt, "readers:from_vocab_txt")
    MINBPE = Format("minbpe's .model", str, _is_minbpe, "from_scratch:from_minbpe")
    ENCODING = Format("tokenizer.pkl", Pickled, _has("pat_str"), "from_scratch:from_encoding")
    CHARACTERS = Format("meta.pkl", Pickled, _has("stoi"), "from_scratch:from_characters")
    VOCAB_PKL = Format("vocab.pkl", Pickled, _has("vocab"), "from_scratch:from_byte_vocabulary")
    BOOK = Format("vocab.json by id", dict, _is_book, "from_scratch:from_book")
    GGUF = Format("a GGUF file", bytes, _is_gguf)
    MERGES = Format("merges.txt", str, _is_merges)
    MERGES_JSON = Format("merges.json", list, lambda content, name: True)
    PICKLED_MERGES = Format("merges.pkl", Pickled, _has("merges"))
    # Some classes, such as ByT5's, have no vocabulary file, and others one of their own.
    CLASS = Format("a config that names a class")

    def __str__(self) -> str:
        return self.value.label


# These hold no vocabulary.
MERGES_ONLY = (FileFormat.MERGES, FileFormat.MERGES_JSON, FileFormat.PICKLED_MERGES)
ACCEPTED = f"Give {', '.join(str(f) for f in FileFormat if f.value.reader)}, a .gguf or a recipe."


class Found(NamedTuple):
    """A file that has been read and recognised."""

    format: FileFormat
    name: str
    # Parsed JSON, text or bytes. For an unreadable file, the error.
    content: Any
    # The files of the other tokenizers in or below its folder.
    others: tuple[str, ...] = ()


def text_of(name: str, data: bytes, keep_bom: bool = False) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8" if keep_bom else "utf-8-sig").read()
    except UnicodeDecodeError:
        raise BadFile(f"{name} is not UTF-8 text. Save it again as UTF-8.") from None


def json_of(name: str, data: bytes) -> Any:
    text = text_of(name, data)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = f"{name} is cut short or is not valid JSON: {one_line(error)}."
        raise BadFile(f"{cause} Save or download it again.") from None


def recognise(name: str, data: bytes) -> Found:
    if not data.removeprefix(BOM).strip():
        raise BadFile(f"{name} is empty. Save or download it again.")
    if data.startswith(b"version https://git-lfs"):
        raise BadFile(f"{name} is a Git LFS pointer, not the file. Run: git lfs pull.")
    if found := _first_match(name, _pickled(name, data) if pickles.START.match(data) else data):
        return found
    if pickles.START.match(data):
        raise BadFile(f"{name} is a pickle with no vocabulary in it. {ACCEPTED}")
    if b"\0" in data[:4096] and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise BadFile(f"{name} is a binary file, and not a SentencePiece model. {ACCEPTED}")
    text = text_of(name, data)
    found = _first_match(name, json_of(name, data) if JSON_START.match(text) else text)
    if found is None or found.format == FileFormat.MERGES:
        refuse_if_ollamas(name, text[:1000])
    if found is None:
        raise BadFile(f"{name} is not a tokenizer file. {ACCEPTED}")
    return found


def _pickled(name: str, data: bytes) -> Pickled:
    try:
        parts = pickles.unpickled(data)
    except ExplorerError as error:
        raise BadFile(f"{name} cannot be read as data. {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise BadFile(f"{name} is cut short or damaged. Save or download it again.") from None
    if isinstance(parts[0], list | tuple) and parts[0] and isinstance(parts[0][0], dict):
        parts = list(parts[0])
    named = Pickled()
    for part in parts[:3]:
        first = next(iter(part), None) if isinstance(part, dict | list) else None
        if isinstance(first, tuple | list):
            named["merges"] = part
        elif isinstance(part, dict):
            named |= {"vocab": part} if isinstance(part.get(first), bytes) else part
    return named


def _first_match(name: str, content: object) -> Found | None:
    for format_ in FileFormat:
        _, kind, test, _ = format_.value
        if test and type(content) is kind and test(content, name.lower()):
            return Found(format_, name, content)
    return None


def identify(bundle: Bundle, name: str) -> Found:
    """A file with its format. That is UNREADABLE for a file that is no tokenizer's."""
    try:
        return recognise(name, bundle.read(name))
    except ExplorerError as error:
        return Found(FileFormat.UNREADABLE, name, error)


def refuse_if_ollamas(name: str, text: str) -> None:
    """Raise an error that points to `server:`, if a text is Ollama's Modelfile or Go template."""
    is_modelfile = MODELFILE.match(text) and "messages[" not in text
    if "{%" not in text and (is_modelfile or GO_TEMPLATE.search(text)):
        raise ExplorerError(
            f"{name} is {'a Modelfile' if is_modelfile else 'a Go template'}, which only Ollama "
            "can run. Serve the model, and name the tokenizer server:http://127.0.0.1:11434#MODEL."
        )
