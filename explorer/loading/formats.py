"""Tells from a file's content what it is, and picks the tokenizer among several files."""

import io
import json
import re
from enum import StrEnum
from typing import Any, NamedTuple

from explorer.errors import ExplorerError, explained
from explorer.loading import file_names, gguf_file
from explorer.loading.bundle import Bundle


class FileFormat(StrEnum):
    """In order of preference, where a folder holds one tokenizer in several forms."""

    RECIPE = "a recipe"
    TOKENIZER_JSON = "tokenizer.json"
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
    content: Any


ACCEPTED = (
    "Give tokenizer.json, vocab.json with merges.txt, vocab.txt, a SentencePiece .model, "
    "a .gguf, tiktoken ranks, tekken.json, bpe_vocab.json or a recipe."
)
RANK_LINE = re.compile(r"(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}\s+\d+")


def text_of(name: str, data: bytes) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise ExplorerError(f"{name} is not UTF-8 text. Save it again as UTF-8.") from None


def json_of(name: str, data: bytes) -> Any:
    text = text_of(name, data)
    with explained(f"{name} is cut short or is not valid JSON", "Save or download it again."):
        return json.loads(text)


def recognise(name: str, data: bytes) -> Found:
    if not data.removeprefix(b"\xef\xbb\xbf").strip():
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
    if re.search(r"^base\s*=\s*[\"']", text, re.M) or name.endswith("recipe.toml"):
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


def survey(bundle: Bundle, files: list[str]) -> tuple[list[Found], dict[str, ExplorerError]]:
    found, problems = [], {}
    for name in files:
        try:
            found.append(recognise(name, bundle.read(name)))
        except ExplorerError as error:
            problems[name] = error
    return found, problems


def choose(bundle: Bundle) -> Found:
    """The file that defines the bundle's tokenizer."""
    if bundle.main is not None:
        if file_names.is_companion(bundle.main):
            raise ExplorerError(
                f"{bundle.main} holds no vocabulary. Give the folder that it is in."
            )
        if bundle.main.lower().endswith(".toml"):
            return Found(
                FileFormat.RECIPE, bundle.main, text_of(bundle.main, bundle.read(bundle.main))
            )
        return recognise(bundle.main, bundle.read(bundle.main))
    files = [name for name in bundle.files if not file_names.is_companion(name)]
    problems: dict[str, ExplorerError] = {}
    for depth in sorted({name.count("/") for name in files}):
        level = [name for name in files if name.count("/") == depth]
        found, failed = survey(bundle, [name for name in level if not file_names.is_gguf(name)])
        if not any(
            file_names.VOCABULARY_NAME.fullmatch(file_names.base_name(file.name)) for file in found
        ):
            ggufs = [
                name
                for name in level
                if file_names.is_gguf(name) and file_names.has_vocabulary(name)
            ]
            more, also_failed = survey(bundle, ggufs[:2])
            found, failed = found + more, failed | also_failed
        problems |= failed
        telling = [
            name
            for name in failed
            if file_names.VOCABULARY_NAME.fullmatch(file_names.base_name(name))
        ]
        best = min((file.format for file in found), key=list(FileFormat).index, default=None)
        if telling and best not in (FileFormat.RECIPE, FileFormat.TOKENIZER_JSON):
            raise failed[telling[0]]
        rivals = [file for file in found if file.format == best]
        rivals = [
            f for f in rivals if file_names.VOCABULARY_NAME.fullmatch(file_names.base_name(f.name))
        ] or rivals
        # Mistral's folders hold one model twice, as tokenizer.model and tokenizer.model.v3.
        rivals = [f for f in rivals if file_names.MISTRAL_MODEL.fullmatch(f.name)] or rivals
        if len(rivals) > 1:
            raise ExplorerError(
                f"There is more than one tokenizer here: {rivals[0].name} and {rivals[1].name}. "
                "Give one at a time."
            )
        if rivals and (best != FileFormat.MERGES or len(files) == 1):
            return rivals[0]
    configs = [
        name for name in bundle.files if file_names.base_name(name) == "tokenizer_config.json"
    ]
    if len(configs) == 1 and b'"tokenizer_class"' in bundle.read(configs[0]):
        return Found(FileFormat.CLASS, configs[0], None)
    if len(problems) == 1:
        raise next(iter(problems.values()))
    raise ExplorerError(f"There is no tokenizer among these files. {ACCEPTED}")
