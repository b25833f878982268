import base64
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.loading.build import from_bundle
from explorer.loading.bundle import Bundle, File
from tests import references
from tests.references import DATA

TEXTS = references.random_texts(30)
FIM = (DATA / "golden" / "fim-bpe" / "tokenizer.json").read_bytes()
SYMBOLS = DATA / "golden" / "symbol-bpe-word"
SYMBOL_FILES = ("bpe_vocab.json", "bpe_merges.txt", "tokenizer_config.json")
RANKS = b"".join(base64.b64encode(bytes([n])) + b" %d\n" % n for n in range(256)) + b"YWI= 256\n"


def from_hub(repo, *names):
    return {name: Path(hf_hub_download(repo, name)).read_bytes() for name in names}


def written(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


def ids_of(source):
    tokenizer = explorer.load(source)
    return [tokenizer.tokenize(text).ids.tolist() for text in TEXTS]


FORMATS = {
    "vocab.json": (lambda: from_hub("openai-community/gpt2", "vocab.json", "merges.txt"), "gpt2"),
    "vocab.txt": (lambda: from_hub(references.REPOS["bert"], "vocab.txt"), "bert"),
    "tokenizer.json": (lambda: {"anything.dat": FIM}, "demo-fim-bpe"),
    "symbols": (lambda: {n: (SYMBOLS / n).read_bytes() for n in SYMBOL_FILES}, "demo-symbol-bpe"),
    "no config": (lambda: {"v.json": (SYMBOLS / "bpe_vocab.json").read_bytes()}, "demo-symbol-bpe"),
    "recipe": (
        lambda: {"r.toml": b'version = 1\nbase = "./t.json"\n', "t.json": FIM},
        "demo-fim-bpe",
    ),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_format_loads_as_a_file_a_folder_a_zip_and_from_windows(kind, tmp_path):
    files, expected = FORMATS[kind][0](), ids_of(FORMATS[kind][1])
    folder = written(
        tmp_path / "clean", {**files, "README.md": "# Notes", "config.json": '{"a": "b"}'}
    )
    assert ids_of(folder / next(iter(files))) == expected
    assert ids_of(folder) == expected
    assert ids_of(shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "clean")) == expected
    windows = {n: b"\xef\xbb\xbf" + d.replace(b"\n", b"\r\n") + b"\r\n" for n, d in files.items()}
    assert ids_of(written(tmp_path / "windows", windows)) == expected
    old_mac = {name: data.replace(b"\n", b"\r") for name, data in files.items()}
    assert ids_of(written(tmp_path / "mac", old_mac)) == expected


def test_sentencepiece_and_ranks_may_share_a_file_name(tmp_path):
    model = references.mistral_model().read_bytes()
    assert ids_of(written(tmp_path / "a", {"tokenizer.model": model})) == ids_of("mistral-v3")
    ranks = explorer.load(written(tmp_path / "b", {"tokenizer.model": b"\xef\xbb\xbf\r\n" + RANKS}))
    assert ranks.tokenize("abc").ids.tolist() == [256, 99]
    assert ranks.facts.assumed == {"pattern": "gpt2"}


def test_an_edited_rank_file_is_read_again(tmp_path):
    path = written(tmp_path, {"r.tiktoken": RANKS}) / "r.tiktoken"
    assert len(explorer.load(path).tokenize("abc")) == 2
    path.write_bytes(RANKS + b"YWJj 257\n")
    assert len(explorer.load(path).tokenize("abc")) == 1


def test_a_recipe_states_what_was_assumed(tmp_path):
    files = from_hub(references.REPOS["bert"], "vocab.txt")
    written(tmp_path, {**files, "r.toml": 'version = 1\nbase = "vocab.txt"\nlowercase = false'})
    assert explorer.load(tmp_path / "vocab.txt").facts.assumed == {"lowercase": True}
    cased = explorer.load(tmp_path / "r.toml")
    assert (cased.facts.assumed, cased.tokenize("Hi", bos_eos=True).ids.tolist()) == (
        {},
        [101, 100, 102],
    )


def test_a_recipe_can_change_granularity(tmp_path):
    shutil.copytree(SYMBOLS, tmp_path / "s")
    written(tmp_path, {"r.toml": 'version = 1\nbase = "s"\ngranularity = "byte"\nunk_id = 0'})
    assert len(explorer.load(tmp_path / "r.toml").tokenize("usage")) == 5


def test_stored_settings_never_change_a_count(tmp_path):
    description = json.loads(FIM)
    description["model"]["dropout"] = 0.9
    description["padding"]["strategy"] = {"Fixed": 4_000_000_000}
    assert ids_of(written(tmp_path, {"t.json": json.dumps(description)})) == ids_of("demo-fim-bpe")


def test_companions_give_roles_and_the_template(tmp_path):
    config = {"eos_token": {"content": "<|endoftext|>"}, "chat_template": "old"}
    files = {"tokenizer.json": FIM, "tokenizer_config.json": json.dumps(config)}
    files |= {"special_tokens_map.json": '{"pad_token": "<|pad|>"}', "chat_template.jinja": "new"}
    tokenizer = explorer.load(written(tmp_path, files))
    assert (tokenizer.role_id("eos"), tokenizer.role_id("pad"), tokenizer.facts.template) == (
        0,
        4,
        "new",
    )


def test_a_faulty_tokenizer_loads_and_fails_only_to_encode(tmp_path):
    tokenizer = explorer.load(written(tmp_path, {"r.tiktoken": RANKS + b"YWJj 256\n"}))
    with pytest.raises(explorer.ExplorerError, match="one rank"):
        tokenizer.tokenize("a")


def recipe(*lines):
    return {"r.toml": "\n".join(["version = 1", 'base = "gpt2"', *lines])}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"tokenizer.json": ""}, "is empty"),
        ({"tokenizer.json": FIM[:500]}, "cut short"),
        ({"tokenizer.json": '{"a":' * 100_000}, "not valid JSON"),
        (
            {"tokenizer.json": '{"model": {"type": "BPE", "vocab": 3}}'},
            "not valid as tokenizer.json",
        ),
        ({"tokenizer.json": "version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
        ({"tokenizer.json": FIM.decode().encode("utf-16")}, "not UTF-8"),
        ({"tokenizer.model": references.mistral_model().read_bytes()[:9001]}, "not valid as"),
        ({"photo.png": b"\x89PNG\r\n\x1a\n\0\0"}, "binary file"),
        ({"notes.txt": "Some notes about nothing much.\n"}, "not a tokenizer file"),
        ({"vocab.json": '{"a": 0, "b": 1}'}, "needs its merges.txt"),
        ({"merges.txt": "#version: 0.2\na b\n"}, "without a vocabulary"),
        ({"vocab.txt": "[UNK]\n\na\n"}, "line 2: it is blank"),
        ({"r.tiktoken": RANKS + b"YW"}, "line 258"),
        ({"r.tiktoken": RANKS + b"YWJj 4000000000"}, "An id is outside"),
        ({"a.zip": b"PK\3\4 and no more"}, "zip is damaged"),
        (recipe("patern = 'a'"), "line 3: patern is not a recipe key. Did you mean pattern"),
        (recipe("", "pattern = '('"), "line 4: The pattern is not a regular expression"),
        (recipe("shift = 'four'"), "line 3: shift must be a whole number"),
        (recipe("bos = '<nope>'"), "line 3: '<nope>' is not in the vocabulary"),
        (recipe("lowercase = true"), "line 3: lowercase needs a WordPiece base"),
        (recipe("[specials]", "'' = 50257"), "needs a name and an id"),
        (recipe("[specials]", "'<{0..9999999}>' = 50257"), "a range must count up"),
        (recipe("[specials]", "shift = 4"), "line 4: shift is inside"),
        (recipe("oops"), "not valid TOML.*line 3|not valid TOML.*end of document"),
        ({"r.toml": 'version = 2\nbase = "gpt2"'}, "must say version = 1"),
        ({"r.toml": 'version = 1\nbase = "mistral-v3"\nshift = 1'}, "needs a rank-based base"),
        ({"r.toml": 'version = 1\nbase = "./w.py:T"'}, "cannot load Python code"),
        ({"r.toml": 'version = 1\nbase = "./r.toml"'}, "in a circle"),
        ({"r.toml": 'version = 1\nbase = "./gone.json"'}, "not beside the recipe"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_with_the_cause(files, words, tmp_path):
    with pytest.raises(explorer.ExplorerError, match=words) as caught:
        explorer.load(written(tmp_path, files) / next(iter(files)))
    assert "\n" not in str(caught.value)


def test_a_zip_that_unpacks_to_too_much_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("tokenizer.json", bytes(130 * 2**20))
    with pytest.raises(explorer.ExplorerError, match="unpacked, is over the limit of 128 MB"):
        explorer.load(tmp_path / "bomb.zip")


SEEDS = {
    "r.toml": b'version = 1\nbase = "t"\nshift = 2\nbos = "<s>"\n[reserved]\n"<s>" = 0\n',
    "t": RANKS,
    "vocab.txt": b"[UNK]\na\n##b\n",
    "bpe_vocab.json": b'{"<ws>": 0, "a": 1, "<m:ab>": 2, "<UNK>": 3, "a<ws>": 4}',
    "tokenizer.json": (DATA / "cases" / "no_alphabet.json").read_bytes(),
}


@given(
    st.sampled_from(sorted(SEEDS)),
    st.integers(0, 800),
    st.integers(0, 9),
    st.binary(max_size=4) | st.sampled_from([b"[]", b"-1", b'""', b"null", b"{}"]),
)
def test_a_damaged_file_loads_or_is_explained(name, at, cut, junk):
    at %= len(SEEDS[name])
    contents = {**SEEDS, name: SEEDS[name][:at] + junk + SEEDS[name][at + cut :]}
    bundle = Bundle({n: File(len(d), lambda d=d: d) for n, d in contents.items()}, name)
    try:
        result = explorer.Tokenizer(name, from_bundle(bundle)).tokenize("ab a")
    except explorer.ExplorerError as error:
        assert "\n" not in str(error)
    else:
        assert result.source == b"ab a"
