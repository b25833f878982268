"""Ids, chat and fill in the middle."""

import json

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.inputs import chat
from explorer.inputs.fim import fim_prompt
from explorer.inputs.id_parser import parse_ids
from explorer.inputs.ids import ids_prompt
from explorer.inputs.prompt import Unsupported
from explorer.inputs.settings import Settings
from tests import references

MESSAGES = [{"role": "user", "content": "Hi <b>"}, {"role": "assistant", "content": "Hello"}]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        *(
            (text, [[15, 2, -100]])
            for text in (
                "[15, 2, -100]",
                "15,2,-100,",
                "15 2 -100",
                "15; 2;\t−100",
                "\ufeff15\r\n\r\n2\r\n-100\r\n",
                "15, 2,\r\n-100",
                "(15, 2, -100)",
                "tensor([[15, 2,\n   -100]], device='cuda:0')",
                "tensor([15., 2., -100.], dtype=torch.float32)",
                "array([  15    2 -100], shape=(3,), dtype=int32)",
                "[np.int64(15), np.int64(2), np.int64(-100)]",
                "<tf.Tensor: shape=(1, 3), dtype=int32, numpy=array([[15, 2, -100]], dtype=int32)>",
                "{'input_ids': tensor([[15, 2, -100]]), 'attention_mask': tensor([[1, 1, 1]])}",
                '{"attention_mask": [1, 1, 0], "Input_Ids": [15, 2, -100]}',
                "ids = [15, 2, -100]",
            )
        ),
        ("[[1, 2], [3]]", [[1, 2], [3]]),
        ("1 2\n3 4", [[1, 2], [3, 4]]),
        ("[]", []),
        ("[" * 100_000 + "7", [[7]]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_ids_as_logs_print_them(text, rows):
    assert [row.ids for row in parse_ids(text)] == rows


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tensor([1, 2, ..., 9])", "abbreviated"),
        ("[1, two]", "“two” is not an id"),
        ("[1.5]", "“1.5” is not an id"),
        ("9" * 5000, "is not an id"),
        ("{'a': [1], 'b': [2]}", "no input_ids"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_ids(text, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        parse_ids(text)


@given(
    st.lists(
        st.sampled_from(
            ["[", "]", "(", ",", " ", "\n", "-", "1", "50256", "222", ".", "ids", ":", "=", "dtype"]
        )
    )
)
def test_any_paste_gives_tokens_or_a_message(parts):
    try:
        result = ids_prompt(explorer.load("gpt2"), "".join(parts), Settings()).tokens
    except explorer.ExplorerError as error:
        assert "\n" not in str(error)
    else:
        assert result.ids.tolist() == [n for row in parse_ids("".join(parts)) for n in row.ids]


def test_odd_ids_are_marked_in_place():
    tokenizer, pasted = explorer.load("smollm2"), "[3087, 85, -100, 999999, 2, 2, 2]"
    result = ids_prompt(tokenizer, pasted, Settings()).tokens
    assert result.remarks == {
        2: "ignored label",
        3: "not in vocabulary",
        5: "padding",
        6: "padding",
    }
    assert ids_prompt(tokenizer, pasted, Settings(skip_special=True)).tokens.source == b"Bye999999"


def test_ids_that_encoding_would_not_give():
    gpt2 = explorer.load("gpt2")
    assert ids_prompt(gpt2, "[15496, 995]", Settings()).warnings == []
    assert (
        "from index 1: 995 “ world”"
        in ids_prompt(gpt2, "[15496, 220, 6894]", Settings()).warnings[0]
    )


@pytest.mark.parametrize("generate", [False, True])
@pytest.mark.parametrize(
    "template",
    [
        None,
        "{{ bos_token }}\n  {% for m in messages %}\n{% generation %}{{ m | tojson }}"
        "{% endgeneration %}{% break %}\n  {% endfor %}\n{{ add_generation_prompt }}\n",
    ],
)
def test_a_template_renders_as_in_transformers(template, generate):
    real = transformers.AutoTokenizer.from_pretrained(references.REPOS["smollm2"])
    facts = explorer.load("smollm2").facts
    expected = real.apply_chat_template(
        MESSAGES, chat_template=template, add_generation_prompt=generate, tokenize=False
    )
    assert chat.render(template or facts.template, MESSAGES, facts.roles, generate) == expected


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("\n{% if %}", "mistake on line 2"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{% for n in range(9999) %}{{ 'x' * 9999 }}{% endfor %}", "over the limit of 1 MB"),
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
    ],
)
def test_a_bad_template(template, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        chat.render(template, MESSAGES, {}, True)


def test_a_templates_cost_and_a_doubled_bos():
    prompt, messages = "<|im_start|>Hello<|im_end|>", MESSAGES[1:]
    made = chat.chat_prompt(
        explorer.load("smollm2"),
        json.dumps({"messages": messages, "generate": False}),
        Settings(template=prompt, bos_eos=True),
    )
    assert "costs 4 tokens" in made.notes[0]
    assert "BOS is doubled" in made.warnings[0]


def test_fill_in_the_middle():
    tokenizer = explorer.load("cl100k_base")
    made = fim_prompt(tokenizer, "a return", Settings(cursor=4, order="psm"))
    prompt = "<|fim_prefix|>a re<|fim_suffix|>turn<|fim_middle|>"
    assert made.tokens.ids.tolist() == references.ids("cl100k_base", prompt)
    assert "splits “ return”" in made.warnings[0]
    made = fim_prompt(tokenizer, "a return", Settings(cursor=1, order="spm"))
    assert made.tokens.source == b"<|fim_suffix|> return<|fim_prefix|>a<|fim_middle|>"
    assert made.warnings == []
    with pytest.raises(Unsupported):
        fim_prompt(explorer.load("gpt2"), "a", Settings())
