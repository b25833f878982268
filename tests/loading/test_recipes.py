"""Recipes on every kind of base, against each base's own library."""

import json
import re
import shutil
import tomllib

import pytest
import regex
import sentencepiece
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.loading import catalogue
from explorer.loading.recipes import split_rules
from explorer.loading.recipes.recipe import Recipe, with_value
from tests.machine import ROOT
from tests.tools.design.bases import cooked, encoding

GOLDEN = ROOT / "tests" / "data" / "golden"
TEXT = "def f(x):\n    return <A> self.name<B1>  # 1234567\n"


def ids(tokenizer, text=TEXT, **options):
    return tokenizer.tokenize(text, **options).ids.tolist()


def cut(tokenizer, text):
    result = tokenizer.tokenize(text)
    spans = zip(result.starts, result.ends, strict=True)
    return [result.source[start:end].decode() for start, end in spans]


@pytest.mark.parametrize("base", ["demo-fim-bpe", "bert", "t5"])
def test_tokens_are_added_as_tokenizers_adds_them(base):
    reference = tokenizers.Tokenizer.from_str(explorer.load(base).engine.library.to_str())
    reference.add_special_tokens(["<A>", "<B0>", "<B1>"])
    reference.add_tokens(["self.", "re"])
    made = cooked(base, 'specials = ["<A>", "<B{0..1}>"]', 'added = ["self.", "re"]', 'pad = "<A>"')
    assert ids(made) == reference.encode(TEXT, add_special_tokens=False).ids
    assert made.role_id("pad") == reference.token_to_id("<A>")
    assert made.wrapping() == explorer.load(base).wrapping()
    assert made.role_id("pad") not in ids(made, specials="text")
    assert reference.token_to_id("self.") in ids(made, specials="text")


def test_stated_ids_are_kept_and_the_others_follow_them():
    for base in ("demo-fim-bpe", "gpt2", "mistral-v3"):
        made = cooked(base, "[specials]", '"<B1>" = "next"', '"<A>" = 60000')
        assert ids(made, "<A><B1>") == [60000, 60001]
        assert made.vocab_size == 60002
        assert ids(made, "def f") == ids(explorer.load(base), "def f")


def test_free_ids_of_a_rank_base_allow_for_the_shift():
    lines = ["shift = 2", 'specials = ["<|endoftext|>", "<A>"]', 'added = ["self."]']
    made = cooked(encoding(), *lines)
    assert ids(made, "<|endoftext|><A>self.!") == [2012, 2013, 2014, 2]
    assert made.tokenize("self.", specials="text").kind_counts["added"] == 1


def test_sentencepiece_gets_pieces_of_its_own_kinds():
    made = cooked("mistral-v3", 'specials = ["<A>"]', 'added = ["self.", "a b"]', 'pad = "<A>"')
    library = sentencepiece.SentencePieceProcessor(model_proto=made.engine.data)
    assert library.is_control(32768)
    assert ids(made, "x=self.a b") == library.encode("x=self.a b")
    assert ids(made, "x=self.a b")[-2:] == [32769, 32770]
    assert made.decode(ids(made, "x=self.a b")) == "x=self.a b"
    assert ids(made, "<A>") == [made.role_id("pad")] == [32768]
    assert ids(explorer.load("mistral-v3"), "<s>") != [1]


def test_a_special_that_a_recipe_adds_to_tekken_matches():
    assert ids(cooked("mistral-tekken", 'specials = ["<A>"]'), "<A>") == [131072]


def test_matching_specials_overrules_a_config_that_splits_them(tmp_path):
    shutil.copy(GOLDEN / "fim-bpe" / "tokenizer.json", tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"split_special_tokens": true}')
    assert cooked(tmp_path).facts.chat_specials == "text"
    assert cooked(tmp_path, "match_specials = true").facts.chat_specials == "parse"


def test_sentencepiece_can_give_single_digits(tmp_path):
    lines = [f"room {number} of 2024 has {number * 7} chairs" for number in range(200)]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_prefix=tmp_path / "m",
        vocab_size=60,
        model_type="bpe",
        minloglevel=2,
    )
    assert " 2024" in cut(explorer.load(tmp_path / "m.model"), "of 2024")
    assert cut(cooked(tmp_path / "m.model", 'digits = "single"'), "of 2024")[-4:] == list("2024")


@pytest.mark.parametrize("base", ["gpt2", "cl100k_base", "demo-fim-bpe"])
def test_a_digit_rule_holds_after_a_space_too(base):
    for choice, groups in [("single", "1 2 3 4 5"), ("left", "123 45"), ("right", "12 345")]:
        made = cooked(base, f'digits = "{choice}"')
        expected = [id_ for group in groups.split() for id_ in ids(explorer.load(base), group)]
        for before in ("", "x=", "x = ", "x =  ", "a", "\n\t"):
            assert ids(made, before + "12345")[-len(expected) :] == expected


def test_a_digit_rule_adds_no_prefix_space():
    assert "".join(cut(cooked("t5", 'digits = "single"'), "in 2024")) == "in 2024"
    made = cooked("t5", 'digits = "right"')
    assert made.decode(ids(made, "in 1234567 days")) == "in 1234567 days"


@given(st.text("12 a\n\t.²", max_size=30), st.sampled_from(["gpt2", "cl100k", "o200k"]))
def test_threes_from_the_right_are_those_of_a_written_number(text, name):

    pattern = split_rules.in_pattern(catalogue.pattern_for(name), "digits", "right")
    words = regex.findall(pattern, text)
    runs = regex.findall(r"\p{N}+", text)
    groups = [g[::-1] for run in runs for g in reversed(re.findall(".{1,3}", run[::-1]))]
    assert list(filter(split_rules.has_digit, words)) == groups
    assert "".join(words) == text


@pytest.mark.parametrize("pattern", ["gpt2", "cl100k", "o200k"])
def test_indentation_rules(pattern):
    base, text = encoding(pattern), "if a: \n        b"
    assert cut(cooked(base, 'indentation = "whole"'), text)[-2:] == [" " * 8, "b"]
    assert cut(cooked(base, 'indentation = "fours"'), text)[-3:] == [" " * 4, " " * 4, "b"]


@pytest.mark.parametrize("base", ["demo-fim-bpe", "mistral-v3", "gpt2"])
def test_a_chat_template(base):
    template = "{% for m in messages %}<A>{{ m.content }}{{ eos_token }}{% endfor %}"
    lines = [f"chat_template = '''{template}'''", 'specials = ["<A>", "<Z>"]', 'eos = "<Z>"']
    made = cooked(base, *lines)
    prompt = explorer.chat(made, [{"role": "user", "content": "Hi"}])
    assert prompt.text == "<A>Hi<Z>"
    assert prompt.tokens.ids[-1] == made.role_id("eos")
    assert explorer.load(base).facts.template is None


def test_a_recipe_can_change_granularity(tmp_path):
    shutil.copytree(GOLDEN / "symbol-bpe-word", tmp_path / "s")
    (tmp_path / "r.toml").write_text('version = 1\nbase = "s"\ngranularity = "byte"\nunk_id = 0')
    assert len(explorer.load(tmp_path / "r.toml").tokenize("usage")) == 5


def test_a_recipe_can_drop_the_prefix_space(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({"▁": 0, "a": 1, "▁a": 2}))
    (tmp_path / "merges.txt").write_text("▁ a\n", "utf-8")
    assert ids(cooked(tmp_path, "prefix_space = true"), "a a") == [2, 2]
    assert ids(cooked(tmp_path, "prefix_space = false"), "a a") == [1, 2]


TEMPLATE = "chat_template = '''\npattern = 1\n[specials]\n'''"


@pytest.mark.parametrize(
    ("base", "lines", "words"),
    [
        ("gpt2", ["patern = 'a'"], "line 3: patern is not a recipe key. Did you mean pattern"),
        ("gpt2", ["", "pattern = '('"], "line 4: The pattern is not a regular expression"),
        ("gpt2", ["pattern_prefix = 'a'", "pattern = '('"], "line 4: The pattern is not a"),
        ("gpt2", ["pattern_prefix = '('", "pattern = 'a'"], "line 3: The pattern is not a"),
        ("gpt2", [TEMPLATE, "pattern = '('"], "line 7: The pattern is not a"),
        ("gpt2", [r"pattern_prefix = '\d*'"], "line 3: The pattern matches an empty text"),
        ("gpt2", [r'pattern = "\d+"', ""], "line 3: .*not valid TOML.*single quotes"),
        ("gpt2", ["pattern = 'a", "shift = 1", ""], "line 3: .*not valid TOML"),
        ("gpt2", ["chat_template = '''a", "b = 1"], "line 3: .*not valid TOML"),
        ("gpt2", ["specials = [", '"<a>",', ""], "line 3: .*not valid TOML"),
        ("gpt2", ["", "oops"], "line 4: .*not valid TOML"),
        ("gpt2", ["# note", "shift ="], "line 4: .*not valid TOML"),
        ("gpt2", ["shift = 'four'"], "line 3: shift must be a whole number"),
        ("gpt2", ["bos = '<nope>'"], "line 3: '<nope>' is not in the vocabulary"),
        ("gpt2", ["lowercase = true"], "line 3: lowercase needs a WordPiece base"),
        ("gpt2", ["[specials]", "'' = 50257"], "line 4: each token needs a name and an id"),
        ("gpt2", ["[specials]", "'<{0..9999999}>' = 50257"], "line 4: a range must count up"),
        ("gpt2", ["[specials]", "shift = 4"], "line 4: shift is inside"),
        ("gpt2", ["[specials]", "a = 1", "[reserved]", "a = -1"], "line 6: each token needs"),
        ("gpt2", ["[specials]", r'"\u003cx>" = 10000000'], "line 4: .*below 10,000,000"),
        ("gpt2", ["specials = { a = 1, '<{0..9}>' = 9999995 }"], "line 3: .*id 10,000,004"),
        ("gpt2", ["name = 'a'", "shift = 9999999"], "line 4: the shift .*below 10,000,000"),
        ("gpt2", ["pad_to_multiple = 4000000000"], "line 3: padding .*below 10,000,000"),
        ("gpt2", ["digits = 'threes'"], 'line 3: digits cannot be .*"single"'),
        ("gpt2", [r"pattern = '\w+|\W'", "digits = 'left'"], "line 4: .*cannot hold here"),
        ("gpt2", ["specials = ['a1']", "added = [", "'b',", "'a1']"], "line 6: a1 is in specials"),
        ("demo-fim-bpe", ["[specials]", "'<A>' = 4"], r"line 4: id 4 is taken by <\|pad"),
        ("demo-fim-bpe", ["[specials]", "'<|pad|>' = 950"], "line 4: .* has id 4 already"),
        ("t5", ["[specials]", "'<A>' = 40000"], "line 3: a Unigram's ids can have no gap"),
        ("t5", ["indentation = 'whole'"], "line 3: .*cannot hold here"),
        ("mistral-v3", ["shift = 1"], "line 3: shift needs a rank-based base"),
        ("mistral-v3", ["digits = 'left'"], "line 3: SentencePiece has no split pattern"),
        ("demo-symbol-bpe", ["specials = ['<A>']"], "line 3: specials needs a tokenizer.json"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_gets_its_line_and_its_cause(base, lines, words):
    with pytest.raises(explorer.ExplorerError, match=f"^r.toml, {words}") as caught:
        cooked(base, *lines)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("start", ["", "\ufeff", '"name" = """\nold""" # mine\r\n'])
def test_an_edit_changes_one_key_and_keeps_the_layout(start):
    rest = f"version=1  # note\r\n{TEMPLATE}\nbase='gpt2'\n[specials]\nname2 = 7\n"
    edited = with_value(start + rest, "name", 'a "b"')
    assert tomllib.loads(edited) == {**tomllib.loads(rest), "name": 'a "b"'}
    assert all(line in edited for line in rest.splitlines())


def test_a_flood_of_dotted_keys_is_refused_before_tomlkit_sees_it():
    with pytest.raises(explorer.ExplorerError, match="over 200 dotted keys"):
        Recipe.parse("r.toml", "".join(f"a.b{n} = 1\n" for n in range(5000)))


def test_only_the_known_version_is_read():
    with pytest.raises(explorer.ExplorerError, match=r"line 2: .*must say version = 1"):
        Recipe.parse("r.toml", 'base = "gpt2"\r\nversion = 2\r\n')


@given(st.text("[]{}'\"\\#=,.\n a1", max_size=40))
def test_any_text_gets_a_line_that_it_has(text):
    with pytest.raises(explorer.ExplorerError) as caught:
        Recipe.parse("r.toml", text)
    assert 1 <= int(re.match(r"r.toml, line (\d+)", str(caught.value))[1]) <= text.count("\n") + 1
