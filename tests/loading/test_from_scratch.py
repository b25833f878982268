"""The files that courses and small projects save, against slow and obvious references."""

import json
import os
import pickle
import re
import shutil
from collections import Counter, OrderedDict
from functools import cache
from itertools import pairwise

import pytest
import regex
import tiktoken

import explorer
from explorer.loading import catalogue, pickles
from tests import references
from tests.engines.test_contract import assert_tiles
from tests.loading.test_files import written

CORPUS = references.real_code(3000) + " café été 你好 你好 \n\n\n\n"
TEXTS = [*references.random_texts(25), CORPUS[:600], CORPUS[-300:]]
GPT2, CL100K, WHOLE = catalogue.pattern_for("gpt2"), catalogue.pattern_for("cl100k"), r"(?s).+"
END = "<|endoftext|>"
BYTES = [bytes([byte]) for byte in range(256)]


def words(text, pattern, as_bytes=True):
    found = regex.findall(pattern, text)
    return [[BYTES[n] for n in word.encode()] if as_bytes else list(word) for word in found]


def merged(word, pairs):
    """One pass from left to right, joining any of these pairs."""
    result, rest = [], word[::-1]
    while rest:
        token = rest.pop()
        result.append(token + rest.pop() if rest and (token, rest[-1]) in pairs else token)
    return result


@cache
def trained(pattern, as_bytes=True):
    found, merges = words(CORPUS, pattern, as_bytes), []
    for _ in range(60):
        merges.append(Counter(p for word in found for p in pairwise(word)).most_common(1)[0][0])
        found = [merged(word, merges[-1:]) for word in found]
    return merges


def in_order(text, pattern, merges, ids):
    found = words(text, pattern, isinstance(merges[0][0], bytes))
    for pair in merges:
        found = [merged(word, [pair]) for word in found]
    return [ids[token] for word in found for token in word]


def numbered(first, merges):
    return {token: id_ for id_, token in enumerate([*first, *(a + b for a, b in merges)])}


def minbpe(pattern, merges):
    ids = numbered(BYTES, merges)
    lines = ["minbpe v1", pattern, "1", f"{END} 400", *(f"{ids[a]} {ids[b]}" for a, b in merges)]
    return "\n".join(lines) + "\n"


def cs336():
    merges = trained(GPT2)
    return {id_: token for token, id_ in numbered([END.encode(), *BYTES], merges).items()}, merges


def nanochat():
    ranks = numbered(BYTES, trained(CL100K))
    specials = {"<|bos|>": len(ranks)}
    return tiktoken.Encoding("x", pat_str=CL100K, mergeable_ranks=ranks, special_tokens=specials)


def book():
    merges = [tuple(half.replace(" ", "Ġ") for half in p) for p in trained(r" ?\S+", False)]
    ids = numbered([*map(chr, range(256)), "你", "好", "Ġ", END], merges)
    listed = [{"new_id": ids[a + b], "pair": [ids[a], ids[b]]} for a, b in merges]
    pieces = {id_: piece for piece, id_ in ids.items()}
    return {"vocab.json": json.dumps(pieces), "bpe_merges.txt": json.dumps(listed)}, ids, merges


def assert_gives(source, encode, texts=TEXTS):
    tokenizer = explorer.load(source)
    for text in texts:
        text = text.replace(END, "")
        tokens = tokenizer.tokenize(text)
        assert tokens.ids.tolist() == encode(text), text
        assert_tiles(tokens, text)
        assert not explorer.explain(tokenizer, text).unknowable
    return tokenizer


@pytest.mark.parametrize("pattern", [CL100K, ""])
def test_minbpe(pattern, tmp_path):
    merges = trained(pattern or WHOLE)
    saved = "\ufeff" + minbpe(pattern, merges).replace("\n", " \r\n")
    written(tmp_path, {"toy.model": saved, "toy.vocab": "[a] 97\n[b] 98"})
    ids = numbered(BYTES, merges)
    tokenizer = assert_gives(tmp_path, lambda text: in_order(text, pattern or WHOLE, merges, ids))
    assert tokenizer.encode(f"a{END}") == [97, 400]


def test_only_the_listed_merges_apply(tmp_path):
    """tiktoken would join `ab` and `c`, as `abc` is a token."""
    written(tmp_path, {"a.model": minbpe("", [(b"a", b"b"), (b"b", b"c"), (b"a", b"bc")])})
    assert explorer.load(tmp_path).encode(f"abc{END}") == [256, 99, 400]


@pytest.mark.parametrize("protocol", [2, 3, 5])
def test_nanochat(protocol, tmp_path):
    encoding = nanochat()
    written(tmp_path, {"tokenizer.pkl": pickle.dumps(encoding, protocol), "token_bytes.pt": "x"})
    tokenizer = assert_gives(tmp_path, encoding.encode_ordinary, [*TEXTS, "<|bos|>"])
    assert tokenizer.encode("a", bos_eos=True) == [encoding.n_vocab - 1, 97]


def test_nanogpt(tmp_path):
    itos = dict(enumerate(sorted(set(CORPUS))))
    stoi = {character: id_ for id_, character in itos.items()}
    written(tmp_path, {"meta.pkl": pickle.dumps({"vocab_size": 9, "itos": itos, "stoi": stoi})})
    tokenizer = assert_gives(tmp_path, lambda text: [stoi[c] for c in text], TEXTS[-2:])
    assert tokenizer.decode(tokenizer.encode(CORPUS)) == CORPUS
    assert tokenizer.tokenize("a🦊").gaps == [(1, 5)]


@pytest.mark.parametrize(
    "files",
    [
        lambda v, m: {"owt_vocab.pkl": [v], "owt_merges.pkl": [m], "a_merges.pkl": [m[:9]]},
        lambda v, m: {"bpe.pkl": [(v, m)]},
        lambda v, m: {"bpe.data": [v, m]},
        lambda v, m: {"bpe.pkl": [{"vocab": OrderedDict(v), "merges": dict.fromkeys(m, 0)}]},
    ],
)
def test_cs336(files, tmp_path):
    vocabulary, merges = cs336()
    for name, objects in files(vocabulary, merges).items():
        written(tmp_path / "out", {name: b"".join(map(pickle.dumps, objects))})
    ids = {token: id_ for id_, token in vocabulary.items()}
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "out")
    tokenizer = assert_gives(packed, lambda text: in_order(text, GPT2, merges, ids), TEXTS[-8:])
    assert (tokenizer.facts.specials, tokenizer.facts.assumed) == ({END: 0}, {"pattern": "gpt2"})


def test_the_books_bpe_sweeps_each_word(tmp_path):
    files, ids, merges = book()

    def encode(text):
        tokens, spaces = [], 0
        for part in re.findall(r"[ \r\n]|\S+", text):
            if part == " ":
                spaces += 1
                continue
            lead = "Ġ" if spaces and part.strip() else ""
            word = [lead + part] if lead + part in ids else list(lead + part)
            while word != (word := merged(word, merges)):
                pass
            tokens, spaces = [*tokens, *"Ġ" * (spaces - len(lead)), *word], 0
        return [ids[token] for token in [*tokens, *"Ġ" * spaces]]

    texts = ["".join(filter(ids.__contains__, text)) for text in [*TEXTS, "a \t\xa0self Ġé\t  "]]
    tokenizer = assert_gives(written(tmp_path, files), encode, texts)
    assert tokenizer.tokenize(f"é\tb{END}").gaps == [(2, 3)]
    with pytest.raises(explorer.ExplorerError, match="lacks “🦊”"):
        tokenizer.encode("🦊")


@pytest.mark.parametrize("pattern", [GPT2, r"\S+|\s", WHOLE])
@pytest.mark.parametrize("form", ["txt", "json", "latin-1"])
def test_a_vocabulary_of_raw_text_keeps_its_spaces(pattern, form, tmp_path):
    merges = trained(pattern, form == "latin-1")
    ids = numbered(BYTES if form == "latin-1" else sorted(set(CORPUS)), merges)
    as_json = json.JSONEncoder(default=lambda data: data.decode("latin-1")).encode
    files = {"vocab (1).json": as_json(dict(json.loads(as_json(list(ids.items())))))}
    if form == "txt":
        files["merges (1).txt"] = "".join(f"{a} {b}\n" for a, b in merges)
    else:
        files["merges (1).json"] = as_json(merges)
    folder = written(tmp_path, files)
    tokenizer = assert_gives(folder, lambda text: in_order(text, pattern, merges, ids), TEXTS[-2:])
    assert tokenizer.decode(tokenizer.encode(CORPUS)) == CORPUS


class Runs:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def nested(depth):
    """A dictionary whose key is a tuple of two of a tuple of two of..."""
    return b"\x80\x04})" + b"q\x00h\x00\x86" * depth + b"K\x01s."


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (lambda: {"tokenizer.pkl": pickle.dumps(Runs())}, r"needs \w+.mkdir, and .* never run"),
        (lambda: {"a.pkl": pickle.dumps({"stoi": Runs()}, 2)}, "never run"),
        (lambda: {"a.pkl": pickle.dumps(Runs(), 0)}, "not a tokenizer file"),
        (lambda: {"a.pkl": nested(60)}, "cut short or damaged"),
        (lambda: {"a.pkl": pickle.dumps([b"x" * 10**6] * 100)}, "holds too much"),
        (lambda: {"a.pkl": pickle.dumps(list(range(20_000)))}, "holds too much"),
        (lambda: {"a.pkl": b"\x80\x04Nr\xff\xff\xff\x7f."}, "pickle with no vocabulary"),
        (lambda: {"tokenizer.pkl": pickle.dumps(nanochat())[:-9], "a.md": "b"}, "cut short"),
        (lambda: {"a.pkl": pickle.dumps(tiktoken.get_encoding("gpt2"))}, "Use that: gpt2"),
        (lambda: {"meta.pkl": pickle.dumps({"stoi": {"the": 0}})}, "not one character"),
        (lambda: {"vocab.pkl": pickle.dumps(cs336()[0])}, "needs its merges.pkl"),
        (lambda: {"merges.pkl": pickle.dumps(cs336()[1])}, "merges without a vocabulary"),
        (lambda: {"a.pkl": pickle.dumps((cs336()[0], [(b"q", b"z")]))}, "of one training"),
        (lambda: {"a.pkl": pickle.dumps((cs336()[0], cs336()[1][:9]))}, "no merge for 51"),
        (lambda: {"vocab.json": book()[0]["vocab.json"]}, "needs its bpe_merges.txt"),
        (lambda: {"a.model": "minbpe v1"}, "line 3: expected a count"),
        (lambda: {"a.model": "minbpe v1\n\n0\n97 98\n97 300"}, "line 5: expected"),
        (lambda: {"a.model": "minbpe v1\n(\n0\n"}, "not a regular expression"),
        (
            lambda: {
                "a.model": "minbpe v1\n\n0\n" + "".join(f"{n} {n}\n" for n in range(255, 300))
            },
            "too long",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(files, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pickles, "MOST_STEPS", 10_000)
    with pytest.raises(explorer.ExplorerError, match=words):
        explorer.load(written(tmp_path, files()))
    assert not (tmp_path / "ran").exists()


def test_a_recipe_states_another_pattern_and_save_keeps_the_ids(tmp_path):
    vocabulary = json.dumps(numbered("ab ", [("a", "b"), (" ", "ab")]))
    recipe = "version = 1\nbase = 'vocab.json'\npattern = '(?s).'"
    written(tmp_path, {"vocab.json": vocabulary, "merges.txt": "a b\n  ab", "r.toml": recipe})
    assert explorer.load(tmp_path / "vocab.json").encode("ab ab") == [3, 4]
    assert explorer.load(tmp_path / "r.toml").encode("ab ab") == [0, 1, 2, 0, 1]
    model = written(tmp_path / "toy", {"toy.model": minbpe(WHOLE, trained(WHOLE))})
    explorer.load(model).save(tmp_path / "saved")
    assert explorer.load(tmp_path / "saved").encode(CORPUS) == explorer.load(model).encode(CORPUS)
