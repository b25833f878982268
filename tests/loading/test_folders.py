"""A model's folder, against transformers."""

import base64
import errno
import json
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
import tokenizers
from transformers import AutoConfig, AutoTokenizer, GenerationConfig

import explorer
from explorer.loading import auto_tokenizer
from explorer.loading.auto_tokenizer import read_with_transformers
from explorer.loading.build import spec_for, tokenizer_for
from explorer.loading.bundle import ORIGINS
from explorer.loading.spec import local_spec, remote_spec, through_transformers
from tests import references
from tests.engines.test_contract import assert_tiles
from tests.loading.test_files import FIM, RANKS, older_form, written
from tests.mock_hub import SPM
from tests.model_cases import MODEL_CASES, model_folder

TEXTS = [*references.random_texts(25), "Hi <extra_id_1> 123<a>b <b>\nc<FILL_ME> d"]
WORDS = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nhi\nHi\n##s\n1\n##2\n##3\n"


def folder(parent, files, **config):
    texts = {name: json.dumps(v) if isinstance(v, dict) else v for name, v in files.items()}
    return written(parent, {**texts, "tokenizer_config.json": json.dumps(config)})


def assert_as_transformers(tokenizer, path, switch=True):
    real = AutoTokenizer.from_pretrained(path)
    for text in TEXTS:
        for bos_eos in (False, switch):
            result = tokenizer.tokenize(text, bos_eos=bos_eos)
            assert result.ids.tolist() == real.encode(text, add_special_tokens=bos_eos), text
            assert_tiles(result, text)
    assert tokenizer.facts.template_variables == real.special_tokens_map
    return real


@pytest.mark.parametrize("name", [name for name, case in MODEL_CASES.items() if "text" in case])
@pytest.mark.transformers5
def test_a_reported_folder_gives_transformers_ids(name, tmp_path):
    case, path = MODEL_CASES[name], model_folder(name, tmp_path)
    tokenizer = explorer.load(f"transformers:{path}")
    assert tokenizer.tokenize(case["text"]).ids.tolist() == case["ids"]
    assert tokenizer.tokenize(case["text"], bos_eos=True).ids.tolist() == case["ids_with_specials"]
    own = case["evidence"].get("tokenizer_json_ids", case["ids"])
    assert explorer.load(path).tokenize(case["text"]).ids.tolist() == own


@pytest.mark.parametrize(
    ("files", "config"),
    [
        ({"tokenizer.model": SPM}, {"tokenizer_class": "LlamaTokenizer", "legacy": True}),
        (
            {"tokenizer.model": SPM},
            {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False},
        ),
        ({"tokenizer.model": SPM}, {"tokenizer_class": "CodeLlamaTokenizer"}),
        ({"spiece.model": SPM}, {"tokenizer_class": "T5Tokenizer", "extra_ids": 3}),
        ({"vocab.txt": WORDS}, {"tokenizer_class": "BertTokenizer"}),
        ({"vocab.txt": WORDS}, {"tokenizer_class": "BertTokenizer", "do_lower_case": False}),
        ({"vocab.txt": WORDS, "config.json": {"model_type": "bert"}}, {}),
        (older_form(FIM), {"tokenizer_class": "Qwen2Tokenizer"}),
        (older_form(FIM), {"tokenizer_class": "GPT2Tokenizer", "split_special_tokens": True}),
        ({}, {"tokenizer_class": "ByT5Tokenizer", "extra_ids": 3}),
    ],
    ids=lambda value: value.get("tokenizer_class", ""),
)
def test_a_folder_with_no_tokenizer_json_is_what_its_class_makes(files, config, tmp_path):
    tokenizer = explorer.load(folder(tmp_path, files, **config))
    real = assert_as_transformers(tokenizer, tmp_path)
    ids = real.encode("Hi his .")
    assert (tokenizer.decode(ids), tokenizer.role_id("pad")) == (
        real.decode(ids),
        real.pad_token_id,
    )


def test_a_folder_saved_on_windows_means_the_same(tmp_path):
    clean = folder(tmp_path / "clean", older_form(FIM), tokenizer_class="Qwen2Tokenizer")
    saved = {path.name: path.read_bytes().replace(b"\n", b"\r\n") for path in clean.iterdir()}
    written(tmp_path / "saved", {n: b"\xef\xbb\xbf" + d + b"\r\n" for n, d in saved.items()})
    assert_as_transformers(explorer.load(tmp_path / "saved"), clean)


@pytest.mark.transformers5
def test_the_prefix_takes_an_entry_a_zip_or_a_file(tmp_path):
    assert len(explorer.load("smollm2").tokenize("x =  1\n    2")) == 6
    assert len(explorer.load("transformers:smollm2").tokenize("x =  1\n    2")) == 8
    case = MODEL_CASES[name := "class-overrides-tokenizer-json"]
    path = model_folder(name, tmp_path)
    for source in (
        shutil.make_archive(tmp_path / "z", "zip", tmp_path, name),
        path / "tokenizer.json",
    ):
        assert (
            explorer.load(f"transformers:{source}").tokenize(case["text"]).ids.tolist()
            == case["ids"]
        )


def test_it_is_offered_where_it_can_load_and_is_never_trusted(tmp_path):
    path = model_folder("sound-chat", tmp_path)
    names = {"gpt2": True, str(path): True, f"transformers:{path}": False, "cl100k_base": False}
    assert {
        n: auto_tokenizer.is_on_offer(local_spec(n), explorer.load(n).facts) for n in names
    } == names
    assert through_transformers(remote_spec("gpt2")) == remote_spec("transformers:gpt2")
    assert not remote_spec("transformers:gpt2").trusted
    with pytest.raises(explorer.ExplorerError, match="no tokenizer named"):
        remote_spec(f"transformers:{path}")


LISTED = {"900": {"content": "<a>", "special": True}, "901": {"content": "<b>", "rstrip": True}}


@pytest.mark.parametrize(
    ("files", "config"),
    [
        ({}, {"added_tokens_decoder": LISTED}),
        ({"added_tokens.json": {"<b>": 901, "<a>": 900}}, {"eos_token": "<a>"}),
        ({}, {"additional_special_tokens": ["<b>", "<a>"], "image_token": "<|fim_prefix|>"}),
        ({}, {"extra_special_tokens": ["<b>", "<a>"]}),
        ({}, {"extra_special_tokens": {"video_token": "<b>", "audio_token": "<a>"}}),
        ({}, {"additional_special_tokens": None, "bos_token": None, "extra_special_tokens": {}}),
        ({"special_tokens_map.json": {"eos_token": "<|pad|>"}}, {"eos_token": "<|endoftext|>"}),
        (
            {"special_tokens_map.json": {"eos_token": "<|pad|>", "sep_token": "<|pad|>"}},
            {"eos_token": "<|endoftext|>", "added_tokens_decoder": {}},
        ),
    ],
)
@pytest.mark.transformers5
def test_tokenizer_json_gains_what_its_companions_list(files, config, tmp_path):
    stated = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "<|pad|>", **config}
    tokenizer = explorer.load(folder(tmp_path, {"tokenizer.json": FIM, **files}, **stated))
    assert tokenizer.facts.library == "tokenizers"
    assert_as_transformers(tokenizer, tmp_path, switch=False)


@pytest.mark.parametrize("name", ["config.json", "added_tokens.json", "tokenizer_config.json"])
def test_naming_a_companion_points_to_its_folder(name, tmp_path):
    files = {"config.json": {"vocab_size": 901}, "added_tokens.json": {"<a>": 900}}
    folder(tmp_path, {"tokenizer.json": FIM, **files}, eos_token="<a>")
    with pytest.raises(
        explorer.ExplorerError, match=f"{name} holds no vocabulary. Give the folder"
    ):
        explorer.load(tmp_path / name)


def test_a_bare_file_gains_them_too_and_keeps_its_library(tmp_path):
    listed = {"380": LISTED["900"], "381": LISTED["901"]}
    files = {"tokenizer.model": SPM, "r.tiktoken": RANKS}
    folder(tmp_path, files, tokenizer_class="LlamaTokenizer", added_tokens_decoder=listed)
    tokenizer = explorer.load(tmp_path / "tokenizer.model")
    tea = tokenizer.engine.library.encode("tea")
    result = tokenizer.tokenize("<a>tea<b>\n tea")
    assert (result.ids.tolist(), result.gaps) == ([380, *tea, 381, *tea], [(9, 11)])
    assert tokenizer.decode(result.ids) == "<a>tea<b>tea"
    assert tokenizer.tokenize("<a><b>", "text").to_frame()["kind"].tolist()[-2:] == [
        "byte",
        "added",
    ]
    assert [n for word in explorer.explain(tokenizer, "<a>tea").words for n in word.ids] == [
        380,
        *tea,
    ]
    assert explorer.load(tmp_path / "r.tiktoken").tokenize("ab<a>").ids.tolist() == [256, 380]


@pytest.mark.parametrize(
    ("stated", "before", "after"),
    [
        ({}, [4], [0]),
        ({"add_bos_token": True}, [4], []),
        ({"add_bos_token": False, "add_eos_token": True}, [], [0]),
        ({"add_bos_token": False, "add_eos_token": False}, [], []),
    ],
)
def test_the_switch_obeys_the_config_where_there_is_no_post_processor(
    stated, before, after, tmp_path
):
    folder(tmp_path, older_form(FIM), bos_token="<|pad|>", eos_token="<|endoftext|>", **stated)
    plain = tokenizers.Tokenizer.from_str(FIM.decode()).token_to_id("a")
    assert explorer.load(tmp_path).encode("a", bos_eos=True) == [*before, plain, *after]


@pytest.mark.parametrize("stated", ["add_bos_token", "add_eos_token"])
def test_beside_a_tokenizer_json_the_config_adds_nothing(stated, tmp_path):
    files = {"tokenizer.json": {**json.loads(FIM), "post_processor": None}}
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "<|pad|>", stated: True}
    folder(tmp_path, files, bos_token="<|pad|>", eos_token="<|endoftext|>", **config)
    assert_as_transformers(explorer.load(tmp_path), tmp_path)


@pytest.mark.parametrize(("top", "inner"), [([0, 4], 3), (None, 3), (4, None)])
def test_stop_ids_are_those_that_generate_takes_from_the_config(top, inner, tmp_path):
    config = {"model_type": "gemma3", "eos_token_id": top, "text_config": {"eos_token_id": inner}}
    folder(tmp_path, {"tokenizer.json": FIM, "config.json": config})
    real = GenerationConfig.from_model_config(AutoConfig.from_pretrained(tmp_path)).eos_token_id
    assert explorer.load(tmp_path).facts.stop_ids == (real if isinstance(real, list) else [real])


@pytest.mark.parametrize(
    ("stated", "model", "expected"),
    [
        (512, {"max_position_embeddings": 514}, (512, "tokenizer_config.json")),
        (131072, {"text_config": {"max_position_embeddings": 32768}}, (32768, "config.json")),
        (int(1e30), {"n_positions": 1024}, (1024, "config.json")),
        (int(1e30), {}, (None, None)),
    ],
)
def test_the_length_is_the_least_that_a_config_states(stated, model, expected, tmp_path):
    folder(tmp_path, {"tokenizer.json": FIM, "config.json": model}, model_max_length=stated)
    facts = explorer.load(tmp_path).facts
    assert (facts.max_length, facts.max_length_source) == expected


@pytest.mark.parametrize("prefix", ["", "transformers:"])
@pytest.mark.transformers5
def test_a_templates_bom_is_kept_and_a_processors_template_is_named(prefix, tmp_path):
    files = {"tokenizer.json": FIM, "chat_template.jinja": "\ufeffa\r\nb"}
    folder(tmp_path, {**files, "chat_template.json": {"chat_template": "other"}})
    facts = explorer.load(f"{prefix}{tmp_path}").facts
    assert facts.template == AutoTokenizer.from_pretrained(tmp_path).chat_template == "\ufeffa\nb"
    assert facts.stored["with_bom"] == ["chat_template.jinja"]
    assert "AutoProcessor" in facts.template_caveat
    prompt = explorer.chat(f"{prefix}{tmp_path}", [{"role": "user", "content": "a"}])
    assert {"byte-order-mark", "stack-mismatch"} <= {found.code for found in prompt.findings}


@pytest.mark.parametrize(
    "name", ["tokenizer.json", "tokenizer_config.json", "config.json", "generation_config.json"]
)
@pytest.mark.transformers5
def test_as_saved_a_bom_is_refused_just_where_transformers_refuses_it(name, tmp_path):
    files = {"tokenizer.json": FIM, "config.json": {}, "generation_config.json": {}}
    folder(tmp_path, files, tokenizer_class="PreTrainedTokenizerFast")
    (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + (tmp_path / name).read_bytes())
    tokenizer, loaded = explorer.load(tmp_path), []
    assert tokenizer.facts.stored["with_bom"] == [name]
    with suppress(Exception):
        loaded.append(AutoTokenizer.from_pretrained(tmp_path))
    with suppress(explorer.ExplorerError):
        loaded.append(read_with_transformers(ORIGINS[tokenizer.engine], as_saved=True))
    assert len(loaded) == (2 if name == "generation_config.json" else 0)


@pytest.mark.parametrize(
    ("model", "config", "words"),
    [
        ({"model_type": "llama", "num_attention_heads": 7}, {}, "attention heads"),
        ({}, {"model_max_length": "512"}, "cannot encode"),
    ],
)
@pytest.mark.transformers5
def test_as_saved_bad_settings_are_refused_as_by_transformers(model, config, words, tmp_path):
    folder(tmp_path, {"tokenizer.json": FIM, "config.json": model}, **config)
    with pytest.raises(Exception, match=r"attention heads|not supported between"):
        AutoTokenizer.from_pretrained(tmp_path)("a")
    with pytest.raises(explorer.ExplorerError, match=words):
        read_with_transformers(ORIGINS[explorer.load(tmp_path).engine], as_saved=True)


def test_no_path_or_repo_in_a_models_config_reaches_transformers():
    inner = {"backbone": "a/b", "hidden_size": 8}
    config = {"configuration_files": ["../a"], "parts": [inner], "vision_config": inner}
    kept = {"hidden_size": 8}
    assert auto_tokenizer._without_paths(config) == {"parts": [kept], "vision_config": kept}


@pytest.mark.parametrize("config", [{}, {"tokenizer_class": "LlamaTokenizerFast"}])
@pytest.mark.transformers5
def test_a_mistral_folders_chat_is_mistral_commons_whatever_its_jinja(config, tmp_path):
    ranks = [base64.b64encode(bytes([n])).decode() for n in range(256)]
    vocab = [{"rank": n, "token_bytes": data, "token_str": None} for n, data in enumerate(ranks)]
    sizes = {"num_vocab_tokens": 256, "default_vocab_size": 276, "default_num_special_tokens": 20}
    files = {"tekken.json": {"config": {"pattern": ".", "version": "v3", **sizes}, "vocab": vocab}}
    files |= {"config.json": {"model_type": "mistral"}, "chat_template.jinja": "<s>[INST]other"}
    real = AutoTokenizer.from_pretrained(folder(tmp_path, files, **config))
    chat = [{"role": "user", "content": "Hi"}]
    for tokenizer in map(explorer.load, (tmp_path, f"transformers:{tmp_path}")):
        ids = explorer.chat(tokenizer, chat).tokens.ids.tolist()
        assert ids == real.apply_chat_template(chat, return_dict=False) == [1, 3, 92, 125, 4]
        assert tokenizer.encode("<s>a", bos_eos=True) == real.encode("<s>a")
        assert "mistral-common" in tokenizer.facts.template_caveat
    # mistral-common knows nothing of a recipe, so there the Jinja serves.
    (tmp_path / "recipe.toml").write_text('version = 1\nbase = "."\nspecials = ["<new>"]\n')
    assert explorer.chat(tmp_path / "recipe.toml", chat).text == "<s>[INST]other"


@pytest.mark.parametrize("prefix", ["", "transformers:"])
@pytest.mark.transformers5
def test_an_edited_template_shares_its_engine_and_serves_every_chat(prefix, tmp_path):
    named = [*NAMED, {"name": "tool_use", "template": "tools"}]
    spec = local_spec(folder(tmp_path, {"tokenizer.json": FIM}, chat_template=named))
    edited = replace(spec, template="edited")
    if prefix:
        spec, edited = through_transformers(spec), through_transformers(edited)
    plain, changed = tokenizer_for(spec), tokenizer_for(edited)
    assert changed.engine is plain.engine
    assert (plain.facts.template, changed.facts.template) == ("config", "edited")
    assert changed.facts.templates == {
        "default": "edited",
        "tool_use": "edited",
        "rag": "documents",
    }
    assert tokenizer_for(replace(spec, template="rag")).facts.template == "documents"
    assert tokenizer_for(spec_for(changed)).facts == changed.facts


NAMED = [{"name": "default", "template": "config"}, {"name": "rag", "template": "documents"}]


@pytest.mark.parametrize("prefix", ["", "transformers:"])
@pytest.mark.parametrize(
    ("files", "stored", "expected"),
    [
        ({"chat_template.json": {"chat_template": "processor"}}, None, {"default": "processor"}),
        ({}, NAMED, {"default": "config", "rag": "documents"}),
        ({"additional_chat_templates/rag.jinja": "file"}, NAMED, {"rag": "file"}),
    ],
)
@pytest.mark.transformers5
def test_templates_are_found_by_name(prefix, files, stored, expected, tmp_path):
    folder(tmp_path, {"tokenizer.json": FIM, **files}, chat_template=stored)
    facts = explorer.load(f"{prefix}{tmp_path}").facts
    assert (facts.templates, facts.template) == (expected, expected.get("default"))


def test_stop_ids_that_are_no_numbers_are_recorded(tmp_path):
    folder(tmp_path, {"tokenizer.json": FIM, "generation_config.json": {"eos_token_id": [0, "4"]}})
    unreadable = explorer.load(tmp_path).facts.stored["unreadable"]
    assert "bad eos_token_id" in unreadable["generation_config.json"]


def test_a_models_own_code_is_never_run(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\nclass OwnTokenizer: pass"
    auto_map = {"AutoTokenizer": ["own.OwnTokenizer", None]}
    files = {"tokenizer.model": SPM, "own.py": code}
    folder(tmp_path, files, tokenizer_class="OwnTokenizer", auto_map=auto_map)
    with pytest.raises(explorer.ExplorerError, match="own code"):
        explorer.load(f"transformers:{tmp_path}")
    assert explorer.load(tmp_path).facts.library == "sentencepiece"
    assert not (tmp_path / "ran").exists()


@pytest.mark.transformers5
def test_a_config_cannot_send_transformers_to_another_file(tmp_path):
    elsewhere = written(tmp_path / "elsewhere", {"words.txt": WORDS + "other\n"}) / "words.txt"
    files = {"vocab.txt": WORDS, "special_tokens_map.json": {"vocab": str(elsewhere)}}
    path = folder(tmp_path / "m", files, tokenizer_class="BertTokenizer", vocab=str(elsewhere))
    assert AutoTokenizer.from_pretrained(path).vocab_size == 12
    assert explorer.load(path).vocab_size == 11


@pytest.mark.parametrize(
    ("files", "named", "words"),
    [
        ({}, "LlamaTokenizer", "finds no vocabulary for LlamaTokenizer"),
        ({"vocab.txt": WORDS}, "AutoModel", "which is not a tokenizer"),
        ({"tokenizer.model": SPM[:999]}, "LlamaTokenizer", "transformers cannot load it"),
        ({"tokenizer.json": FIM[:999]}, "GPT2Tokenizer", "cut short"),
    ],
)
@pytest.mark.transformers5
def test_what_transformers_cannot_load_is_explained(files, named, words, tmp_path):
    with pytest.raises(explorer.ExplorerError, match=words):
        explorer.load(f"transformers:{folder(tmp_path, files, tokenizer_class=named)}")


def test_a_full_temporary_folder_is_named_and_nothing_is_left_in_it(tmp_path, monkeypatch):
    def write_to_a_full_disk(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    model = folder(tmp_path / "model", {"tokenizer.json": FIM})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(Path, "write_bytes", write_to_a_full_disk)
    with pytest.raises(explorer.ExplorerError, match=f"The disk is full.*{tmp_path}"):
        explorer.load(f"transformers:{model}")
    assert list(tmp_path.iterdir()) == [model]


def test_a_token_added_beside_mistrals_own_file_is_found(tmp_path):
    model = references.mistral_model().read_bytes()
    written(tmp_path, {"tokenizer.model.v3": model, "added_tokens.json": '{"<a>": 32768}'})
    assert explorer.load(tmp_path).tokenize("<a>").ids.tolist() == [32768]


def test_a_recipe_takes_mistrals_own_file_from_its_library(tmp_path):
    written(tmp_path, {"r.toml": 'version = 1\nbase = "mistral-v3"'})
    assert explorer.load(tmp_path).facts.maker is None
    assert explorer.load("mistral-v3").facts.maker == "mistral"
