"""Pasted ids."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.prompts.id_parser import parse_ids
from explorer.prompts.prompt import Settings
from explorer.tools.decode import ids_prompt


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
                "[rank0]: tensor([[15, 2,\n[rank0]:    -100]])",
                "2026-03-01 12:00:05,123 - INFO - __main__ - input_ids: [15, 2, -100] (3 tokens)",
                "[2026-03-01T12:00:05Z] [rank1]: [15, 2, -100]",
                "[INFO|trainer.py:42] 2026-03-01 12:00:05,123 >> 15 2 -100",
                "INFO:root:[15, 2, -100]",
                "12:00:05 15 2 -100",
                "torch.Size([1, 3]) tensor([[15, 2, -100]])",
                "input_ids torch.Size([1, 3]) tensor([[15, 2, -100]])",
                "input_ids shape: torch.Size([1, 3])\ninput_ids: tensor([[15, 2, -100]])",
                "shape: torch.Size([1, 3])\ntensor([[15, 2, -100]])",
                "Sample 12 of the training set: {'input_ids': [15, 2, -100], 'n': 3}.",
                "INFO 03-01 12:00:05 [logger.py:42] Received request cmpl-7: prompt: 'a [b]', "
                "params: SamplingParams(n=1, stop=[]), prompt_token_ids: [15, 2, -100], n: None.",
                "(Worker pid=4242) step 10 | loss 2.31 | batch [15, 2, -100] done",
                "epoch=1 step=20 inputs=[15, 2, -100] lr=0.001",
                "Tokens: ['a', 'b', 'c']\nToken IDs: [15, 2, -100]",
                "Input IDs: [15, 2, -100]\nToken type IDs: [0, 0, 0]\nPosition IDs: [0, 1, 2]",
                "labels[0]: tensor([15, 2, -100])",
                "input_ids[0, :3] tensor([15, 2, -100])",
                "batch[7] is [15, 2, -100]",
                "ids.shape=torch.Size([1, 3]) len(ids[0])=3 ids[0].tolist()=[15, 2, -100]",
                "ids[0]: 15\nids[1]: 2\nids[2]: -100",
                "IntTensor[15, 2, -100]",
                "The prompt was encoded as [15, 2, -100].",
            )
        ),
        ("[[1, 2], [3]]", [[1, 2], [3]]),
        ("1 2\n3 4", [[1, 2], [3, 4]]),
        ("1,2,\r\n3,4,\r\n", [[1, 2], [3, 4]]),
        ("[1, 2,],\n[3, 4,],", [[1, 2], [3, 4]]),
        ("[rank0]: ids: [1, 2]\n[rank1]: ids: [3]", [[1, 2], [3]]),
        ("tensor([1, 2]) torch.tensor([3])", [[1, 2], [3]]),
        ("[]", []),
        (f"ids: tensor({[[*range(99)], [*range(-1, 99)]]})", [[*range(99)], [*range(-1, 99)]]),
        ("[" * 100_000 + "7", [[7]]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_ids_as_logs_print_them(text, rows):
    assert [(row.ids, row.labels) for row in parse_ids(text)] == [(row, None) for row in rows]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tensor([1, 2, ..., 9])", "abbreviated"),
        ("[1, two]", "“two” is not an id"),
        ("[1.5]", "“1.5” is not an id"),
        ("1, " * 99 + "2e5, " + "1, " * 99, "“2e5” is not an id"),
        ("9" * 5000, "is not an id"),
        ("{'a': [1], 'b': [2]}", "no input_ids"),
        ("ids: [1, 2] attention_mask: [1]", "another shape"),
        ("step 3: tensor([[1, 2], ..., [8, 9]]) done", "abbreviated"),
        ("torch.Size([2, 2])", "a tensor's shape"),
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


@pytest.mark.parametrize(
    "pasted",
    [
        "{'input_ids': [[15496, 995, 0]], 'labels': tensor([[-100, 995, 0]])}",
        "input_ids:\n[15496, 995, 0]\ninputs:\nHello world!\n"
        "label_ids:\n[-100, 995, 0]\nlabels:\n world!",
        "batch['input_ids']=tensor([[15496, 995, 0]]) batch['labels']=tensor([[-100, 995, 0]])",
        'ds["train"][4]["labels"] = [-100, 995, 0]\nds["train"][4]["input_ids"] = [15496, 995, 0]',
        "input_ids[0]: [15496, 995, 0]\nlabels[0]: [-100, 995, 0]",
        "batch.input_ids[0].cpu()=[15496, 995, 0], batch.labels.tolist()=[-100, 995, 0]",
        "batch['input_ids'] tensor([15496, 995, 0])\nbatch.labels tensor([-100, 995, 0])",
        "Input IDs: [15496, 995, 0]\nAttention mask: [1, 1, 1]\nLabel IDs: [-100, 995, 0]",
        "{'input_ids': [15496, 995, 0], 'completion_mask': [0, 1, 1]}",
        "{'input_ids': [15496, 995, 0], 'completion_mask': [False, True, True]}",
    ],
)
def test_labels_beside_ids(pasted):
    prompt = ids_prompt(explorer.load("gpt2"), pasted, Settings())
    assert (prompt.text, prompt.mask) == ("Hello world!", [False, True, True])
    assert (prompt.notes, prompt.warnings) == (["2 of 3 trained, by the labels."], [])


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("labels: [995, 0]", "At index 0 the label is 995 but the id is 15496"),
        ("labels: [0]", "another shape"),
        ("labels: [15496, 995] attention_mask: [1, 0]", "Padding is trained on, from index 1"),
    ],
)
def test_labels_that_do_not_fit(rest, words):
    prompt = ids_prompt(explorer.load("gpt2"), f"input_ids: [15496, 995] {rest}", Settings())
    assert words in prompt.warnings[0]


@pytest.mark.parametrize("name", ["gpt2", "mistral-v3"])
def test_ids_are_not_joined_across_ignored_labels(name):
    tok = explorer.load(name)
    ids = [*tok.tokenize("a lo").ids.tolist(), -100, -100, *tok.tokenize("x\nok").ids.tolist()[2:]]
    assert ids_prompt(tok, str(ids), Settings()).warnings == []


@pytest.mark.parametrize("name", ["bert", "FacebookAI/roberta-base"])
def test_a_masked_language_models_batch(name):
    tok = explorer.load(name)
    ids, specials = tok.tokenize("a playing cat", bos_eos=True).ids.tolist(), tok.facts.specials
    pad, mask = (
        specials.get(f"[{role.upper()}]", specials.get(f"<{role}>")) for role in ("pad", "mask")
    )
    pasted = {
        "input_ids": [ids[0], mask, *ids[2:], pad, pad],
        "labels": [-100, ids[1], *[-100] * 5],
    }
    prompt = ids_prompt(tok, str(pasted), Settings())
    assert (prompt.tokens.remarks, prompt.warnings) == ({5: "padding", 6: "padding"}, [])


@pytest.mark.parametrize("target", ["<extra_id_0> cat<extra_id_1>", "<extra_id_0> big black cat"])
def test_the_labels_of_t5_are_a_text_of_their_own(target):
    t5 = explorer.load("google-t5/t5-small")
    ids, labels = (
        t5.tokenize(text, "parse", True).ids.tolist() for text in ("The<extra_id_0> sat", target)
    )
    prompt = ids_prompt(t5, str({"input_ids": ids, "labels": labels}), Settings())
    assert (prompt.ids, prompt.warnings) == (ids + labels, [])
