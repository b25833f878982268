"""A damaged file loads, or gets a message that names it. It never meets a slip of our own."""

import base64
import json
import re
import zlib

import pytest

import explorer
from explorer.loading.bundle import Bundle, BundleFile
from explorer.loading.from_files import from_bundle
from tests.loading.test_files import RANKS
from tests.mock_hub import SPM

TOKEN = {"content": "<s>", "special": True, "lstrip": False, "rstrip": False}
TOKEN |= {"single_word": False, "normalized": False}
MODEL = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "▁": 3}, "merges": [["a", "b"]]}
JSON_SEEDS = {
    "tokenizer.json": {
        "added_tokens": [{"id": 4, **TOKEN}],
        "truncation": {"max_length": 9, "stride": 0, "strategy": "LongestFirst"},
        "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Whitespace"}]},
        "post_processor": {"type": "BertProcessing", "cls": ["<s>", 4], "sep": ["<s>", 4]},
        "model": {**MODEL, "unk_token": "a", "end_of_word_suffix": None, "dropout": None},
    },
    "unigram.json": {"model": {"type": "Unigram", "unk_id": 0, "vocab": [["?", 0], ["a", -1]]}},
    "tekken.json": {
        "config": {"pattern": ".", "default_vocab_size": 5, "default_num_special_tokens": 2},
        "vocab": [
            {"rank": rank, "token_bytes": base64.b64encode(data).decode()}
            for rank, data in enumerate([b"a", b"b", b" "])
        ],
        "special_tokens": [{"rank": 0, "token_str": "<s>"}],
    },
    "vocab.json": MODEL["vocab"],
    "bpe_vocab.json": {"<ws>": 0, "a": 1, "<m:ab>": 2, "<UNK>": 3, "a<ws>": 4},
    "tokenizer_config.json": {
        "bos_token": TOKEN,
        "eos_token": "b",
        "add_bos_token": True,
        "additional_special_tokens": ["<x>"],
        "added_tokens_decoder": {"400": TOKEN},
        "chat_template": [{"name": "default", "template": "a"}],
    },
    "special_tokens_map.json": {"pad_token": "a"},
    "added_tokens.json": {"<y>": 401},
    "config.json": {"vocab_size": 9, "text_config": {"eos_token_id": 1}},
    "generation_config.json": {"eos_token_id": [1]},
}
SEEDS = {
    **{name: json.dumps(content).encode() for name, content in JSON_SEEDS.items()},
    "r.toml": b'version = 1\nbase = "t"\nshift = 2\nbos = "<s>"\n[reserved]\n"<s>" = 0\n',
    "t": RANKS,
    "vocab.txt": b"[UNK]\na\n##b\n",
    "merges.txt": b"#version: 0.2\na b\n",
    "tokenizer.model": SPM,
}
COMPANIONS = [name for name in JSON_SEEDS if re.search("config|tokens", name)]
JUNK = [None, -1, 2**70, 1.5, True, "", "x", [], [None], {}, {"a": []}]
# Python's own words for a value of the wrong shape, which explain nothing.
SLIP = re.compile(r"not (subscriptable|iterable)|has no attribute|to unpack|: '\w+'\.|NoneType")


def reshaped(value):
    """The value with one part, anywhere in it, left out or put as junk."""
    yield from JUNK
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from ({**value, key: changed} for changed in reshaped(inner))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield value[:at] + value[at + 1 :]
            yield from ([*value[:at], changed, *value[at + 1 :]] for changed in reshaped(inner))


def damaged(name):
    data = SEEDS[name]
    for at in range(0, len(data), len(data) // 20 + 1):
        yield data[:at]
        yield data[:at] + zlib.crc32(data[:at]).to_bytes(4) + data[at + 2 :]
        yield data[:at] + data[at + 3 :]
    if name in JSON_SEEDS:
        yield from (json.dumps(content).encode() for content in reshaped(JSON_SEEDS[name]))


def outcome(main, name, data):
    contents = {**SEEDS, name: data}
    files = {n: BundleFile(len(d), lambda d=d: d) for n, d in contents.items()}
    try:
        tokenizer = explorer.Tokenizer(main, from_bundle(Bundle(files, main)))
    except explorer.ExplorerError as error:
        assert main in str(error) or name in str(error), data
        return str(error)
    try:
        assert tokenizer.tokenize("ab a<s>", bos_eos=True).source == b"ab a<s>"
    except explorer.ExplorerError as error:
        return str(error)
    return None


@pytest.mark.parametrize("name", SEEDS)
def test_a_damaged_file_loads_or_is_explained(name):
    mains = ["tokenizer.json", "tokenizer.model"] if name in COMPANIONS else [name]
    for main in ["vocab.json"] if name == "merges.txt" else mains:
        assert outcome(main, name, SEEDS[name]) is None or main == "tekken.json"
        for data in damaged(name):
            message = outcome(main, name, data) or ""
            assert "\n" not in message and not SLIP.search(message), data
