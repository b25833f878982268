"""Every column of a record is read or named, and other trainers' forms pass."""

import json
from copy import copy
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import explorer
from explorer.engines.tokenizer import Tokenizer

X = -100
ASKED, REPLY = {"role": "user", "content": "Half of 18?"}, {"role": "assistant", "content": "Nine."}
WRONG = {"role": "assistant", "content": "It is eight."}
WITH_TOOLS = (
    "{% if tools %}{{ '<|im_start|>system\n' + tools | tojson + '<|im_end|>\n' }}{% endif %}"
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + (m.content or '') }}"
    "{% for c in m.tool_calls or [] %}{{ c.function | tojson }}{% endfor %}{{ '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)


@pytest.fixture(scope="module")
def smol():
    return explorer.load("smollm2")


def prepared(tok, *messages):
    prompt = explorer.chat(tok, list(messages))
    return prompt.ids, np.where(prompt.mask, prompt.ids, X).tolist()


def outcome(tok, record, **options):
    """The codes, with those that could not run in brackets, and the number of trained tokens."""
    frame = explorer.audit(record, tok, **options)
    codes = {*frame["problems"].explode().dropna(), *(f"({code})" for code in frame.report.broken)}
    prompt = explorer.chat(tok, record, **options)
    in_chat = {one.code for one in prompt.findings if one.severity != "info"}
    assert in_chat | {f"({code})" for code in prompt.findings.broken} == codes
    return sorted(codes), frame.attrs["summary"]["trained"]


def test_other_trainers_ids_train_the_same_tokens(smol):
    ids, labels = prepared(smol, ASKED, REPLY)
    size, mask = len(ids), [int(label != X) for label in labels]
    start, trained, shifted = mask.index(1), sum(mask), [*labels[1:], X]
    for record in [
        {"tokens": ids, "labels": labels},
        {"tokens": ids, "labels": shifted},
        {"tokens": ids, "mask": [not flag for flag in mask]},
        {"input_ids": ids, "shift_labels": shifted},
        {"input_ids": ids[:-2], "shift_labels": shifted[:-2], "attention_mask": [1] * (size - 2)},
        {"input_ids": ids, "response_mask": mask},
        {"input_ids": ids, "response_mask": mask[start:]},
        {"prompt_ids": ids[:start], "completion_ids": ids[start:-1], "label": False},
        {"input_ids": ids, "labels": labels, "position_ids": [list(range(size))] * 3},
        {"input_ids": ids, "labels": labels, "token_type_ids": [0] * size, "id": 7},
    ]:
        assert outcome(smol, record) == ([], trained), list(record)
    two, positions = {"input_ids": [ids * 2], "labels": [labels * 2]}, [*range(size)] * 2
    for joins in [
        {"seq_idx": [[0] * size + [1] * size]},
        {"cu_seq_lens_q": [0, size, 2 * size], "cu_seq_lens_k": [0, size, 2 * size]},
        {"position_ids": np.array([[positions]] * 3), "pixel_values": np.ones((4, 9))},
    ]:
        assert outcome(smol, two | joins) == ([], 2 * trained), list(joins)
    assert outcome(smol, {"input_ids": ids, "shift_labels": labels})[0] == ["labels-shifted"]
    assert outcome(smol, {"input_ids": ids, "response_mask": [0] * 9})[0] == ["nothing-trained"]


def test_other_trainers_pairs(smol):
    (good, good_labels), (bad, bad_labels) = (prepared(smol, ASKED, one) for one in (REPLY, WRONG))
    trained = sum(label != X for label in good_labels + bad_labels)
    whole = {"chosen_input_ids": good, "chosen_labels": good_labels}
    whole |= {"rejected_input_ids": bad, "rejected_labels": bad_labels, "images": None}
    shared = [{"from": "human", "value": ASKED["content"]}]
    sides = {"chosen": REPLY, "rejected": WRONG}
    for record in [
        whole,
        {
            "input": {"messages": [ASKED]},
            "preferred_output": [REPLY],
            "non_preferred_output": [WRONG],
        },
        {"chosen_messages": [ASKED, REPLY], "rejected_messages": [ASKED, WRONG]},
        {"conversations": shared}
        | {side: {"from": "gpt", "value": one["content"]} for side, one in sides.items()},
        {"prompt": ASKED["content"], "messages": [ASKED, REPLY]}
        | {side: [ASKED, one] for side, one in sides.items()},
    ]:
        assert outcome(smol, record) == ([], trained), list(record)
    assert outcome(smol, {"input_ids_chosen": good, "input_ids_rejected": bad}) == ([], 0)
    same = whole | {"rejected_input_ids": good, "rejected_labels": good_labels}
    assert outcome(smol, same)[0] == ["pair-identical"]


@pytest.mark.parametrize("column", ["input", "system", "Input"])
@pytest.mark.parametrize("template", [None, WITH_TOOLS])
def test_the_columns_beside_a_pair_are_part_of_its_prompt(smol, column, template):
    text = "The ferry leaves at nine, calls at two islands, and is back before dark."
    pair = {"instruction": "Sum up.", column: text, "chosen": " By day.", "rejected": " At night."}
    assert explorer.chat(smol, pair, template=template).text.count(text) == 2
    assert "pair-identical" in outcome(smol, pair, max_length=12, template=template)[0]


def test_one_dictionary_is_one_record(smol):
    def parts(message):
        return message | {"content": [{"type": "text", "value": message["content"]}]}

    expected = outcome(smol, {"messages": [ASKED, REPLY]})
    turns = [{"from": "human", "value": "Half of 18?"}, {"from": "gpt", "value": "Nine."}]
    for record in [
        {"conversations": turns},
        {"instruction": "Half of 18?", "input": "", "output": "Nine."},
        {"messages": [parts(ASKED), parts(REPLY)]},
    ]:
        assert outcome(smol, record) == expected
    with pytest.raises(explorer.ExplorerError, match=r"“question”.*“answer”.*input_ids"):
        explorer.audit({"question": "Half of 18?", "answer": "Nine."}, smol)


def test_unread_columns_are_named_and_only_some_are_faults(smol):
    chat, (ids, labels) = {"messages": [ASKED, REPLY]}, prepared(smol, ASKED, REPLY)
    row = {"input_ids": ids, "labels": labels}
    alpaca = {"instruction": "Half of 18?", "output": "Nine."}
    for record, codes in [
        (chat | {"id": 3, "source": "quiz", "prompt": ASKED["content"]}, []),
        (row | {"loss_mask": [label != X for label in labels]}, []),
        (row | {"loss_mask": [0] * len(ids)}, ["(unread-column)"]),
        (alpaca | {"text": "### Half of 18?\n### Nine."}, []),
        (chat | {"response": "Four and five."}, ["unread-column"]),
        ({"prompt": "Halve it.", "input": "18", "completion": "Nine."}, ["unread-column"]),
        ({"text": "Nine.", "system": "Be brief."}, ["unread-column"]),
        (chat | {"teacher_ids": ids}, ["(unread-column)"]),
        (row | {"action_mask": np.ones(4)}, ["(unread-column)"]),
        (row | {"trainable": [1] * len(ids)}, ["(unread-column)"]),
    ]:
        assert outcome(smol, record)[0] == codes, list(record)
    said = "Columns not read: id, source."
    assert said in repr(explorer.audit([chat | {"id": 3}, row | {"source": object()}], smol))
    assert said in explorer.chat(smol, chat | {"id": 3, "source": "quiz"}).notes


def test_a_key_of_a_message_is_named_unless_the_template_reads_it(smol):
    record = {"messages": [ASKED | {"name": "a"}, REPLY | {"train": False, "weight": 1}]}
    assert "Columns not read: messages[].train." in repr(explorer.audit([record], smol))
    reading = WITH_TOOLS.replace("(m.content or '')", "('' if m.train else m.content)")
    assert "not read" not in repr(explorer.audit([record], smol, template=reading))


def test_ktos_labels_are_counted(smol):
    records = [{"prompt": [ASKED], "completion": [REPLY], "label": n < 2} for n in range(3)]
    layouts = explorer.audit(records, smol).layouts
    assert [one.split(":")[0] for one in layouts["layout"]] == ["desirable", "undesirable"]
    assert layouts["records"].tolist() == [2, 1]


def test_a_data_set_is_not_its_batches(smol):
    ids, labels = prepared(smol, ASKED, REPLY)
    unseen = "The collator was not seen"
    assert unseen in repr(explorer.audit([{"input_ids": ids, "labels": labels}], smol))
    assert unseen not in repr(explorer.audit([{"input_ids": [ids], "labels": [labels]}], smol))


@pytest.mark.parametrize("placeholder", ["<image>", "<file_sep>"])
def test_placeholders_are_counted_where_the_data_has_any(smol, placeholder):
    named = {**smol.facts.named_tokens, "image_token": placeholder}  # One is a special token.
    engine = copy(smol.engine)
    engine.facts = replace(smol.facts, named_tokens=named)
    tok = Tokenizer("seeing", engine)

    def record(placeholders, images):
        asked = {"role": "user", "content": placeholder * placeholders + "What is it?"}
        return {"messages": [asked, REPLY], "images": ["a.png"] * images or None}

    frame = explorer.audit(
        [record(*n) for n in [(0, 1), (1, 1), (1, 2), (2, 1), (1, 0), (0, 0)]], tok
    )
    wrong = ["media-count"]
    assert frame["problems"].tolist() == [wrong, [], wrong, wrong, wrong, []]
    assert [place.row for place in frame.report[0].examples] == [1, 3, 4, 5]
    assert frame.report[0].message == "It has 0 placeholders for 1 image."
    assert frame.report.verdict() == "4 of 6 records have an error."
    assert not explorer.audit([record(0, 1), record(0, 2)], tok).report


def test_nulls_that_arrow_adds_to_tools_and_calls(smol):
    def record(name, arguments, kind="string"):
        schema = {"type": "object", "properties": {key: {"type": kind} for key in arguments}}
        call = {"type": "function", "function": {"name": name, "arguments": arguments}}
        tool = {"type": "function", "function": {"name": name, "parameters": schema}}
        reply = {"role": "assistant", "content": "", "tool_calls": [call]}
        return {"messages": [ASKED, reply], "tools": [tool]}

    def found(records):
        report = explorer.audit(records, smol, template=WITH_TOOLS).report
        return [(one.code, one.severity, one.records) for one in report]

    records = [record("tide", {"harbour": "Leith"}), record("define", {"word": "quince"})]
    assert found([*records, record("tide", {"day": None}, ["string", "null"])]) == []
    assert found(pa.Table.from_pylist(records).to_pylist()) == [("null-filled", "error", 2)]
    as_text = [one | {"tools": json.dumps(one["tools"])} for one in records]
    assert found(pa.Table.from_pylist(as_text).to_pylist()) == [("null-filled", "error", 2)]
    assert found([record("tide", {"day": None})]) == [("null-filled", "warning", 1)]
