import base64
import json
import shutil
import struct
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
import tokenizers
from huggingface_hub import hf_hub_download

import explorer
from explorer.core.errors import LoadingWarning
from explorer.loading.build import tokenizer_for
from explorer.loading.bundle import Bundle
from explorer.loading.find_tokenizers import main_file, tokenizers_in_zip
from explorer.loading.formats import FileFormat
from explorer.loading.rank_pattern import fitting_pattern
from explorer.loading.spec import Spec
from explorer.runtime import policy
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


def older_form(tokenizer_json):
    model = json.loads(tokenizer_json)["model"]
    merges = "".join(f"{left} {right}\n" for left, right in model["merges"])
    return {"vocab.json": json.dumps(model["vocab"]).encode(), "merges.txt": merges.encode()}


FORMATS = {
    "vocab.json": (lambda: older_form(FIM), "demo-fim-bpe"),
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


def test_gpt2s_own_files_give_its_ids(tmp_path):
    files = from_hub("openai-community/gpt2", "vocab.json", "merges.txt")
    assert ids_of(written(tmp_path, files)) == ids_of("gpt2")


def test_a_vocabulary_with_word_markers_is_not_taken_for_bytes(tmp_path):
    library = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    library.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    trainer = tokenizers.trainers.BpeTrainer(special_tokens=["<unk>"], show_progress=False)
    library.train_from_iterator(references.real_code(3000).splitlines(), trainer)
    library.model.save(str(tmp_path))
    assert ids_of(tmp_path) == [library.encode(text).ids for text in TEXTS]
    assert explorer.load(tmp_path).facts.assumed == {"prefix_space": True}


def test_a_long_chain_of_recipes_is_no_circle(tmp_path):
    chain = {f"{n}.toml": f'version = 1\nbase = "./{n - 1}.toml"' for n in range(1, 34)}
    written(
        tmp_path, {**chain, "0.toml": 'version = 1\nbase = "./r.tiktoken"', "r.tiktoken": RANKS}
    )
    assert len(explorer.load(tmp_path / "10.toml").tokenize("abc")) == 2
    with pytest.raises(explorer.ExplorerError, match="over 32 recipes build on one another"):
        explorer.load(tmp_path / "33.toml")
    written(tmp_path, {"0.toml": 'version = 1\nbase = "./2.toml"'})
    with pytest.raises(explorer.ExplorerError, match="in a circle"):
        explorer.load(tmp_path / "10.toml")


def test_sentencepiece_and_ranks_may_share_a_file_name(tmp_path):
    model = references.mistral_model().read_bytes()
    assert ids_of(written(tmp_path / "a", {"tokenizer.model": model})) == ids_of("mistral-v3")
    ranks = explorer.load(written(tmp_path / "b", {"tokenizer.model": b"\xef\xbb\xbf\r\n" + RANKS}))
    assert ranks.tokenize("abc").ids.tolist() == [256, 99]
    assert ranks.facts.assumed == {"pattern": "gpt2"}


def rank_file(*tokens):
    lines = (b"%s %d\n" % (base64.b64encode(t.encode()), n) for n, t in enumerate(tokens, 257))
    return RANKS + b"".join(lines)


@pytest.mark.parametrize(
    ("name", "pattern"),
    {"gpt2": "gpt2", "cl100k_base": "cl100k", "llama3": "cl100k", "o200k_base": "o200k"}.items(),
)
@pytest.mark.parametrize("size", [5000, None])
def test_a_rank_files_pattern_is_chosen_by_its_tokens(name, pattern, size):
    assert fitting_pattern(list(explorer.load(name).engine.table.ranks)[:size]) == pattern


def test_a_rank_file_with_pairs_of_digits_and_no_more_is_split_in_pairs(tmp_path):
    pairs = [f"{n:02}" for n in range(100)]
    with pytest.warns(LoadingWarning, match="Assumed, from its tokens: pattern = "):
        tokenizer = explorer.load(written(tmp_path, {"r.tiktoken": rank_file(".\n", *pairs)}))
    assert tokenizer.tokenize("321").ids.tolist() == [258 + 32, ord("1")]


def test_where_no_pattern_fits_a_recipe_must_state_one(tmp_path):
    recipe = "version = 1\nbase = 'r.tiktoken'\npattern = '(?s).+'"
    written(tmp_path, {"r.tiktoken": rank_file("e ", "e t"), "r.toml": recipe})
    with pytest.raises(explorer.ExplorerError, match=r"fit none.*base = .r\.tiktoken. and"):
        explorer.load(tmp_path / "r.tiktoken")
    assert explorer.load(tmp_path / "r.toml").tokenize("e t").ids.tolist() == [258]


def test_each_vocabulary_gets_its_own_merges(tmp_path):
    whole, expected = older_form(FIM), ids_of("demo-fim-bpe")
    fewer = b"".join(whole["merges.txt"].splitlines(keepends=True)[:300])
    written(tmp_path, {"b900-vocab.json": whole["vocab.json"], "b560-merges.txt": fewer})
    with pytest.raises(explorer.ExplorerError, match=r"b560-merges\.txt is cut short, or belongs"):
        explorer.load(tmp_path / "b900-vocab.json")
    for name in ("large.bpe", "b900-merges.txt"):
        written(tmp_path, {name: whole["merges.txt"]})
        assert ids_of(tmp_path / "b900-vocab.json") == expected


def test_a_folders_other_tokenizers_are_named(tmp_path, cli):
    forms = {"tokenizer.json": FIM, "vocab.txt": "[UNK]", "step-5/tokenizer.json": FIM}
    assert main_file(Bundle.at(written(tmp_path, {**forms, "state.json": '{"a": 5}'}))).others == ()
    written(tmp_path, {"mine.json": FIM, "gguf/q4.gguf": "", "old/tokenizer.json": FIM + b" "})
    words = "Using tokenizer.json in .*, and not mine.json, gguf/q4.gguf, old/tokenizer.json. "
    with pytest.warns(LoadingWarning, match=words):
        explorer.load(tmp_path)
    with warnings.catch_warnings(action="default"):  # The command loads it in a worker.
        status, _, said = cli("count", "-t", tmp_path, tmp_path / "vocab.txt")
    assert (status, said.count("and not mine.json")) == (0, 1)


@pytest.mark.parametrize(
    "config", ['base = "gpt2"\nlr = 1e-4\n', 'version = 1\n[model]\nbase = "a/b"\n', "base = 'x'"]
)
def test_a_training_config_with_a_base_is_no_recipe(config, tmp_path):
    written(tmp_path, {"tokenizer.json": FIM, "train.toml": config, "run.py": config})
    assert explorer.load(tmp_path).vocab_size == 900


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
        ({"vocab.json": '{"a": 0}', "merges.txt": "#version\na a\nb"}, "line 3: expected"),
        ({"t.json": FIM, "tokenizer_config.json": '{"eos_token": 2}'}, "bad eos_token"),
        ({"t.json": FIM, "added_tokens.json": '{"<a>": "b"}'}, "added_tokens.json has a bad"),
        ({"tekken.json": '{"config": {}, "vocab": []}'}, "bad config.pattern"),
        ({"r.toml": 'version = 1\nbase = "./w.py:T"'}, "cannot load Python code"),
        ({"r.toml": 'version = 1\nbase = "server:http://127.0.0.1:1"'}, "can name a server"),
        ({"r.toml": 'version = 1\nbase = "transformers:server:a.json"'}, "can name a server"),
        ({"Modelfile": "# Mine\nFROM ./m.gguf\nPARAMETER stop x\n"}, "Modelfile.*server:"),
        ({"template": "{{- range .Messages }}{{ .Content }}{{ end }}"}, "Go template.*server:"),
        ({"r.toml": 'version = 1\nbase = "./r.toml"'}, "in a circle"),
        ({"r.toml": 'version = 1\nbase = "./gone.json"'}, "not beside the recipe"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_with_the_cause(files, words, tmp_path):
    with pytest.raises(explorer.ExplorerError, match=words) as caught:
        explorer.load(written(tmp_path, files) / next(iter(files)))
    assert "\n" not in str(caught.value)


def test_a_zip_that_extracts_to_too_much_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("tokenizer.json", bytes(130 * 2**20))
    with pytest.raises(explorer.ExplorerError, match="extracted, is over the limit of 128 MB"):
        explorer.load(tmp_path / "bomb.zip")


def test_weights_in_a_zip_do_not_count(tmp_path, monkeypatch):
    limits = replace(policy.LOCAL, tokenizer_file_bytes=2**17, tokenizer_bytes=2**18)
    monkeypatch.setattr(policy, "LOCAL", limits)
    weights = ["model.safetensors", "model.onnx.data", ".git/lfs/objects/0a", "rank0.distcp"]
    written(tmp_path / "m", {"tokenizer.json": FIM, **dict.fromkeys(weights, bytes(2**19))})
    assert ids_of(shutil.make_archive(tmp_path / "m", "zip", tmp_path, "m")) == ids_of(
        "demo-fim-bpe"
    )


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"tokenizer.json": FIM, "vocab.txt": "a", "trainer_state.json": '{"step": 5}'}, ["."]),
        ({"a/tokenizer.json": FIM, "b/c/tokenizer.json": FIM, "b/notes.txt": "Hi"}, ["a", "b/c"]),
        (
            {"old.json": FIM, "new.json": FIM, "r.tiktoken": RANKS},
            ["new.json", "old.json", "r.tiktoken"],
        ),
        ({"m/tokenizer.json": FIM, "m/q4.gguf": "", "m/mmproj.gguf": ""}, ["m", "m/q4.gguf"]),
        ({"a/tokenizer.json": FIM[:99], "b/tokenizer.json": FIM}, ["a", "b"]),
        ({"r.toml": 'version = 1\nbase = "./m"', "m/tokenizer.json": FIM}, ["."]),
        ({"notes.txt": "Hi"}, ["."]),
        ({"vocab.txt": "[UNK]", "new.json": FIM}, ["vocab.txt", "new.json"]),
    ],
)
def test_tokenizers_that_come_together_are_told_apart(files, expected, tmp_path):
    archive = shutil.make_archive(tmp_path / "all", "zip", written(tmp_path / "in", files))
    assert [found.member for found in tokenizers_in_zip(Path(archive))] == expected


def test_a_large_gguf_with_no_suffix_is_found_by_its_content(tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "LOCAL", replace(policy.LOCAL, tokenizer_file_bytes=2**17))
    header = b"GGUF" + struct.pack("<IQQ", 3, 0, 0)
    blobs = {"sha256-0a": header + bytes(2**18), "sha256-1b": bytes(2**18), "sha256-2c": "MIT"}
    archive = shutil.make_archive(tmp_path / "all", "zip", written(tmp_path / "blobs", blobs))
    for source in (tmp_path / "blobs", Path(archive)):
        assert main_file(Bundle.at(source))[:3] == (FileFormat.GGUF, "sha256-0a", header)


def test_one_member_of_an_upload_is_loaded(tmp_path):
    files = {"a/tokenizer.json": FIM, "b/r.tiktoken": RANKS}
    archive = shutil.make_archive(tmp_path / "all", "zip", written(tmp_path / "in", files))
    members = tokenizers_in_zip(Path(archive))
    specs = [Spec("upload", archive, label, member=member) for label, member in members]
    assert {spec.name: tokenizer_for(spec).vocab_size for spec in specs} == {"a": 900, "b": 257}
