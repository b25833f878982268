"""A saved folder, as transformers itself loads it."""

import io
import json
import zipfile

import pytest
import tokenizers
from transformers import AutoTokenizer

import explorer
from explorer.corpus import files
from explorer.tools.design import save
from explorer.tools.design.conversion import convert
from tests import references
from tests.mock_hub import FIM
from tests.tools.design.bases import cooked, encoding, pieces

TEXTS = [references.real_code(20_000), "<s>a<|endoftext|> <A><ref>b", *references.random_texts(200)]


def reloaded(tokenizer, folder):
    tokenizer.save(folder)
    return AutoTokenizer.from_pretrained(folder)


def assert_same_ids(auto, encode):
    for text in TEXTS:
        assert auto.encode(text, add_special_tokens=False) == encode(text)


@pytest.mark.parametrize("pattern", ["gpt2", "cl100k", "o200k", r"^\s|\w{1,2}+|[$^]| $"])
def test_ranks_give_tiktokens_ids(pattern, tmp_path):
    # No merge leads to this token: tiktoken finds it only as a whole word.
    library = encoding(pattern, more=[b" abstractmethod"])
    auto = reloaded(explorer.load(library), tmp_path)
    assert_same_ids(auto, lambda text: library.encode(text, allowed_special="all"))
    assert sorted(path.name for path in tmp_path.iterdir()) == list(save.WRITTEN)


def test_a_recipe_keeps_its_gaps_roles_and_habits(tmp_path):
    original = explorer.load("gpt2-digits")
    auto = reloaded(original, tmp_path)
    assert_same_ids(auto, lambda text: original.tokenize(text).ids.tolist())
    assert (auto.pad_token_id, auto.bos_token_id, auto.eos_token_id) == (50257, 50258, 50259)
    assert auto.encode("<|eos|>") == [50258, *original.encode("<|eos|>")]
    assert auto.decode(auto.encode(TEXTS[0]), skip_special_tokens=True) == TEXTS[0]


def test_a_reserved_token_is_never_matched_and_the_notes_say_what_that_costs(tmp_path):
    lines = ["shift = 1", 'bos = "<s>"', 'digits = "right"', "pad_to_multiple = 64"]
    original = cooked(encoding(), *lines, 'specials = ["<A>"]', "[reserved]", '"<s>" = 0')
    notes = " ".join(original.save(tmp_path))
    auto = AutoTokenizer.from_pretrained(tmp_path)
    assert_same_ids(auto, lambda text: original.tokenize(text).ids.tolist())
    assert auto.encode("!") == [0, 1]
    assert "bos_token is left unset" in notes
    assert f"len(tokenizer) is {len(auto):,}. A model needs 2,048" in notes


def test_sentencepiece_gives_its_own_ids(tmp_path):
    library = pieces("bpe")
    assert_same_ids(reloaded(explorer.load(library), tmp_path), library.encode)


def test_a_prompt_gets_bos_and_no_eos(tmp_path):
    library = pieces("bpe")
    auto = reloaded(explorer.load(library), tmp_path)
    assert auto("Hi")["input_ids"] == library.encode("Hi", add_bos=True)
    assert auto.eos_token_id == library.eos_id()


@pytest.mark.parametrize(
    ("specials", "roles"),
    [
        (None, {"eos_token": "<|endoftext|>", "pad_token": "<|pad|>"}),
        ("<s> </s> [PAD]", {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "[PAD]"}),
        ("<pads> <eosin>", {}),
    ],
)
def test_a_trained_tokenizer_gets_its_roles(specials, roles, tmp_path):
    trained = explorer.train(files.SAMPLES / "prose", 300, specials=specials)
    auto = reloaded(trained, tmp_path)
    assert (auto.special_tokens_map, auto.encode("Hi")) == (roles, trained.encode("Hi"))


@pytest.mark.parametrize("extra", [[], ["<|fim_prefix|>"]])
def test_what_is_saved_suits_transformers_4_too(extra, tmp_path):
    source = checkpoint(tmp_path / "in", extra_special_tokens=extra)
    spaced = tokenizers.Tokenizer.from_buffer(FIM)
    spaced.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=True)
    spaced.no_padding()
    spaced.save(str(source / "tokenizer.json"))
    auto = reloaded(explorer.load(source), tmp_path / "out")
    config = json.loads((tmp_path / "out" / "tokenizer_config.json").read_text())
    assert "extra_special_tokens" not in config and config["add_prefix_space"]
    assert auto.all_special_tokens == extra
    assert dict(auto("a b")) == {"input_ids": spaced.encode("a b").ids, "attention_mask": [1, 1]}


def test_an_edited_template_is_kept_by_load_and_save(tmp_path):
    edited = explorer.load("demo-fim-bpe").with_template("{{ messages[0].content }}!")
    assert explorer.load(edited) is edited
    assert explorer.chat(edited, [{"role": "user", "content": "Hi"}]).text == "Hi!"
    assert reloaded(edited, tmp_path).chat_template == "{{ messages[0].content }}!"


def test_a_recipe_on_sentencepiece_keeps_its_added_tokens(tmp_path):
    original = cooked(pieces("bpe"), 'specials = ["<A>"]', 'added = ["self."]', 'digits = "single"')
    auto = reloaded(original, tmp_path)
    assert_same_ids(auto, lambda text: original.tokenize(text).ids.tolist())
    assert auto.decode(auto.encode("a<A>self.b", add_special_tokens=False)) == "a<A>self.b"


def test_a_template_goes_along_and_no_post_processor_is_made_up(tmp_path):
    template = "{{ messages[0].content }}{{ eos_token }}"
    original = cooked("demo-fim-bpe", f'chat_template = "{template}"', 'eos = "<|endoftext|>"')
    auto = reloaded(original, tmp_path)
    chat = auto.apply_chat_template([{"role": "user", "content": "Hi"}], tokenize=False)
    assert chat == "Hi<|endoftext|>"
    assert auto.encode(TEXTS[0]) == original.tokenize(TEXTS[0]).ids.tolist()


class Bytes:
    def encode(self, text):
        return list(text.encode())

    def decode(self, ids):
        return bytes(ids).decode(errors="replace")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: "cl100k-starcoder", r"<\|endofprompt\|> and <jupyter_code> share id 100280"),
        (lambda: Bytes(), "A Python class"),
        (lambda: pieces("unigram"), "equally likely splits"),
        (lambda: "demo-symbol-bpe", "merges in sweeps"),
        (lambda: cooked(encoding(), 'specials = ["the"]'), "the has the ids"),
        # To tokenizers, (?m) lets the dot match a newline.
        (lambda: encoding(r"(?m).{1,9}|\n"), "it gives other ids at"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_converted_is_refused_and_leaves_nothing(make, words, tmp_path):
    with pytest.raises(explorer.ExplorerError, match=words):
        explorer.load(make()).save(tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_nothing_is_overwritten_unasked(tmp_path):
    tokenizer = explorer.load("demo-fim-bpe")
    (tmp_path / "tokenizer_config.json").write_text("mine")
    (tmp_path / "model.safetensors").write_text("weights")
    with pytest.raises(explorer.ExplorerError, match=r"tokenizer_config\.json exists"):
        tokenizer.save(tmp_path)
    assert (tmp_path / "tokenizer_config.json").read_text() == "mine"
    assert not (tmp_path / "tokenizer.json").exists()
    tokenizer.save(tmp_path, force=True)
    assert "tokenizer_class" in json.loads((tmp_path / "tokenizer_config.json").read_text())
    assert (tmp_path / "model.safetensors").read_text() == "weights"
    (tmp_path / "added_tokens.json").write_text("{}")
    with pytest.raises(explorer.ExplorerError, match="of another tokenizer"):
        tokenizer.save(tmp_path, force=True)


def settings_of(auto):
    names = ("model_max_length", "padding_side", "truncation_side", "model_input_names")
    return {name: getattr(auto, name) for name in names} | auto.special_tokens_map


def checkpoint(folder, config=None, **settings):
    folder.mkdir()
    (folder / "tokenizer.json").write_bytes(FIM)
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    (folder / "config.json").write_text(json.dumps(config or {}))
    return folder


@pytest.mark.parametrize("prefix", ["", "transformers:"])
@pytest.mark.parametrize("name", ["BertTokenizer", "GPT2Tokenizer"])
@pytest.mark.transformers5
def test_settings_and_the_defaults_of_the_class_are_kept(name, prefix, tmp_path):
    stated = {"model_max_length": 77, "padding_side": "left", "truncation_side": "left"}
    stated |= {"processor_class": "LlavaProcessor", "vocab_size": 900, "tokenizer_class": name}
    source = checkpoint(tmp_path / "in", **stated)
    (source / "generation_config.json").write_text("{}")
    if name == "BertTokenizer":
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "##a"]
        wordpiece = tokenizers.BertWordPieceTokenizer({word: n for n, word in enumerate(words)})
        wordpiece.save(str(source / "tokenizer.json"))
    notes = explorer.load(f"{prefix}{source}").save(tmp_path / "out")
    before, after = (AutoTokenizer.from_pretrained(tmp_path / part) for part in ("in", "out"))
    assert settings_of(after) == settings_of(before)
    assert after.init_kwargs["processor_class"] == "LlavaProcessor"
    assert f"the class {name}, vocab_size" in " ".join(notes)
    assert "the model's own: generation_config.json" in " ".join(notes)


def test_a_setting_that_transformers_refuses_is_traced_to_its_file(tmp_path):
    with pytest.raises(explorer.ExplorerError, match=r"own tokenizer_config\.json.*Padding side"):
        explorer.load(checkpoint(tmp_path / "in", padding_side="middle")).save(tmp_path / "out")


def test_gpt2_keeps_its_eos():
    assert convert(explorer.load("gpt2")).config["eos_token"] == "<|endoftext|>"


def test_an_extension_keeps_its_settings_and_its_export(tmp_path):
    source = checkpoint(tmp_path / "in", tokenizer_class="GPT2Tokenizer", model_max_length=77)
    extended = explorer.extend(source, files.SAMPLES, add=5)
    packed, notes = save.zipped(extended, "out")
    zipfile.ZipFile(io.BytesIO(packed)).extractall(tmp_path)
    auto = AutoTokenizer.from_pretrained(tmp_path / "out")
    assert (auto.eos_token, auto.model_max_length, len(auto)) == ("<|endoftext|>", 77, 905)
    export = (tmp_path / "out" / "new_tokens.json").read_text("utf-8")
    assert export == extended.report.files["new_tokens.json"]
    assert "llama.cpp's converter" in " ".join(notes)


@pytest.mark.transformers5
def test_the_config_beside_the_saved_files_is_part_of_what_is_checked(tmp_path):
    folder = checkpoint(tmp_path / "model", {"model_type": "qwen2"})
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    tokenizer = explorer.load("demo-fim-bpe")
    with pytest.raises(explorer.ExplorerError, match=r"with the config\.json in"):
        tokenizer.save(folder, force=True)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before
    (folder / "config.json").write_text('{"model_type": "llama", "eos_token_id": 3}')
    tokenizer.save(folder, force=True)
    auto = AutoTokenizer.from_pretrained(folder)
    assert_same_ids(auto, lambda text: tokenizer.tokenize(text).ids.tolist())


@pytest.mark.parametrize("name", ["tekken.json", "additional_chat_templates"])
def test_a_left_over_file_that_would_overrule_ours_is_refused(name, tmp_path):
    (tmp_path / name).touch()
    with pytest.raises(explorer.ExplorerError, match=f"holds {name}"):
        explorer.load("demo-fim-bpe").save(tmp_path, force=True)


def test_a_template_is_saved_where_typed_specials_do_not_match(tmp_path):
    template = "{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
    recipe = 'version = 1\nbase = "demo-fim-bpe"\nmatch_specials = false\neos = "<|endoftext|>"\n'
    (tmp_path / "r.toml").write_text(f'{recipe}chat_template = "{template}"')
    tok = explorer.load(tmp_path / "r.toml")
    assert any("chat template is plain text" in note for note in tok.save(tmp_path / "out"))
    config = json.loads((tmp_path / "out" / "tokenizer_config.json").read_bytes())
    assert (config["chat_template"], config["split_special_tokens"]) == (template, True)
    assert explorer.chat(tok, [{"role": "user", "content": "Hi"}]).tokens.ids[-1] == tok.role_id(
        "eos"
    )
