"""A chat's ids are accounted for: sound ones get no finding, and damage is noticed."""

import random

import pytest

import explorer
from explorer.tools.audit.auditor import audit_records
from tests.prompts.styles import STYLES, TOOL_STYLES, small, tagged, untagged
from tests.prompts.trainer.damage import X, damaged, prepared, random_chat

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TURNS = ["Half of 18?", "It is nine.", "Sure?", "Yes, quite.", "Why?", "Twice nine."]
MESSAGES = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(TURNS)]
DAMAGED_STYLES = ["chatml", "trimmed", "plain headings", "no header", "a last end of its own"]
DAMAGED_STYLES += ["thinking written for the last", "tools"]


def sound_rows(template, count, tools=False):
    chance = random.Random(0)
    chats = (random_chat(chance, tools, "reasoning" in template) for _ in range(count))
    rows = (prepared(small()[1], {"messages": chat["messages"]}, template) for chat in chats)
    return list(filter(None, rows))


@pytest.fixture(scope="module")
def smol():
    return explorer.load("smollm2")


@pytest.fixture(scope="module")
def row(smol):
    return prepared(smol, MESSAGES, None)


def relabelled(row, trained=(), masked=()):
    labels = list(row["labels"])
    for at in trained:
        labels[at] = row["input_ids"][at]
    for at in masked:
        labels[at] = X
    return row | {"labels": labels}


def replies(row):
    """The indexes of each reply's tokens."""
    flags = [X, *row["labels"], X]
    edges = [at for at in range(len(flags) - 1) if (flags[at] == X) != (flags[at + 1] == X)]
    return list(map(range, edges[::2], edges[1::2]))


def found(tok, row, **options):
    return [(one.code, one.severity) for one in explorer.audit([row], tok, **options).report]


def test_sound_rows_get_no_finding_whole_or_truncated():
    for name, style in {**STYLES, **TOOL_STYLES}.items():
        template = untagged(style) if len(name) % 2 else tagged(style)
        rows = sound_rows(template, 4, tools=name in TOOL_STYLES)
        cut = [{key: row[key][:-n] for key in row} for row in rows for n in (1, 2, 5, 14)]
        results = audit_records(small()[1], rows + cut, None, template)
        assert not [one for one in results[: len(rows)] if one.findings or one.broken], name
        codes = {code for one in results for code in (*one.problems, *one.broken)}
        assert codes <= {"end-cut-off", "nothing-trained"}, name


def test_at_least_99_of_100_damaged_rows_are_noticed():
    tok, chance, missed, tried = small()[1], random.Random(0), [], 0
    for name in DAMAGED_STYLES:
        template = tagged(STYLES[name])
        sound = sound_rows(template, 12, tools=name == "tools")
        kinds, rows = zip(
            *filter(None, (damaged(tok, row, chance) for row in sound * 10)), strict=True
        )
        problems = explorer.audit([*rows, *sound * 3], tok, template=template)["problems"].tolist()
        assert not any(problems[len(rows) :]), name
        missed += [(name, kind) for kind, codes in zip(kinds, problems, strict=False) if not codes]
        tried += len(rows)
    assert tried > 700
    assert len(missed) <= tried // 100, missed


def test_a_sound_chat_has_one_layout_and_its_rule_is_named(smol, row):
    frame = explorer.audit([row, prepared(smol, MESSAGES[:2], None)], smol)
    assert frame.layouts.to_numpy().tolist() == [
        [
            "<|im_start|>system↵…<|im_end|>↵<|im_start|>user↵…<|im_end|>↵"
            "<|im_start|>assistant↵⟦…<|im_end|>⟧↵",
            2,
            "list:1",
        ]
    ]
    assert (
        explorer.audit([{"messages": MESSAGES}], smol).layouts["layout"][0]
        == frame.layouts["layout"][0]
    )
    held = frame.attrs["summary"]["held"]
    assert "trains each reply, from after its header through its end marker." in held
    assert "the markers and headers are what the chat template writes" in held


def test_any_choice_about_the_header_and_the_line_break_must_be_kept(smol, row):
    for header, line_break in ((4, 0), (0, 1), (1, 1)):
        more = [[*range(r.start - header, r.start), *[r.stop] * line_break] for r in replies(row)]
        other = relabelled(row, sum(more, []))  # noqa: RUF017
        assert found(smol, other) == []
        assert found(smol, relabelled(row, more[1])) == [("mask-irregular", "error")]
        mixed = explorer.audit([other, row, row], smol)
        assert mixed["problems"].tolist() == [["mask-irregular"], [], []]


def test_a_whole_reply_may_be_left_out_but_no_part_of_one(smol, row):
    first, second, _ = replies(row)
    left_out = relabelled(row, masked=second)
    assert found(smol, relabelled(row, masked=[*first, *second])) == []
    assert found(smol, left_out) == [("mask-irregular", "warning")]
    assert found(smol, relabelled(row, masked=second[:1])) == [("mask-irregular", "error")]
    weighted = {"messages": [m | {"weight": int(n != 3)} for n, m in enumerate(MESSAGES)]}
    assert found(smol, left_out | weighted) == []
    assert found(smol, row | weighted) == [("mask-irregular", "warning")]
    context = {"prompt": MESSAGES[:3], "completion": MESSAGES[3:]}
    assert found(smol, relabelled(row, masked=first) | context) == []


def test_reasoning_may_be_left_out_but_no_word_after_it():
    tok, template = small()[1], tagged(STYLES["thinking written for the last"])
    row = prepared(tok, [MESSAGES[0], MESSAGES[1] | {"reasoning_content": "Hm."}], template)
    (reply,) = replies(row)
    answer = next(at for at in reply if tok.decode(row["input_ids"][at:]).startswith("It is"))
    for stop, expected in ((answer, []), (answer + 1, [("mask-irregular", "error")])):
        masked = relabelled(row, masked=range(stop))
        assert found(tok, masked, template=template) == expected


def test_a_marker_inside_a_message_is_reported_as_in_a_raw_chat(smol):
    for text in ("a <|im_start|> b", "a <|endoftext|> b", " "):
        chat = [{"role": "user", "content": text}, MESSAGES[1]]
        assert found(smol, prepared(smol, chat, None)) == found(smol, {"messages": chat}) != []


def test_efficient_eos_is_sound(smol, row):
    labels = list(row["labels"])
    for at in (0, *(reply.stop for reply in replies(row)[:-1])):
        labels[at] = smol.role_id("eos")
    assert found(smol, row | {"labels": labels}) == []


def test_a_departure_says_what_the_template_writes(smol, row):
    ids = smol.encode(
        "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHo<|im_end|>\n", "parse"
    )
    finding = explorer.audit([{"input_ids": ids}], smol).report[0]
    assert finding.code == "not-the-template"
    assert "where the template writes “<|im_start|>system↵" in finding.message


def test_reasoning_that_the_template_drops_is_a_departure():
    tok, template = small()[1], tagged(STYLES["thinking dropped from history"])
    thinking = [m | {"content": f"<think>\nHm.\n</think>\n\n{m['content']}"} for m in MESSAGES]
    chat = [pair[n % 2] for n, pair in enumerate(zip(MESSAGES, thinking, strict=True))]
    assert found(tok, prepared(tok, chat, template), template=template) == []
    kept = prepared(tok, chat, tagged(STYLES["chatml"]))
    assert found(tok, kept, template=template) == [("not-the-template", "error")]


def test_a_chat_may_be_cut_anywhere_though_its_last_reply_is_written_differently():
    tok, template = small()[1], tagged(STYLES["thinking written for the last"])
    row = prepared(tok, MESSAGES[:4], template)
    for limit in range(2, len(row["labels"])):
        (result,) = audit_records(tok, [{key: row[key][:limit] for key in row}], limit, template)
        assert set(result.problems) <= {"end-cut-off", "nothing-trained"}, result.layout


def test_raw_columns_that_render_to_the_ids_settle_a_doubt():
    tok, template = small()[1], tagged(STYLES["chatml"])
    template = "{% if 'Half' in messages[0].content %}<|im_start|>sums\n{% endif %}" + template
    row = prepared(tok, MESSAGES, template)
    assert found(tok, row, template=template) == [("not-the-template", "error")]
    for raw in ({"messages": MESSAGES}, {"prompt": MESSAGES[:1], "completion": MESSAGES[1:]}):
        assert found(tok, row | raw, template=template) == []


def test_a_fix_names_only_the_option_that_applies(smol, row):
    everything = {"input_ids": row["input_ids"]}
    for columns, option in (
        ({"messages": MESSAGES}, "assistant_only_loss=True"),
        ({"prompt": MESSAGES[:5], "completion": MESSAGES[5:]}, "completion_only_loss=True"),
        ({}, "-100"),
    ):
        (finding,) = explorer.audit([everything | columns], smol).report
        assert finding.fix.endswith(f" {option}.")


def test_rows_of_differing_lengths_with_no_eos_are_no_stream(smol):
    def codes(*lengths):
        rows = [{"input_ids": smol.encode(" word" * length)} for length in lengths]
        return [finding.code for finding in explorer.audit(rows, smol).report]

    assert (codes(8, 8, 8, 3), codes(8, 3, 5, 8)) == ([], ["stop-not-trained"])


def test_truncation_from_the_left_is_understood_at_any_limit(smol, row):
    for limit in range(3, len(row["input_ids"])):
        cut = {key: column[-limit:] for key, column in row.items()}
        (result,) = audit_records(smol, [cut], limit)
        assert set(result.problems) <= {"nothing-trained"}, result.layout
