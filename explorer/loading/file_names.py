"""Which files of a model are its tokenizer's, by name. `formats` then goes by their content.

The Hub download and the browser filter by these names, so the patterns are valid JavaScript too.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from explorer.runtime import policy

# Paths that are never read: hidden files, the blobs of the Hub's cache, GGUF files that have no
# vocabulary, and weights.
IGNORED = re.compile(
    r"(^|/)(\.[^./]|__MACOSX(/|$)|blobs/[0-9a-f]{40,64}$)"
    r"|(mmproj[^/]*|-(?!00001)\d{5}-of-\d{5})\.gguf$"
    r"|\.(safetensors|bin|pth?|ckpt|onnx(_data)?|h5|msgpack|ot|tflite|np[yz]|distcp|mlmodel)$",
    re.I,
)
TEMPLATE_FOLDER = "additional_chat_templates"
# Configs and chat templates, which are saved beside a vocabulary.
CONFIG = re.compile(
    r"((tokenizer_|generation_|adapter_|sentence_bert_)?config|special_tokens_map|added_tokens"
    r"|chat_template)\.json|.*\.jinja",
    re.I,
)
# What may stand around the telling word of a name, as in `my_vocab (1).json`.
_ANY = r"[\w.() -]{0,80}"
_PICKLE = r"\.(pkl|pickle)"
# A second file of one vocabulary.
PART = re.compile(
    rf"{_ANY}(merges{_ANY}\.txt|\.(bpe|codes))|dict\.txt"
    rf"|(?![^/]*vocab[^/]*$){_ANY}merges{_ANY}(\.json|{_PICKLE})",
    re.I | re.A,
)
# minbpe and SentencePiece write a .vocab beside their .model, only for people to read.
COMPANION = re.compile(rf"{CONFIG.pattern}|{PART.pattern}|{_ANY}\.vocab", re.I | re.A)
# What libraries call their own files. Several in one folder are forms of one tokenizer.
STANDARD = re.compile(
    r"(tokenizer|tekken|(bpe_)?vocab)\.json|vocab\.txt|tokenizer\.model(\.v\w+)?"
    r"|(spiece|spm|sentencepiece(\.bpe)?|tiktoken)\.model",
    re.I,
)
# Damage to a file with such a name is reported, and not passed over for another file.
CERTAIN = re.compile(rf"{STANDARD.pattern}|.*\.(model|tiktoken|gguf)", re.I)
# Every name that suggests a vocabulary.
VOCABULARY = re.compile(
    r"(?!.*config\.json)(encoder\.json|meta\.pkl"
    rf"|{_ANY}(tokenizer|tekken|vocab){_ANY}(\.json|{_PICKLE})"
    rf"|{_ANY}(vocab{_ANY}\.txt|\.(model(\.v\w{{1,9}})?|tiktoken|spm)))|.*\.gguf",
    re.I | re.A,
)
# How a vocabulary under any other name starts: a tokenizer.json, a tekken.json or a rank file.
VOCABULARY_START = re.compile(
    r'"(added_tokens|pre_tokenizer|num_vocab_tokens)"\s*:|"vocab"\s*:\s*[\[{]|^\s*\S\S==\s+0\s'
)
# A training config may have a `base` too. A recipe has it above any table, and a key of its own.
_ABOVE_TABLES = r"(?:(?!\[[\w.-]+\]\s*\n).*\n)*[ \t]*"
RECIPE_TEXT = re.compile(
    rf"(?={_ABOVE_TABLES}base\s*=\s*[\"'](.*?)[\"']){_ABOVE_TABLES}"
    r"(version\s*=\s*\d+(?![\d.])|\[?(specials|added|reserved|pattern|digits|indentation)\s*[=\]])"
)
# mistral-common reads the version of a SentencePiece model from its file's name.
MISTRAL_MODEL = re.compile(r".*\.model\.(v\d+(m\d+)?)")


def base_name(name: str) -> str:
    return PurePosixPath(name).name


def is_config(name: str) -> bool:
    """Whether a file is a config or a chat template, and so holds no vocabulary."""
    return bool(CONFIG.fullmatch(base_name(name)))


def is_standard(name: str) -> bool:
    return bool(STANDARD.fullmatch(base_name(name)))


def is_vocabulary(name: str) -> bool:
    return bool(VOCABULARY.fullmatch(base_name(name)))


def is_certain(name: str) -> bool:
    return bool(CERTAIN.fullmatch(base_name(name)))


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def is_template(name: str) -> bool:
    """Whether a path, relative to the tokenizer's folder, is a named chat template."""
    return bool(re.fullmatch(rf"{TEMPLATE_FOLDER}/\w[\w.-]{{0,80}}\.jinja", name, re.A))


def is_wanted(name: str, size: int = 0) -> bool:
    """Whether a file in a checkpoint may be a tokenizer's. The others are never read."""
    name = name.replace("\\", "/")
    # Under another name, a large pickle holds a trainer's state or data, and is slow to rule out.
    is_stray = name.endswith(".pkl") and not (is_vocabulary(name) or "merges" in name)
    is_small = size <= (4 * policy.MB if is_stray else policy.current().tokenizer_file_bytes)
    return not IGNORED.search(name) and (is_small or is_certain(name))


def vocabulary_files(names: Iterable[str]) -> list[str]:
    """Of the names in one folder, those of a vocabulary's files, standard names first."""
    parts = (name for name in names if VOCABULARY.fullmatch(name) or PART.fullmatch(name))
    found = [name for name in parts if not is_gguf(name)]
    return sorted(found, key=lambda name: not (is_standard(name) or PART.fullmatch(name)))
