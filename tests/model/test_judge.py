"""Planted faults are found, and sound rows raise no alarm."""

import numpy as np
import pytest

import explorer
from tests.model.models import END, SIZE, SPARE, START, UNUSED_BYTES, embedding, model


def unusual(folder):
    frame = explorer.embeddings(folder)
    assert frame.id.tolist() == list(range(SIZE))
    return dict(frame[frame.state != "trained"][["id", "state"]].values.tolist())


GROUP = dict.fromkeys(UNUSED_BYTES, "never")


@pytest.mark.parametrize("seed", range(5))
def test_each_planted_fault_gets_its_state_and_no_other_row_any(seed, tmp_path):
    rows = embedding([500], rows=1024, seed=seed)
    rows[SIZE:] = 0
    # As near to the group as SmolLM2's chat markers, which work.
    rows[START] = rows[500] + 0.12 * rows[START]
    rows[[END, SPARE]] = rows[:START].mean(0)
    rows[501], rows[502, 3], rows[503, 0] = 0, np.nan, np.inf
    planted = {500: "never", 501: "never", 502: "invalid", 503: "invalid", START: "barely"}
    assert unusual(model(tmp_path, rows)) == GROUP | planted | {END: "never", SPARE: "never"}


def test_the_distance_is_the_cosine_distance_from_the_group(tmp_path):
    rows = embedding()
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    mean = units[UNUSED_BYTES].mean(0)
    expected = 1 - units @ mean / np.linalg.norm(mean)
    assert np.allclose(explorer.embeddings(model(tmp_path, rows)).distance, expected, atol=1e-5)


def test_padding_rows_can_show_the_group(tmp_path):
    rows = embedding(rows=1024, group=False)
    rows[[500, *range(SIZE, 1024)]] = rows[500] + 0.02 * rows[SIZE - 1 :]
    assert unusual(model(tmp_path, rows)) == {500: "never"}


def test_trained_tokens_that_are_alike_are_not_taken_for_the_group(tmp_path):
    rows = embedding(group=False)
    rows[600:640] = rows[600] + 0.02 * rows[600:640]
    specials = [0, 1, 2, 3, 4]
    rows[specials] = rows[0] + 0.2 * rows[specials]
    rows[SPARE] = 0
    with pytest.warns(UserWarning, match="no group of untrained rows to judge by"):
        assert unusual(model(tmp_path, rows)) == {SPARE: "never"}


def test_untied_a_token_that_is_only_read_is_not_called_untrained(tmp_path):
    inputs, outputs = embedding(seed=1, group=False), embedding([START, 500])
    inputs[[*UNUSED_BYTES, 500]] *= 0.05
    inputs[501] = 1e-20
    expected = {START: "barely", 500: "never", 501: "never"}
    assert unusual(model(tmp_path, inputs, outputs)) == GROUP | expected


def test_neighbours_are_those_of_numpy(tmp_path):
    rows = embedding(rows=1024)
    rows[1000], rows[7], rows[8] = rows[START], 0, np.nan
    tokenizer = explorer.load(model(tmp_path, rows, embedding(rows=1024, seed=2)))
    with np.errstate(invalid="ignore"):
        units = rows[:SIZE] / np.linalg.norm(rows[:SIZE], axis=1, keepdims=True)
    similarities = units @ units[START]
    best = np.argsort(-similarities)[1:6]
    for token in ("<|im_start|>", START):
        found = explorer.neighbours(tokenizer, token, n=5)
        assert found.id.tolist() == best.tolist()
        assert np.allclose(found.similarity, similarities[best], atol=1e-5)
    assert len(explorer.neighbours(tokenizer, START, n=5000)) == SIZE - 3
    for token, words in [(7, "all zeros"), ("two words", "not one token"), (SIZE, "no token")]:
        with pytest.raises(explorer.ExplorerError, match=words):
            explorer.neighbours(tokenizer, token)


@pytest.mark.parametrize(
    ("name", "never", "not_never", "most"),
    [
        ("gpt2", ["\t", "\r", " TheNitrome"], ["\n", " SolidGoldMagikarp"], 60),
        ("smollm2", ["<jupyter_code>"], ["<|im_start|>", "<|im_end|>", "<|endoftext|>"], 20),
        ("bert", ["[unused7]"], ["[CLS]", "[UNK]"], 1000),
        ("t5", ["<extra_id_99>"], ["<extra_id_0>", "<pad>", "</s>"], 80),
    ],
)
def test_real_models(name, never, not_never, most):
    states = explorer.embeddings(name).set_index("piece").state
    assert set(states[never]) == {"never"}
    assert "never" not in set(states[not_never])
    assert (states == "never").sum() <= most
