from itertools import product

import explorer
from explorer.prompts.layouts import folded
from explorer.tools.audit import layout_tally
from tests.prompts.styles import small

ROUND = "<u>…<e>↵<b>⟦…<e>⟧↵"


def test_only_a_whole_round_that_repeats_is_folded():
    odd = ROUND.replace("⟧↵", "↵⟧")
    assert {folded(f"<s>{ROUND * n}".encode()) for n in (1, 2, 3, 2000)} == {"<s>" + ROUND}
    assert folded((ROUND * 3 + odd + ROUND * 2).encode()) == ROUND + odd + ROUND
    for fault in ("<u>…<e><e>", "<u>…<e><u>…<e>"):
        assert folded(fault.encode()) == fault
    assert folded(b"<img>" * 576) == "<img>×n"


def test_an_untrained_round_is_never_folded_into_a_trained_one():
    context = ROUND.replace("⟦", "").replace("⟧", "")
    for start, rounds in product(("<s>", "<sys>…<e>↵"), (1, 2, 9)):
        assert folded((start + context * rounds + ROUND).encode()) == start + context + ROUND


def test_the_report_shows_the_commonest_layouts_then_the_rarest(monkeypatch):
    records = [{"text": "a<|end|>" * n + "b"} for n in range(4) for _ in range(4 - n)]
    monkeypatch.setattr(layout_tally, "COMMONEST", 1)
    monkeypatch.setattr(layout_tally, "RAREST", 1)
    frame = explorer.audit(records, small()[1])
    assert frame.layouts.to_numpy().tolist()[:2] == [
        ["⟦…</s>⟧", 4, "list:1"],
        ["⟦…<|end|>…</s>⟧", 3, "list:5"],
    ]
    assert (
        "4 layouts, where … is text, and ⟦ ⟧ is trained:\n"
        "  4  ⟦…</s>⟧  (list:1)\n"
        "     (2 more, and then the rarest)\n"
        "  1  ⟦…<|end|>…<|end|>…<|end|>…</s>⟧  (list:10)\n"
        "A record with the first layout:\n"
        "  ⟦b</s>⟧\n"
    ) in str(frame)
