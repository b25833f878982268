"""A trainer's ids and labels, pairs, completions and words, through the one list of checks."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.checks.record import id_checks
from explorer.checks.record.run import merged, run_checks
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.trainer.batches import split
from explorer.prompts.trainer.examples import example_of
from explorer.prompts.trainer.id_row import laid_out
from explorer.prompts.trainer.reencoding import difference_of
from explorer.tools.training_record import record_prompt
from tests import references

END_OF_TURN, X = 2, -100
TURNS = [("user", "Half of 18?"), ("assistant", "Nine."), ("user", "Sure?"), ("assistant", "Yes.")]
MESSAGES = [{"role": role, "content": content} for role, content in TURNS]


@pytest.fixture(scope="module")
def smol():
    return explorer.load("smollm2")


@pytest.fixture(scope="module")
def sound(smol):
    """The ids of a chat, and labels that train its replies."""
    prompt = explorer.chat(smol, MESSAGES)
    return prompt.ids, np.where(prompt.mask, prompt.ids, X).tolist()


def codes(tok, record, template=None, limit=None):
    example = example_of(tok, record, template, limit)
    report = merged([run_checks(one) for one in (*example.boundaries, *example.sequences)])
    return [finding.code for finding in report] + [f"({code})" for code in report.broken]


@pytest.mark.parametrize("template", ["{{ raise_exception('No.') }}", "{{ .Prompt }}"])
def test_ids_whose_replies_cannot_be_found_are_no_pass(smol, sound, template):
    broken = Tokenizer("broken", smol.engine, replace(smol.facts, template=template, templates={}))
    record = {"input_ids": sound[0], "labels": sound[0]}
    assert codes(broken, record) == [
        f"({code})"
        for code in ("nothing-trained", "not-the-template", "mask-irregular", "prompt-trained")
    ]


def test_a_given_template_says_where_the_replies_are_among_ids(smol):
    template = "{% for m in messages %}<|im_start|>{{ m.role | upper }}:{{ m.content }}<|im_end|>"
    template += "{% endfor %}{% if add_generation_prompt %}<|im_start|>ASSISTANT:{% endif %}"
    prompt = explorer.chat(smol, MESSAGES, template=template)
    inverted = {"input_ids": prompt.ids, "labels": np.where(prompt.mask, X, prompt.ids).tolist()}
    assert "nothing-trained" in codes(smol, inverted, template)


def test_a_generation_prompt_is_not_ignored_in_silence(smol):
    prompt = explorer.chat(smol, {"text": "Hi"}, add_generation_prompt=True)
    assert [finding.code for finding in prompt.findings] == ["option-ignored"]


def test_each_fault_of_ids_and_labels(smol, sound):
    ids, labels = sound
    ones, pads, no_stop = [1] * len(ids), [END_OF_TURN] * 3, [X if n == 2 else n for n in labels]
    inverted = [id_ if label == X else X for id_, label in zip(ids, labels, strict=True)]
    space, word = smol.encode(" "), smol.encode("free")
    cases = [
        ({"labels": labels}, []),
        ({"completion_mask": [label != X for label in labels]}, []),
        ({"input_ids": ids + pads, "labels": labels + [X] * 3}, []),
        ({"input_ids": pads + ids, "labels": [X] * 3 + labels}, []),
        ({"labels": [*labels[1:], X]}, ["labels-shifted"]),
        ({"labels": [X, *labels[:-1]]}, ["labels-shifted"]),
        ({"labels": [*labels[:-3], 500, *labels[-2:]]}, ["labels-differ"]),
        ({"labels": [X] * len(ids)}, ["nothing-trained"]),
        ({"labels": [*[X] * 20, 198, *[X] * (len(ids) - 21)]}, ["nothing-trained"]),
        ({"labels": inverted}, ["nothing-trained", "prompt-trained"]),
        ({"labels": labels, "attention_mask": [n != 2 for n in ids]}, ["padding-trained"]),
        ({"labels": no_stop}, ["stop-not-trained"]),
        ({"labels": ids}, ["prompt-trained"]),
        ({}, ["prompt-trained"]),
        ({"labels": labels[:35] + ids[35:]}, ["prompt-trained"]),
        ({"input_ids": ids[:-2], "labels": labels[:-2]}, ["end-cut-off"]),
        ({"input_ids": [1, *ids], "labels": [X, *labels]}, ["double-bos"]),
        ({"input_ids": [70000, *ids[1:]], "labels": labels}, ["id-out-of-range", "unknown-token"]),
        ({"input_ids": [X, *ids[1:]], "labels": labels}, ["id-out-of-range"]),
        ({"input_ids": [*word, *space, *word, 2]}, ["non-canonical"]),
        ({"input_ids": ids + ids, "labels": labels + labels}, ["(end-cut-off)"]),
        (
            {"input_ids": ids + pads, "labels": labels + pads, "attention_mask": [*ones, 0, 0, 0]},
            ["padding-trained"],
        ),
        (  # The collator masks by the id of padding, which is also EOS.
            {"input_ids": word + pads, "labels": word + [X] * 3, "attention_mask": [1, 0, 0, 0]},
            ["stop-not-trained"],
        ),
        ({"input_ids": word, "text": "free"}, ["stop-not-trained"]),
        ({"input_ids": word, "text": "free of charge<|im_end|>"}, ["end-cut-off"]),
        ({"input_ids": word}, ["text-goes-on"]),
        ({"input_ids": ids[25:], "labels": labels[25:]}, ["start-cut-off"]),
        ({"input_ids": ids[1:], "labels": labels[1:]}, ["not-the-template"]),
        ({"labels": [*labels[:-3], X, *labels[-2:]]}, ["mask-irregular"]),
    ]
    for columns, expected in cases:
        assert codes(smol, {"input_ids": ids} | columns) == expected, columns
    assert set(id_checks.CHECKS) <= {c for _, found in cases for c in found}


def test_a_limit_that_cuts_only_the_blank_after_the_end_is_no_error(smol, sound):
    record = {"input_ids": sound[0], "labels": [X] * (len(sound[0]) - 4) + sound[0][-4:]}
    assert codes(smol, record, limit=len(sound[0]) - 1) == ["too-long"]
    assert codes(smol, record, limit=len(sound[0]) - 2) == ["end-cut-off", "too-long"]


def test_a_text_that_fills_a_padded_batch_has_lost_its_end(smol):
    batch = {"input_ids": [[49, 42, 49], [49, 2, 2]], "attention_mask": [[1, 1, 1], [1, 1, 0]]}
    assert [codes(smol, row) for row in split(batch)] == [["end-cut-off"], []]


def test_a_finding_names_its_place(smol, sound):
    ids, labels = sound
    record = {"input_ids": [2, 2, *ids], "labels": [X, X, *labels[:-2], X, X]}
    prompt = explorer.chat(smol, [{"input_ids": ids, "labels": labels}, record])
    (finding,) = prompt.findings
    assert finding.spans == [(prompt.tokens.starts[-2], prompt.tokens.ends[-2])]
    assert (
        f"At index {len(ids)} of sequence 2 the end marker “<|im_end|>” is masked"
        in finding.message
    )


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"input_ids": [1, 2.5]}, "holds 2.5"),
        ({"input_ids": [1, [2]]}, r"holds \[2\]"),
        ({"input_ids": [1, 2**70]}, "no id"),
        ({"input_ids": "abc"}, "not a list"),
        ({"input_ids": [1, 2], "labels": [1]}, "labels has a length of 1"),
        ({"input_ids": [1, 2], "attention_mask": ["1", "1"]}, "attention_mask is not"),
        ({"input_ids": [[1], [2]], "labels": [[1]]}, "differ in rows"),
        ({"input_ids": [[1, 2], [3]]}, "ragged"),
        ({"input_ids": [1, 2], "Label_IDs": [1]}, "labels has a length of 1"),
        ({"input_ids": [1, 2], "seq_lengths": [1]}, "do not add up"),
        ({"chosen": "a"}, "no rejected side"),
        ({"tokens": ["a"], "ner_tags": []}, "one tag for each word"),
    ],
)
def test_a_bad_record_says_why(smol, record, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        record_prompt(smol, record, None, None)


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-101, 9) | st.sampled_from(["", "a b", 0.5, "[1]"]),
    lambda inner: st.lists(inner, max_size=3) | st.fixed_dictionaries({"role": inner}),
    max_leaves=6,
)
KEYS = "input_ids labels attention_mask position_ids seq_lengths completion_mask chosen rejected"
KEYS += " prompt chosen_ids rejected_ids tokens ner_tags text completion"


@given(st.dictionaries(st.sampled_from(KEYS.split()), JUNK, max_size=4))
def test_any_record_gives_a_prompt_or_a_message(smol, record):
    try:
        prompt = record_prompt(smol, record, False, 2)
    except explorer.ExplorerError as error:
        assert "\n" not in str(error)
    else:
        assert prompt is None or prompt._repr_html_()


@given(st.lists(st.lists(st.integers(3, 9), min_size=2, max_size=4), min_size=2, max_size=4))
def test_each_way_to_mark_a_packed_row_gives_its_sequences(sequences):
    ids = [id_ for sequence in sequences for id_ in sequence]
    positions = [at for sequence in sequences for at in range(len(sequence))]
    numbered = [number for number, sequence in enumerate(sequences, 1) for _ in sequence]
    for row in (
        {"input_ids": ids, "seq_lengths": list(map(len, sequences))},
        {"Input_IDs": json.dumps(ids), "position_ids": json.dumps(positions)},
        {"input_ids": ids, "attention_mask": numbered},
        {
            "input_ids": [[*ids, 0, 0]],
            "labels": [[*ids, X, X]],
            "position_ids": [[*positions, 0, 1]],
        },
    ):
        assert [record["input_ids"] for record in split(row)] == sequences


@pytest.mark.parametrize("name", ["smollm2", "mistral-v3", "bert"])
def test_reencoding_finds_what_encoding_the_whole_text_finds(name):
    """The words that it has seen are left out, which must hide nothing."""
    tok, code, chance = explorer.load(name), references.real_code(3000), random.Random(0)
    for _ in range(60):
        start = chance.randrange(len(code) - 200)
        text, cut = f"a {code[start : start + 200]} z", chance.randrange(3, 200)
        whole = tok.encode(text)
        assert difference_of(tok, laid_out(tok, whole)) is None
        ids = tok.encode(text[:cut]) + tok.encode(text[cut:])
        is_wrong = tok.encode(tok.decode(ids)) != ids
        assert (difference_of(tok, laid_out(tok, ids)) is not None) == is_wrong


def test_a_makers_chat_and_a_truncated_character_are_canonical():
    tok = explorer.load("mistral-v3")
    prompt = explorer.chat(tok, MESSAGES)
    assert codes(tok, {"input_ids": prompt.ids, "completion_mask": prompt.mask}) == []
    assert codes(tok, {"input_ids": prompt.ids}) == ["prompt-trained"]
    assert codes(tok, {"input_ids": tok.encode("a 𓀀")[:-1]}) == ["text-goes-on"]


def test_an_encoders_labels_need_not_be_its_ids():
    bert, t5 = explorer.load("bert"), explorer.load("google-t5/t5-small")
    masked = {"input_ids": [101, 103, 2075, 7, 102, 0], "labels": [X, 2377, X, 2088, X, X]}
    classified = {"input_ids": [101, 7592, 102], "labels": 1}
    assert codes(bert, masked) == codes(bert, classified) == []
    source = t5.tokenize("The <extra_id_0> sat", "parse", True).ids.tolist()
    for target in ([*source[-2::-1], 1], [*source, 5, 1]):
        example = example_of(t5, {"input_ids": source, "labels": [*target, X]}, None, None)
        assert (example.length(), example.trained()) == (len(source + target), len(target))
    assert codes(t5, {"input_ids": t5.encode("a { b", bos_eos=True)}) == ["unknown-token"]
    assert codes(t5, {"input_ids": source, "labels": [*source, 0, 0]}) == ["padding-trained"]


def test_a_causal_models_config_overrules_the_look_of_its_tokenizer():
    t5 = explorer.load("google-t5/t5-small")
    facts = replace(t5.facts, stored={"architectures": ["LlamaForCausalLM"]})
    shifted = {"input_ids": [37, 1712, 1], "labels": [1712, 1, X]}
    assert codes(t5, shifted) == []
    assert codes(Tokenizer("causal", t5.engine, facts), shifted) == ["labels-shifted"]


def test_pairs_in_every_form(smol):
    asked, answers = MESSAGES[:3], [MESSAGES[3:], [{"role": "assistant", "content": "No idea."}]]
    lengths = [len(explorer.chat(smol, asked + answer).tokens) for answer in answers]
    whole = {"chosen": asked + answers[0], "rejected": asked + answers[1]}
    for pair in (
        {"prompt": asked, "chosen": answers[0], "rejected": answers[1]},
        {"conversations": asked, "chosen": answers[0][0], "rejected": answers[1][0]},
        whole,
        whole | {"prompt": "Half of 18?", "messages": whole["chosen"]},
    ):
        example = example_of(smol, pair, None, None)
        assert [len(side.tokens) for side in example.sequences] == lengths
        assert (example.trained(), codes(smol, pair)) == (3 + 4, [])
    assert codes(smol, whole | {"rejected": MESSAGES[2:]}) == ["prompts-differ"]
    assert codes(smol, whole, limit=20)[0] == "pair-identical"
    for pair, expected in [
        ({"prompt": "A:", "chosen": " Yes", "rejected": " No"}, []),
        ({"chosen": "A: Yes", "rejected": "A: No"}, []),
        ({"prompt": "A: ", "chosen": "2", "rejected": "free"}, ["boundary-merged"]),
        ({"prompt": "A:", "chosen": " No", "rejected": " No<|im_end|>"}, ["pair-identical"]),
        ({"prompt_ids": [49], "chosen_ids": [42, 2], "rejected_ids": [42, 2]}, ["pair-identical"]),
        (
            {
                "prompt": "A: ",
                "prompt_ids": [49, 42],
                "chosen_ids": [216, 34, 2],
                "rejected_ids": [1904, 2],
            },
            ["boundary-merged"],
        ),
    ]:
        assert codes(smol, pair) == expected, pair


def test_a_pair_is_drawn_with_both_sides_and_both_cuts(smol):
    pair = {"prompt": "A:", "chosen": " Yes it is", "rejected": " No"}
    prompt = explorer.chat(smol, pair, max_length=3)
    assert prompt.text == "A: Yes it is<|im_end|>\nA: No<|im_end|>"
    assert prompt.roles == ["", "", *["chosen"] * 4, "", "", "rejected", "rejected"]
    cut = [at for at in range(10) if prompt.tokens.label(at).cut]
    assert (cut, prompt.notes[0][:7]) == ([3, 4, 5, 9], "6 of 10")


def test_a_completion_or_a_text_gets_eos_once(smol):
    record = {"prompt": "return ", "completion": "items"}
    prompt = explorer.chat(smol, record, template=False)
    assert prompt.ids == [*smol.encode("return items"), END_OF_TURN]
    assert (prompt.mask, codes(smol, record, False)) == ([False, True, True], ["boundary-merged"])
    for text in ("Hi there", "Hi there<|im_end|>"):
        assert explorer.chat(smol, {"text": text}).ids == [*smol.encode("Hi there"), END_OF_TURN]
        assert codes(smol, {"text": text}, limit=2) == ["end-cut-off", "too-long"]
    assert explorer.chat("gpt2", {"text": "Hello"}).ids == [15496, 50256]


def test_a_word_with_no_token_and_a_text_beyond_the_model():
    bert = explorer.load("bert")
    for lost in ("\u0301", "", "\u200b"):
        words = {"tokens": ["Flights", lost, "to", "Oslo"], "ner_tags": [0, 0, 0, 5]}
        finding = explorer.chat(bert, words).findings[0]
        assert (finding.code, "index 1" in finding.message) == ("word-without-token", True)
    assert codes(bert, {"tokens": ["Flights", "to"], "ner_tags": [0, 0]}) == []
    long = {"text": "word " * 300}
    embedder = explorer.load("sentence-transformers/all-MiniLM-L6-v2")
    (finding,) = explorer.chat(embedder, long).findings
    assert "sentence_bert_config.json limits the model to 256" in finding.message
    assert codes(embedder, long, limit=512) == codes(bert, long) == []
