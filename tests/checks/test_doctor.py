import json
import random
from unittest import mock

import pytest
from tokenizers import (
    AddedToken,
    ByteLevelBPETokenizer,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
)

import explorer
from explorer.checks import all_checks
from explorer.checks.registry import Checklist
from explorer.checks.text import text_checks
from explorer.checks.tokenizer import in_transformers, vocabulary
from tests import references
from tests.cases import CASES, source_of
from tests.checks.examples import assert_examples_show_their_faults
from tests.engines.test_custom import Llamaish, Wrapper
from tests.loading.test_files import FIM, written
from tests.references import DATA

SLOW = ("unreachable-token",)
# By case: the findings that it must get, with words that each must say.
MUST_FIND = {
    3: {"round-trip": "A space is inserted after </s>"},
    4: {"double-bos": "first came from the post-processor and the second from the text"},
    5: {"special-split": "normalized=true, and a Prepend normalizer"},
    7: {"special-lookalike": "<|im_start|>, <|im_end|> look special"},
    8: {"pad-is-eos": "both id 2"},
    9: {"stored-truncation": "to 5 tokens", "stored-padding": "to 5 tokens"},
    10: {"dropped-text": "newline, tab, repeated space"},
    11: {"unknown-token": "(id 2) stands in 2 places, for “{”, “}”"},
    12: {"missing-bytes": "252 of 256", "missing-unk": "no unknown token", "dropped-text": "“z”"},
    13: {"missing-decoder": "The ids are right, but decoding is wrong"},
    14: {"unreachable-token": "id 4 “cat”"},
    15: {"missing-bytes": "254 of 256"},
}


def found(*args, also=(), **options):
    """The findings by code. The slow checks are run only if named in `also`."""
    wanted = {c: f for c, f in all_checks.TOKENIZER_CHECKS.items() if c not in SLOW or c in also}
    with (
        mock.patch.object(all_checks, "TOKENIZER_CHECKS", Checklist(wanted)),
        mock.patch.object(in_transformers, "CHECKS", Checklist()),
    ):
        return {finding.code: finding for finding in explorer.check(*args, **options)}


@pytest.mark.parametrize("number", range(len(CASES)))
def test_case(number, tmp_path):
    case = CASES[number]
    tokenizer = explorer.load(source_of(number, tmp_path))
    if "ids" in case:
        assert tokenizer.tokenize(case["text"], bos_eos=case["bos_eos"]).ids.tolist() == case["ids"]
    else:
        with pytest.raises(explorer.ExplorerError, match="byte 0x77"):
            tokenizer.tokenize(case["text"])
    findings = found(tokenizer, case["text"], case["bos_eos"], also=MUST_FIND.get(number, ()))
    for code, words in MUST_FIND.get(number, {}).items():
        assert words in findings[code].message
    assert all(finding.fix for finding in findings.values())
    assert_examples_show_their_faults(tokenizer, findings.values())


def test_the_cases_finer_points():
    assert found("smollm2")["pad-is-eos"].severity == "warning"
    assert "special-lookalike" not in found("smollm2", CASES[7]["text"])
    assert "unreachable-token" not in found(DATA / "cases" / "ignore_merges.json", also=SLOW)
    assert found(DATA / "cases" / "no_alphabet.json", "red zed")["dropped-text"].spans == [(4, 5)]
    assert found("t5", "left</s>right")["round-trip"].versus == ("left</s>right", "left</s> right")


@pytest.mark.parametrize(
    "name", ["gpt2", "cl100k_base", "o200k_base", "mistral-v3", "bert", "t5", "smollm2"]
)
def test_no_false_alarms(name):
    report = explorer.check(name)
    assert [finding for finding in report if finding.severity == "error"] == []
    assert_examples_show_their_faults(explorer.load(name), report)
    assert len({finding.code for finding in report} | {*report.passed, *report.skipped}) == len(
        all_checks.CODES - {"server-note"}
    )


@pytest.mark.parametrize(
    "name", ["cl100k-starcoder", "gpt2-digits", "smollm2-added-words", "demo-symbol-bpe"]
)
def test_the_examples_of_the_faulty_recipes(name):
    assert_examples_show_their_faults(explorer.load(name), found(name).values())


def test_the_example_of_a_refusal_is_the_part_that_is_refused():
    name = DATA / "cases" / "missing_bytes.tiktoken"
    letter = explorer.load(name).decode([0])
    assert "猫" in found(name, letter * 500 + "猫")["round-trip"].example


def test_what_is_by_design_says_so():
    finding = found("bert", "Hello")["round-trip"]
    assert finding.severity == "info"
    assert "By design, the normalizer lower-cases" in finding.message


def test_faults_are_found_whatever_the_name(tmp_path):
    def renamed(base):
        return found(written(tmp_path, {"r.toml": f'version = 1\nbase = "{base}"'}) / "r.toml")

    assert "100280" in renamed("cl100k-starcoder")["id-collision"].message
    digits = renamed("gpt2-digits")
    assert "50256" in digits["id-gap"].message
    assert "<|pad|>" in digits["special-never-matched"].message
    assert "123|456|7, but x = 1234567 is cut 123|45|67" in digits["digit-grouping"].message


def test_a_required_token_that_is_missing(tmp_path):
    recipe = 'version = 1\nbase = "t.json"\nrequired = ["<|pad|>", "<|fim_middle|>"]'
    written(tmp_path, {"r.toml": recipe, "t.json": FIM.replace(b"fim_middle", b"other")})
    finding = found(tmp_path / "r.toml")["required-token-missing"]
    assert (finding.severity, finding.example) == ("error", "<|fim_middle|>")
    assert found(tmp_path / "t.json")["required-token-missing"].severity == "warning"


@pytest.mark.parametrize(
    "config",
    [{"eos_token": "</s>"}, {"added_tokens_decoder": {"3": {"content": "<|pad|>"}}}],
)
def test_a_config_that_disagrees(config, tmp_path):
    written(tmp_path, {"tokenizer.json": FIM, "tokenizer_config.json": json.dumps(config)})
    assert found(tmp_path)["config-mismatch"].severity == "error"


def test_an_added_token_that_the_byte_decoder_corrupts():
    library = references.hub_tokenizer("openai-community/gpt2")
    library.add_tokens(["Začnimo", AddedToken("<w>", single_word=True)])
    findings = found(library)
    assert "Začnimo" in findings["added-token-corrupt"].message
    assert "single_word" in findings["special-split"].message


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("The end is ", {"trailing-space"}),
        ("ad\u200bmin", {"invisible-character"}),
        ("\ufeffx", {"invisible-character"}),
        ("a\r\nb 👩\u200d👧 x[MAX] <div>", set()),
        ("", set()),
    ],
)
def test_findings_about_a_text(text, codes):
    assert set(found("gpt2", text)) - {"digit-grouping"} == codes


def test_a_users_class_is_probed_too():
    class Mangling(Wrapper):
        def decode(self, ids):
            return super().decode(ids).replace("e", "3")

    assert found(Mangling)["round-trip"].severity == "error"
    for sound in (Wrapper, Llamaish):
        report = explorer.check(sound, bos_eos=True)
        assert {"round-trip", "missing-unk"} <= set(report.passed)
        assert ("unreachable-token" in report.skipped) == (sound is Llamaish)
        assert all(finding.severity != "error" for finding in report)


def test_a_check_that_cannot_see_the_vocabulary_has_not_passed():
    class Hiding(Llamaish):
        special_tokens = {"<|pad|>": 500}  # noqa: RUF012

    report = explorer.check(Hiding, "x ")
    assert explorer.load(Hiding).facts.specials
    assert {
        "id-collision",
        "id-gap",
        "unknown-token",
    } <= report.unchecked.keys() - report.passed.keys()
    assert "Not checked: id-collision, id-gap" in report.verdict()


def test_weights_that_were_not_read_are_not_said_not_to_apply():
    report = explorer.check("gpt2")
    assert "untrained-token" in report.unchecked.keys() - set(report.not_applicable)
    assert (report.ok, report.verdict().endswith("untrained-token.")) == (True, True)
    assert not explorer.check(DATA / "cases" / "ignore_merges.json").unchecked


def test_a_marker_is_found_after_any_number_of_sound_ones():
    assert "special-lookalike" in found("gpt2", "<|endoftext|>" * 6000 + "<|im_end|>")


@pytest.mark.parametrize("decoder", [decoders.Metaspace(), decoders.WordPiece(), decoders.Fuse()])
def test_a_wrong_decoder_is_not_put_down_to_the_normalizer(decoder):
    library = Tokenizer.from_str(FIM.decode())
    library.normalizer = normalizers.NFC()
    assert found(library, "cafe\u0301 x")["round-trip"].severity == "info"
    library.decoder = decoder
    for text in (None, "two words", "cafe\u0301 x"):
        finding = found(library, text)["round-trip"]
        assert finding.severity == "error"
        assert "The decoder" in finding.message


def text_codes(name, text, **options):
    tokenizer = explorer.load(name)
    tokens = tokenizer.tokenize(text, **options)
    return {finding.code: finding for finding in text_checks.text_findings(tokenizer, tokens)}


def test_what_lossy_leaves_out_the_round_trip_finds():
    assert not explorer.load("bert").tokenize("it's").lossy
    finding = text_codes("bert", "it's")["round-trip"]
    assert (finding.severity, finding.versus[0]) == ("info", "it's")


def test_double_bos_needs_a_library_that_adds_one():
    assert "double-bos" not in text_codes("smollm2", "<|im_start|>user\nHi", bos_eos=True)
    assert "double-bos" in text_codes("mistral-v3", "<s>Hi", specials="parse", bos_eos=True)
    assert found("bert", "[CLS] hi", True)["double-bos"].opens.bos_eos


@pytest.mark.parametrize("seed", range(12))
def test_a_few_merges_of_digits_are_no_digit_rule(seed):
    chance = random.Random(seed)
    words = [f" {chance.randrange(10 ** chance.randint(1, 3))}" for _ in range(2 + seed)]
    library = ByteLevelBPETokenizer()
    library.train_from_iterator(words * 3, vocab_size=300, show_progress=False)
    for finding in vocabulary.digit_grouping(explorer.load(library)):
        assert finding.severity == "info"


@pytest.mark.parametrize(
    ("text", "unstable"),
    [
        ("x = np.ara", True),
        ("x = np.", True),
        ("see http:", True),
        ("def f():\n  ", True),
        ("Hello world", False),
        ("What is a token?", False),
        ("It was in 2024.", False),
        ("print(x)\n", False),
    ],
)
def test_an_unstable_ending_is_for_check_alone(text, unstable):
    tokenizer = explorer.load("cl100k_base")
    findings = list(text_checks.unstable_ending(tokenizer, tokenizer.tokenize(text)))
    assert bool(findings) == unstable
    assert "unstable-ending" not in text_codes("cl100k_base", text)


@pytest.mark.parametrize(
    ("part", "value", "severity", "cause"),
    [
        ("normalizer", normalizers.Replace("ï", ""), "warning", "normalizer"),
        ("normalizer", normalizers.Replace("  ", ""), "warning", "normalizer"),
        ("pre_tokenizer", pre_tokenizers.Split("ï", "removed"), "error", "pre-tokenizer"),
        ("normalizer", normalizers.Lowercase(), "error", "vocabulary"),
    ],
)
def test_dropped_text_names_its_cause(part, value, severity, cause):
    letters = "cat x" if cause == "vocabulary" else "cat xï"
    library = Tokenizer(models.BPE({letter: id_ for id_, letter in enumerate(letters)}, []))
    setattr(library, part, value)
    finding = text_codes(library, "x caït  x")["dropped-text"]
    assert (finding.severity, cause in finding.fix) == (severity, True)


def test_a_lost_byte_is_named_as_one():
    alphabet = set(pre_tokenizers.ByteLevel.alphabet()) - {"Ã"}
    library = Tokenizer(models.BPE({piece: id_ for id_, piece in enumerate(alphabet)}, []))
    library.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    assert (
        "1 byte of the text. Lost: byte 0xC3. " in text_codes(library, "é")["dropped-text"].message
    )


def test_ids_are_no_text_to_check():
    with pytest.raises(explorer.ExplorerError, match=r"tok\.decode\(ids\)"):
        explorer.check("gpt2", [1, 2])
