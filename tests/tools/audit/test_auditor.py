import pytest
import tokenizers

import explorer
from explorer.checks.record import token_checks
from explorer.prompts.prompt import Unsupported
from explorer.tools.audit.auditor import audit_records
from tests.prompts.chat.test_chat import CHATML, HI, random_chats
from tests.prompts.styles import STYLES, small, tagged, turns, untagged


def exchange(asked, answered):
    return {"prompt": asked, "completion": answered}


def test_counts_are_those_of_transformers():
    real, ours = small()
    chats, style = list(random_chats(150)), STYLES["thinking dropped from history"]
    expected = real.apply_chat_template(
        chats, chat_template=tagged(style), return_assistant_tokens_mask=True, return_dict=True
    )
    counts = [(len(mask), sum(mask), sum(mask[40:])) for mask in expected["assistant_masks"]]
    for template in (tagged(style), untagged(style)):
        assert [found[:3] for found in audit_records(ours, chats, 40, template)] == counts


def test_each_problem():
    tok = small()[1]
    length = len(explorer.chat(tok, HI, template=CHATML).tokens)
    cases = [
        (HI, length, CHATML, ()),
        (HI, length - 1, CHATML, ("too-long",)),  # Only the line break after the reply is cut.
        (HI, length - 2, CHATML, ("end-cut-off", "too-long")),
        (HI, 3, CHATML, ("nothing-trained", "end-cut-off", "too-long")),
        (HI[:1], None, CHATML, ("nothing-trained",)),
        (HI, None, "{{ raise_exception('No') }}", ("template-error",)),
        (HI, None, "{{ bos_token }}<s>" + CHATML, ("double-bos",)),
        (exchange("Hi", "a <|im_end|> b"), None, CHATML, ("special-in-content",)),
        (exchange(" ", "Hello"), None, CHATML, ("empty-message",)),
        ({"text": "Some words</s>"}, None, None, ()),
        ({"text": "Some words"}, 1, None, ("end-cut-off", "too-long")),  # A trainer adds EOS.
        ({"text": "Some words</s>"}, 1, None, ("end-cut-off", "too-long")),
        ({"text": ""}, None, None, ("nothing-trained", "empty-message")),
    ]
    for record, limit, template, problems in cases:
        assert audit_records(tok, [record], limit, template)[0].problems == problems
    for name, text in (("bert", "a 🦊"), ("smollm2", "a \x04")):
        assert audit_records(explorer.load(name), [{"text": text}])[0].problems == (
            "unknown-token",
        )
    found = {code for *_, codes in cases for code in codes}
    assert set(token_checks.CHECKS) - found <= {
        "unknown-token",
        "beyond-model-length",
        "untrained-token",
    }


def test_a_bad_record_does_not_stop_the_rest():
    unknown, number, good = audit_records(small()[1], [{"q": 1}, 7, HI], template=CHATML)
    assert "Its keys are “q”" in unknown
    assert "a number" in number
    assert good.problems == ()
    with pytest.raises(Unsupported):
        audit_records(small()[1], [HI])


def test_a_record_that_cannot_be_encoded_does_not_fail_its_batch():
    library = tokenizers.Tokenizer(tokenizers.models.WordLevel({"Hi": 0, "Hello": 1}, "absent"))
    library.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    template = tagged(turns("«{{ m.content }}»", "{{ m.content }} "))
    records = [HI, exchange("Hi", "Bye"), HI]
    good, bad, again = audit_records(explorer.load(library), records, template=template)
    assert good[:2] == again[:2] == (2, 1)
    assert "could not encode" in bad
