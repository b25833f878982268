"""Each library, called directly. These are the truth that the product is held to."""

import importlib.util
import json
import random
import re
import sysconfig
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import sentencepiece
import tiktoken
import tokenizers
from huggingface_hub import hf_hub_download

DATA = Path(__file__).parent / "data"
DEFAULTS = ["o200k_base", "gpt2", "mistral-v3", "smollm2"]
STDLIB = Path(sysconfig.get_path("stdlib"))
REPOS = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "bert": "google-bert/bert-base-uncased",
    "t5": "google-t5/t5-small",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
    "FacebookAI/roberta-base": "FacebookAI/roberta-base",
}
FRAGMENTS = [
    *("def", " return", "self.", "import", "the", " Quick", "x", "_", "don't", "HTTPServer"),
    *(" ", " ", "  ", "    ", "\t", "\n", "\n", "\n\n", "\r\n", "\r", "\0", "\x04", "\x1c", "\x85"),
    *("1234567", "3.14", "(", "){", "};", "==", "---", "<b>", "&amp;", '"', "\\", "▁", "##"),
    *("é", "e\u0301", "ß", "İ", "½", "ﬁ", "ž", "猫", "が寝る", "한글", "مرحبا", "हिन्दी", "𝔘", "🦊"),
    *(
        "👩\u200d👧",
        "\ufeff",
        "\u200b",
        "\u202e",
        "\xa0",
        "\u3000",
        "\u2028",
        "\ufffd",
        "\U00040000",
    ),
    *(
        "<|endoftext|>",
        "<|im_start|>",
        "<s>",
        "</s>",
        "<mask>",
        "[CLS]",
        "[UNK]",
        "<unk>",
        "[INST]",
    ),
]


def package_file(name: str) -> Path:
    package, _, file = name.partition("/")
    found = importlib.util.find_spec(package)
    assert found and found.origin
    return Path(found.origin).parent / file


def mistral_model() -> Path:
    return package_file("mistral_common/data/mistral_instruct_tokenizer_240323.model.v3")


def hub_tokenizer(name: str) -> tokenizers.Tokenizer:
    return tokenizers.Tokenizer.from_file(hf_hub_download(REPOS.get(name, name), "tokenizer.json"))


@cache
def library(name: str) -> Any:
    if name == "mistral-v3":
        return sentencepiece.SentencePieceProcessor(model_file=str(mistral_model()))
    return hub_tokenizer(name) if name in REPOS else tiktoken.get_encoding(name)


def encoder_of(found: Any) -> Callable[[str], list[int]]:
    if isinstance(found, tiktoken.Encoding):
        return lambda text: found.encode(text, allowed_special="all")
    if isinstance(found, tokenizers.Tokenizer):
        return lambda text: found.encode(text, add_special_tokens=False).ids
    return lambda text: found.encode(text)


def ids(name: str, text: str) -> list[int]:
    return encoder_of(library(name))(text)


def symbol_ids(folder: Path, text: str) -> list[int]:
    """Symbol BPE, rule by rule, as slowly and plainly as it can be written."""
    vocabulary = json.loads((folder / "bpe_vocab.json").read_text("utf-8"))
    config = json.loads((folder / "tokenizer_config.json").read_text("utf-8"))
    macros = [piece[3:-1] for piece in vocabulary if re.fullmatch("<m:[^>]+>", piece)]
    symbols: list[str] = []
    while text:
        part = max((macro for macro in macros if text.startswith(macro)), key=len, default="")
        word = re.match(r"\w+", text) if config["granularity"] == "word" else None
        if part:
            symbols.append(f"<m:{part}>")
        elif (part := word[0] if word else text[0]) in " \n":
            symbols.append("<ws>" if part == " " else "<nl>")
        else:
            for unit in [part] if part in vocabulary else part:
                known = unit in vocabulary and config["granularity"] != "byte"
                symbols += [unit] if known else [f"<b:{byte:02X}>" for byte in unit.encode()]
        text = text[len(part) :]
    while True:
        swept, rest = [], list(symbols)
        while rest:
            width = 2 if len(rest) > 1 and rest[0] + rest[1] in vocabulary else 1
            swept.append("".join(rest[:width]))
            del rest[:width]
        if swept == symbols:
            return [vocabulary.get(symbol, config["unk_id"]) for symbol in symbols]
        symbols = swept


def random_texts(count: int, seed: int = 0) -> list[str]:
    chance = random.Random(seed)

    def fragment() -> str:
        if chance.random() < 0.92:
            return chance.choice(FRAGMENTS)
        return chr(chance.choice([chance.randrange(0xD800), chance.randrange(0xE000, 0x20000)]))

    return ["", *("".join(fragment() for _ in range(chance.randint(1, 25))) for _ in range(count))]


@cache
def _all_code() -> str:
    return "".join(path.read_text("utf-8") for path in sorted(STDLIB.glob("[a-z]*.py")))


def real_code(size: int) -> str:
    """This many bytes of Python's own library."""
    return (_all_code().encode() * 2)[:size].decode(errors="ignore")
