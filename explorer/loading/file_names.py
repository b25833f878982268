"""What a file's name says about it. Only the content tells a tokenizer's format for certain."""

import re
from pathlib import PurePosixPath

from explorer import policy

# A checkpoint folder holds these beside its tokenizer.
WEIGHTS = {".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".onnx", ".onnx_data", ".h5"}
WEIGHTS |= {".msgpack", ".ot", ".tflite", ".npz", ".npy", ".pkl", ".distcp", ".mlmodel"}
TEMPLATE_FOLDER = "additional_chat_templates"
COMPANIONS = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "generation_config.json",
    "config.json",
)
# What libraries call their own files. Several in one folder are forms of one tokenizer.
STANDARD = re.compile(
    r"(tokenizer|tekken|(bpe_)?vocab)\.json|vocab\.txt|tokenizer\.model(\.v\w+)?"
    r"|(spiece|spm|sentencepiece(\.bpe)?|tiktoken)\.model",
    re.I,
)
# Damage to a file with such a name is reported, and not passed over for another file.
VOCABULARY_NAME = re.compile(rf"{STANDARD.pattern}|.*\.(model|tiktoken|gguf)", re.I)
# Every file that may hold a part of a vocabulary.
VOCABULARY = re.compile(
    r"(tokenizer|tekken)\.json|dict\.txt|[\w.-]{0,80}"
    r"(vocab\.(json|txt)|merges\.txt|\.(model(\.v\w{1,9})?|tiktoken|spm|bpe|codes))",
    re.I | re.A,
)
# mistral-common reads the version of a SentencePiece model from its file's name.
MISTRAL_MODEL = re.compile(r".*\.model\.(v\d+(m\d+)?)")


def base_name(name: str) -> str:
    return PurePosixPath(name).name


def is_companion(name: str) -> bool:
    return base_name(name).lower() in COMPANIONS or name.endswith(".jinja")


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def has_vocabulary(gguf_name: str) -> bool:
    """Not so the later shards of a model, nor the part that reads images."""
    return not re.search(r"mmproj|-(?!00001)\d{5}-of-\d{5}\.gguf$", base_name(gguf_name).lower())


def is_template(name: str) -> bool:
    """For a name that starts at the tokenizer's own folder."""
    return bool(re.fullmatch(rf"{TEMPLATE_FOLDER}/\w[\w.-]{{0,80}}\.jinja", name, re.A))


def is_wanted(name: str, size: int = 0) -> bool:
    """Whether a file in a checkpoint may be a tokenizer's. The others are never read."""
    path = PurePosixPath(name.replace("\\", "/"))
    hidden = any(part == "__MACOSX" or re.match(r"\.[^.]", part) for part in path.parts)
    if hidden or path.suffix.lower() in WEIGHTS:
        return False
    return size <= policy.current().tokenizer_file_bytes or bool(
        VOCABULARY_NAME.fullmatch(path.name)
    )
