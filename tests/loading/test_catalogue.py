import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiktoken

import explorer
from explorer.core.errors import LoadingWarning
from explorer.engines.tokenizer import Tokenizer
from explorer.loading import catalogue, openai_encodings
from explorer.loading.build import build_engine
from explorer.loading.spec import remote_spec
from tests import references
from tests.references import DATA

TEXTS = references.random_texts(60)
GOLDEN = json.loads((DATA / "golden" / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("name", sorted({entry["tokenizer"] for entry in GOLDEN}))
def test_the_five_families_give_their_owners_ids(name, monkeypatch):
    monkeypatch.chdir(DATA / "golden")
    tokenizer = explorer.load(name)
    for entry in (entry for entry in GOLDEN if entry["tokenizer"] == name):
        assert tokenizer.tokenize(entry["text"]).ids.tolist() == entry["ids"]
        assert tokenizer.decode(entry["ids"]) == entry["text"]


@pytest.mark.parametrize(
    ("name", "size"),
    [("gpt2-code-markers", 50259), ("gpt2-digits", 50267), ("cl100k-starcoder", 100288)],
)
def test_recipe_sizes(name, size):
    assert explorer.load(name).vocab_size == size


def test_two_specials_on_one_id_each_keep_their_own_span():
    result = explorer.load("cl100k-starcoder").tokenize(
        "<jupyter_code><|endofprompt|>", bos_eos=True
    )
    assert result.ids.tolist() == [0, 100280, 100280, 2]
    assert result.ends.tolist() == [0, 14, 29, 29]


@pytest.mark.parametrize("name", [n for n in tiktoken.list_encoding_names() if n != "r50k_base"])
def test_openai_entries_equal_tiktokens_own(name):
    table, real = explorer.load(name).engine.table, tiktoken.get_encoding(name)
    assert table.pattern == real._pat_str
    assert table.specials == real._special_tokens
    assert table.ranks == real._mergeable_ranks
    assert explorer.load(name).vocab_size == real.n_vocab


def test_the_baselines_ids_are_bytes_and_code_points():
    by_byte, by_character = explorer.load("bytes"), explorer.load("chars")
    for text in TEXTS:
        assert by_byte.encode(text) == list(text.encode())
        tokens = by_character.tokenize(text)
        assert tokens.ids.tolist() == list(map(ord, text))
        assert (tokens.ends - tokens.starts).tolist() == [len(c.encode()) for c in text]
    assert by_character.decode([72, 0x1F642]) == "H🙂"
    with pytest.raises(explorer.ExplorerError, match="no token with id 55296"):
        by_character.decode([0xD800])


def test_tekken_equals_mistrals_own():
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    real = Tekkenizer.from_file(references.package_file(catalogue.find("mistral-tekken").package))
    tokenizer = explorer.load("mistral-tekken")
    for text in TEXTS:
        assert tokenizer.tokenize(text, bos_eos=True).ids.tolist() == real.encode(text, True, True)
    assert tokenizer.vocab_size == real.n_words
    assert list(tokenizer.facts.specials) == [real.id_to_piece(id_) for id_ in range(1000)]


@pytest.mark.parametrize("name", ["llama3", "llama4"])
def test_llama_equals_metas_own(name):
    module = __import__(f"llama_models.{name}.tokenizer", fromlist=["Tokenizer"])
    real, tokenizer = module.Tokenizer.get_instance(), explorer.load(name)
    assert tokenizer.facts.specials == real.special_tokens
    long = ["1" * 25_002, "a" + " " * 50_003 + "é" * 25_000, "é1234567 " * 44_445]
    for text in TEXTS + long:
        ids = real.encode(text, bos=True, eos=True)
        assert tokenizer.tokenize(text, bos_eos=True).ids.tolist() == ids


@pytest.mark.parametrize(("name", "same"), [("gpt-4o", "o200k_base"), (" GPT2 ", "gpt2")])
def test_other_spellings(name, same):
    assert explorer.load(name).engine is explorer.load(same).engine


def test_a_fine_tune_or_a_deployment_has_its_base_models_encoding():
    newer = "ft:gpt-4.1-mini-2025-04-14:org::a1 ft:gpt-4.1:org ft:o4-mini-2025-04-16:org gpt-4-1"
    newer += " gpt-4-1-nano gpt-4-5-preview ft:gpt-4o-2024-08-06:org:gpt-4:a1"
    older = "gpt-4-1106-preview gpt-4-32k-0613 gpt-4-turbo ft:gpt-4-0613:org ft:davinci-002:org"
    assert {catalogue.find(name).name for name in newer.split()} == {"o200k_base"}
    assert {catalogue.find(name).name for name in older.split()} == {"cl100k_base"}
    assert {catalogue.find(name) for name in ("gpt-4-o", "gpt2: mine", "ft:gpt-4.9:org")} == {None}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cl100k_bsae", "Did you mean cl100k_base"),
        ("mistral", "mistral-v3"),
        ("GPT 4", "Did you mean cl100k_base or o200k_base"),
        ("gemini", "use gemini-2.5 for"),
        ("Claude-3.5-Sonnet", "Anthropic has not published"),
        ("transformers:server:http://127.0.0.1:1", "no files for transformers"),
        ([{"role": "user"}], "check the order of the arguments"),
        ("hello there", "the tokenizer comes first"),
        ("", "no tokenizer named"),
        ("a\0b", "no tokenizer named"),
        ("./absent.json", "does not exist"),
        ("tests/data/absent", "does not exist"),
        ("./wrapper.py", "name of its class"),
        (42, "not a tokenizer"),
    ],
)
def test_bad_names(name, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        explorer.load(name)


@pytest.mark.parametrize(
    "name", ["qwen3.6", "qwen2", "qwen3-coder", "gemma2", "gemma3n", "glm-4", "llama2", "smollm3"]
)
def test_another_vocabulary_is_no_typo(name):
    assert catalogue.nearest(name) == []


def test_a_name_of_one_character_is_only_unknown():
    with pytest.raises(explorer.ExplorerError, match="no tokenizer named"):
        explorer.load("?")


def test_gemini_is_counted_as_googles_sdk_counts_it(monkeypatch):
    names = ["gemini-2.5-pro", "gemini-3.5-flash", "google/gemma-4-E4B-it", "gpt-4.5"]
    listings = [catalogue.find(name) for name in names]
    assert [one.name for one in listings] == ["gemini-2.5", "gemini-3.1", "gemma4", "o200k_base"]
    # Another SentencePiece model stands in for the download.
    data = Path(references.package_file(catalogue.find("mistral-v3").package)).read_bytes()
    monkeypatch.setattr(openai_encodings, "cached", lambda url, sha256: data)
    tokenizer = Tokenizer("gemini", build_engine(remote_spec("gemini-2.5-pro")))
    prompt = explorer.chat(tokenizer, [{"role": "user", "content": "Hello there"}])
    assert prompt.ids == references.ids("mistral-v3", "Hello there")
    assert "Google's API adds" in prompt.notes[0]


def test_an_entrys_models_are_those_of_tiktoken():
    for listing in catalogue.listings().values():
        for model in listing.models:
            assert catalogue.search(model)[0] == listing.name
            known = catalogue.find(model)
            assert known in (None, listing) or listing.name == "gpt2", model


def test_a_path_beats_a_prefix_and_an_exact_name_says_that_it_won(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("gpt-oss-20b-tuned", "GPT2", "gpt2"):
        shutil.copytree(DATA / "golden" / "fim-bpe", name, dirs_exist_ok=True)
    (tmp_path / "r.toml").write_text('version = 1\nbase = "gpt-oss-20b-tuned"')
    for name in ("gpt-oss-20b-tuned", "GPT2", "./gpt2", "r.toml"):
        assert explorer.load(name).vocab_size == 900
    with pytest.warns(LoadingWarning, match="For the folder of that name, write ./gpt2"):
        assert explorer.load("gpt2").vocab_size == 50257


def test_an_openai_encoding_imports_only_what_it_needs():
    script = "from explorer.loading.build import load; load('gpt2').tokenize('a'); import sys"
    script += "; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = "huggingface_hub requests pydantic tokenizers sentencepiece transformers tomlkit jinja2"
    assert set(heavy.split()).intersection(imported) == set()
