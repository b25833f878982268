"""The inspector's steps are those of the word in the grid."""

import json
import random
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

import explorer
from explorer.prompts.heal import heal
from explorer.tools.chat import chat
from explorer.tools.explain import NEIGHBOURS, Excerpt, steps_of_token
from explorer.web.inspector.calls import merge_tree
from tests import references
from tests.engines.subjects import subject
from tests.web.page import Page

CALL = "        return self.tokenizer.convert_tokens_to_ids(special_tokens)\n"
# Words longer than what is replayed, runs whose cuts depend on their start, and missing characters.
HARD = CALL + "a.b(c)," * 40 + "🦊{x} " + "=" * 130 + " " + "1234567" * 20 + " Café 中文 end"


def told(tokenizer, text, index):
    return steps_of_token(tokenizer, Excerpt(tokenizer.tokenize(text), index), None)


@pytest.mark.parametrize(
    "name",
    [
        *("gpt2", "cl100k_base", "smollm2", "mistral-v3", "bert", "t5", "symbol-bpe-word"),
        *("bpe-fallback-prepend", "byte-level-prefix-space", "sentencepiece-unigram", "word-level"),
    ],
)
def test_the_steps_end_in_the_grids_tokens(name):
    tokenizer, text = subject(name)[0], references.real_code(300) + HARD
    result = tokenizer.tokenize(text)
    ids, words = result.ids.tolist(), explorer.explain(tokenizer, text).words
    word_of = [at for at, word in enumerate(words) for _ in word.ids]
    some = random.Random(1).sample(range(len(ids)), 60)
    for index in {0, *some, *range(len(ids))[-15:]}:
        found, at = steps_of_token(tokenizer, Excerpt(result, index), None), word_of[index]
        first = index - found.place
        assert found.pieces == list(map(result.piece_of, ids[first : first + len(found.pieces)]))
        if found.is_part:
            assert ids[index] in found.word.ids
        else:
            assert found.word == words[at]
            shown = words[at - found.word_index :][: len(found.words)]
            assert [text[:60] for text in found.words] == [word.text[:60] for word in shown]
            assert len(shown) <= 2 * NEIGHBOURS + 1
        if found.word.merges and not found.word.fallbacks:
            roots = sorted((n.start, n.piece) for n in merge_tree(found.word) if n.until is None)
            assert [piece for _, piece in roots] == list(map(result.piece_of, found.word.ids))


def test_a_word_is_not_cut_short():
    tokenizer, text = subject("mistral-v3")[0], "x = 1\n" * 40 + CALL.rstrip() + " + 1"
    found = told(tokenizer, text, len(tokenizer.tokenize(text)) - 4)
    assert found.pieces[found.place] == ")"
    assert (
        found.words[found.word_index]
        == "".join(found.pieces)
        == "▁self.tokenizer.convert_tokens_to_ids(special_tokens)"
    )
    assert found.normalized.endswith(
        "return▁self.tokenizer.convert_tokens_to_ids(special_tokens)▁+▁1"
    )


def test_a_rank_is_the_merges_place_in_the_order_of_learning():
    merges = Path(hf_hub_download("openai-community/gpt2", "merges.txt")).read_text("utf-8")
    learned = [line.replace(" ", "").replace("Ġ", " ") for line in merges.splitlines()[1:]]
    steps = told(subject("gpt2")[0], " lowest", 0).word.merges
    assert [merge.rank for merge in steps] == [learned.index(merge.piece) for merge in steps]
    assert steps[-1].rank == 8760


def inspected(name, text, offset, **settings):
    return Page(name).show(text, **settings).call("inspect", name=name, offset=offset)["html"]


def test_an_unknown_token_is_explained():
    steps = inspected("t5", "{x}", 0)
    assert "The vocabulary lacks" in steps
    assert "becomes the unknown token" in steps
    assert "lacks" not in inspected("t5", "x", 0)


@pytest.mark.parametrize(("name", "bos_eos"), [("gpt2", False), ("mistral-v3", True)])
def test_the_last_token_says_what_healing_would_do(name, bos_eos):
    text = "word " * 400 + "see http:"
    summary = heal(explorer.load(name), text).summary
    assert "Healing takes off" in summary
    assert summary.split(", such as")[0] in inspected(name, text, len(text) - 1, bos_eos=bos_eos)
    assert "Healing" not in inspected(name, text, 0, bos_eos=bos_eos)


def test_a_token_of_a_chat_says_whose_it_is():
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes"}]
    offset = chat(subject("smollm2")[0], messages).text.index("Yes")
    steps = inspected("smollm2", json.dumps({"messages": messages}), offset, mode="chat")
    assert "assistant, trained" in steps
    assert "Merge 2 of 2" in steps


def test_a_long_wordpiece_word_keeps_the_step_of_its_token():
    tokenizer = explorer.load("bert")
    tokens = tokenizer.tokenize("a " + "xq" * 45 + " b")
    steps = steps_of_token(tokenizer, Excerpt(tokens, 3), None)
    assert steps.is_part and [match.piece for match in steps.word.matches] == ["##x"]
