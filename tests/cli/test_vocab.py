import json

import pytest

import explorer
from tests.model.models import SPARE, START, UNUSED_BYTES, embedding, model


def tokens(cli, *args):
    status, out, _ = cli("vocab", *args, "--json")
    [record] = json.loads(out)
    assert status == 0
    return record["tokens"]


def test_the_command_and_python_find_the_same(cli):
    found = tokens(cli, "-t", "gpt2", "MAGIKARP")
    assert found == explorer.vocabulary("gpt2", "MAGIKARP").to_dict("records")
    assert [token["text"] for token in found] == [
        "Magikarp",
        "GoldMagikarp",
        " SolidGoldMagikarp",
    ]
    both = explorer.vocabulary("gpt2", "magikarp", pattern="^ ")
    assert both.values.tolist() == [[43453, " SolidGoldMagikarp", " SolidGoldMagikarp", "text"]]
    assert len(explorer.vocabulary("gpt2")) == 50257
    assert explorer.vocabulary("gpt2", "Ġthe")["id"].tolist() == [262]
    assert list(explorer.vocabulary("gpt2", "no such token")) == ["id", "piece", "text", "kind"]


def test_the_word_itself_comes_first(cli):
    assert [token["text"] for token in tokens(cli, "-t", "gpt2", "king", "--top", 2)] == [
        "king",
        " King",
    ]


def test_a_token_cannot_steer_the_terminal_and_a_bad_name_spares_the_others(cli):
    status, out, error = cli("vocab", "-t", "nonesuch", "-t", "gpt2", "\x1b")
    assert (status, "nonesuch" in error, "\x1b" in out) == (2, True, False)
    assert out.splitlines()[0] == "gpt2: 1 token"
    assert "“⟨ESC⟩”" in out


def test_the_weights_give_untrained_tokens_and_neighbours(cli, tmp_path):
    rows = embedding()
    rows[SPARE] = 0
    folder = model(tmp_path, rows)
    found = tokens(cli, "-t", folder, "--untrained")
    assert (found[0]["id"], found[0]["state"], found[0]["distance"]) == (SPARE, "never", None)
    assert {token["id"] for token in found[1:]} == set(UNUSED_BYTES)
    near = tokens(cli, "-t", folder, "--near", f"id:{START}")
    assert [token["id"] for token in near] == explorer.neighbours(folder, START).id.tolist()


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--pattern", "("], "not a regular expression"),
        (["--untrained"], "no safetensors weights"),
        (["--near", "two words"], "not one token"),
        (["--top", "0"], "--top"),
    ],
)
def test_a_mistake_is_named(args, words, cli):
    status, _, error = cli("vocab", "-t", "demo-fim-bpe", *args)
    assert (status, words in error) == (2, True)
