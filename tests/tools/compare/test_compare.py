import copy
import json
import random
import re

import pytest
import tokenizers
from gguf import TokenType
from tokenizers import (
    AddedToken,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

import explorer
from explorer.checks.probe_texts import shrink
from explorer.corpus.files import SAMPLES
from explorer.tools.compare import compare
from explorer.tools.compare.user_data import TextsAndChats
from tests import references
from tests.engines import ggufs
from tests.engines.test_custom import Llamaish

TEXTS = [path.read_text("utf-8") for path in sorted(SAMPLES.glob("*/*.*"))]


def trained(model, trainer, pre_tokenizer, decoder):
    library = tokenizers.Tokenizer(model)
    library.pre_tokenizer, library.decoder = pre_tokenizer, decoder
    library.train_from_iterator(TEXTS, trainer)
    return json.loads(library.to_str())


@pytest.fixture(scope="module")
def bpe():
    """A small byte-level BPE, as its tokenizer.json."""
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=1500, initial_alphabet=alphabet, special_tokens=["<s>"], show_progress=False
    )
    split = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return trained(models.BPE(), trainer, split, decoders.ByteLevel())


def library_of(description):
    return tokenizers.Tokenizer.from_str(json.dumps(description))


def compared(old, new, texts=()):
    """Every example of other ids is held to the two libraries."""
    report = compare(explorer.load(old), explorer.load(new), TextsAndChats(texts))
    for finding in report:
        if finding.code == "encodes-differently":
            special = finding.opens.bos_eos
            ids = [
                one.encode(finding.example, add_special_tokens=special).ids for one in (old, new)
            ]
            assert ids[0] != ids[1]
    return report


def errors(report):
    return [(finding.code, finding.stage) for finding in report if finding.severity == "error"]


def split_by(*steps):
    return pre_tokenizers.Sequence([*steps, pre_tokenizers.ByteLevel(add_prefix_space=False)])


@pytest.mark.parametrize(
    ("part", "value", "stage"),
    [
        ("normalizer", normalizers.NFC(), "normalizer"),
        ("normalizer", normalizers.Lowercase(), "normalizer"),
        ("normalizer", normalizers.Replace("\r\n", "\n"), "normalizer"),
        ("normalizer", normalizers.Strip(left=False), "normalizer"),
        ("normalizer", normalizers.Replace("‰", "%"), "normalizer"),
        ("pre_tokenizer", split_by(pre_tokenizers.Digits(True)), "split"),
        ("pre_tokenizer", pre_tokenizers.ByteLevel(add_prefix_space=True), "split"),
        (
            "post_processor",
            processors.TemplateProcessing("<s> $A", None, [("<s>", 0)]),
            "post-processor",
        ),
    ],
)
def test_a_changed_stage_is_named_once_with_a_tiny_example(bpe, part, value, stage):
    new = library_of(bpe)
    setattr(new, part, value)
    report = compared(library_of(bpe), new)
    assert errors(report) == [("encodes-differently", stage)]
    assert len(report[0].example) <= 3


def lose_a_merge(model, chance):
    del model["merges"][chance.randrange(len(model["merges"]))]


def postpone_a_merge(model, chance):
    model["merges"].append(model["merges"].pop(chance.randrange(300)))


def swap_two_rivals(model, chance):
    merges = model["merges"]
    rivals = [(a, b) for a in range(200) for b in range(a) if merges[a][1] == merges[b][0]]
    # The split keeps other pairs from ever meeting.
    a, b = chance.choice(
        [(a, b) for a, b in rivals if re.fullmatch("Ġ?[a-z]+", merges[a][0] + "".join(merges[b]))]
    )
    merges[a], merges[b] = merges[b], merges[a]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("change", [lose_a_merge, postpone_a_merge, swap_two_rivals])
def test_a_changed_merge_is_caught(bpe, change, seed):
    old = copy.deepcopy(bpe)
    old["model"]["ignore_merges"] = seed % 2 == 1
    new = copy.deepcopy(old)
    change(new["model"], random.Random(seed))
    report = compared(library_of(old), library_of(new))
    assert errors(report) == [("encodes-differently", "merges")]


@pytest.mark.slow
def test_one_lost_merge_in_fifty_thousand_and_gpt2_against_itself():
    hub = references.hub_tokenizer("openai-community/gpt2")
    report = explorer.compare("gpt2", hub)
    assert report == []
    assert "each token's own text" in report.passed["encodes-differently"]

    changed = json.loads(hub.to_str())
    del changed["model"]["merges"][43_210]
    report = explorer.compare("gpt2", library_of(changed))
    assert errors(report) == [("encodes-differently", "merges")]
    assert hub.encode(report[0].example).ids != library_of(changed).encode(report[0].example).ids


def test_a_changed_score_is_caught():
    trainer = trainers.UnigramTrainer(vocab_size=1200, unk_token="?", show_progress=False)
    old = trained(models.Unigram(), trainer, pre_tokenizers.Metaspace(), decoders.Metaspace())
    new = copy.deepcopy(old)
    next(entry for entry in new["model"]["vocab"] if entry[0] == "er")[1] -= 1
    assert errors(compared(library_of(old), library_of(new))) == [("encodes-differently", "model")]


def test_swapped_and_removed_tokens(bpe):
    new = copy.deepcopy(bpe)
    vocab = new["model"]["vocab"]
    vocab["a"], vocab["b"] = vocab["b"], vocab["a"]
    report = compared(library_of(bpe), library_of(new))
    assert errors(report) == [("ids-moved", None), ("encodes-differently", "ids")]
    assert f"“a” from {vocab['b']} to {vocab['a']}" in report[0].message

    new = copy.deepcopy(bpe)
    del new["model"]["vocab"]["".join(new["model"]["merges"].pop())]
    assert ("tokens-removed", None) in errors(compared(library_of(bpe), library_of(new)))


def test_added_tokens_only_warn_and_hide_nothing(bpe):
    new = library_of(bpe)
    new.add_tokens(["tur", "in", AddedToken("<x>", rstrip=True)])
    report = compared(library_of(bpe), new, TEXTS[:3])
    assert {(f.code, f.severity) for f in report} == {
        ("tokens-added", "warning"),
        ("encodes-differently", "warning"),
    }
    changed = json.loads(new.to_str())
    changed["model"]["merges"].remove(["e", "d"])
    assert errors(compared(library_of(bpe), library_of(changed))) == [
        ("encodes-differently", "merges")
    ]


def test_a_special_that_now_strips_and_a_wrong_decoder(bpe):
    new = copy.deepcopy(bpe)
    new["added_tokens"][0]["rstrip"] = True
    new["decoder"] = {"type": "Fuse"}
    assert errors(compared(library_of(bpe), library_of(new))) == [
        ("encodes-differently", "added tokens"),
        ("decodes-differently", None),
    ]


def test_the_users_own_text_is_tried(bpe):
    new = library_of(bpe)
    new.normalizer = normalizers.Replace("zebra crossing", "crosswalk")
    report = compared(library_of(bpe), new, ["Mind the zebra crossing, please."])
    assert [finding.example for finding in report] == ["zebra crossing"]


def test_roles_and_templates(bpe, tmp_path):
    template = "{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
    configs = {
        "old": {"chat_template": template, "eos_token": "<s>", "pad_token": "<s>"},
        "new": {"chat_template": template.replace("content", "content | trim"), "eos_token": "<s>"},
    }
    for name, config in configs.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "tokenizer.json").write_text(json.dumps(bpe))
        (tmp_path / name / "tokenizer_config.json").write_text(json.dumps(config))
    report = explorer.compare(tmp_path / "old", tmp_path / "new")
    assert [(f.code, f.severity) for f in report] == [
        ("template-differs", "error"),
        ("roles-differ", "warning"),
    ]
    assert report[0].opens.messages[0]["content"] == " Hi \n"


def test_classes_are_compared_without_their_vocabularies():
    class Lowering(Llamaish):
        def encode(self, text, **options):
            return super().encode(text.lower(), bos=False, eos=False)

    report = explorer.compare(Llamaish, Lowering)
    assert ("encodes-differently", None) in errors(report)
    assert "ids-moved" in report.skipped


def test_shrinking():
    assert shrink("one Two three", lambda text: "w" in text and "r" in text) == "wr"


@ggufs.needs_llama_cpp
def test_a_file_against_its_gguf(bpe, tmp_path):
    def converted(split):
        def fill(writer):
            vocab = bpe["model"]["vocab"]
            writer.add_tokenizer_model("gpt2")
            writer.add_tokenizer_pre(split)
            writer.add_token_list(sorted(vocab, key=vocab.get))
            writer.add_token_types([TokenType.CONTROL] + [TokenType.NORMAL] * (len(vocab) - 1))
            writer.add_token_merges([" ".join(merge) for merge in bpe["model"]["merges"]])
            writer.add_bos_token_id(0)
            writer.add_eos_token_id(0)
            writer.add_add_bos_token(False)

        return explorer.compare(library_of(bpe), ggufs.write(tmp_path / f"{split}.gguf", fill))

    assert converted("gpt-2") == []
    assert ("encodes-differently", None) in errors(converted("llama-bpe"))
