import json

import pytest

from tests import references
from tests.loading.test_files import FIM


@pytest.fixture
def folder(tmp_path):
    """The demo tokenizer, with two ids swapped, and with a normalizer."""
    swapped = json.loads(FIM)
    vocab = swapped["model"]["vocab"]
    vocab["a"], vocab["b"] = vocab["b"], vocab["a"]
    (tmp_path / "swapped.json").write_text(json.dumps(swapped))
    lower = {**json.loads(FIM), "normalizer": {"type": "Lowercase"}}
    (tmp_path / "lower.json").write_text(json.dumps(lower))
    (tmp_path / "a.txt").write_bytes(b"one\ntwo")
    (tmp_path / "b.txt").write_bytes(b"one\r\ntwo")
    return tmp_path


def test_compare_is_a_gate(cli, folder):
    status, out, _ = cli("compare", "demo-fim-bpe", "./swapped.json", "--json", cwd=folder)
    assert (status, json.loads(out)["findings"][0]["code"]) == (1, "ids-moved")
    status, out, _ = cli(
        "compare", "demo-fim-bpe", "demo-fim-bpe", "--exclude", "x", "a.txt", "b.txt", cwd=folder
    )
    assert status == 0
    assert "2 texts from your files" in out
    assert "identical" not in out
    status, _, error = cli("compare", "gpt2", "gpt2", "absent.txt", cwd=folder)
    assert status == 2
    assert "does not exist" in error


def test_diff_says_when_only_the_cuts_agree(cli, folder):
    status, out, _ = cli(
        "diff", "-t", "demo-fim-bpe", "-t", "./swapped.json", "--text", "a", cwd=folder
    )
    assert status == 0
    assert "The cuts agree but the ids differ for 1 token" in out
    args = ("diff", "-t", "demo-fim-bpe", "-t", "./lower.json", "--text", "Q", "--json")
    _, out, error = cli(*args, cwd=folder)
    assert json.loads(out) == []
    assert "The decoded text differs: “Q” in demo-fim-bpe, and “q”" in error


def test_diffs_table_shows_spaces_and_cuts_long_cells(cli):
    text = "x = 1234567\n" * 20 + "a" + " " * 4000 + "b"
    out = cli("diff", "-t", "gpt2", "-t", "cl100k_base", "--text", text)[1]
    assert "·123" in out
    assert max(map(len, out.splitlines())) < 150


def test_two_texts(cli, folder):
    status, out, _ = cli("diff", "-t", "gpt2", "a.txt", "b.txt", cwd=folder)
    assert status == 0
    assert "Shared prefix: 1 token" in out
    assert "CRLF in the second" in out
    assert "Give -t twice" in cli("diff", "-t", "gpt2", "a.txt", cwd=folder)[2]
    assert "--as is" in cli("diff", "-t", "gpt2", "a.txt", "b.txt", "--as", "x", cwd=folder)[2]


def test_a_chat_against_ids(cli, folder):
    messages = [{"role": "system", "content": "Hi"}, {"role": "user", "content": "Yes?"}]
    ids = references.ids("smollm2", "<|im_start|>system\nHi<|im_end|>\n<|im_start|>user\nNo")
    (folder / "chat.json").write_text(json.dumps({"messages": messages}))
    (folder / "ids.txt").write_text(str(ids))
    args = ("diff", "-t", "smollm2", "chat.json", "ids.txt", "--json")
    assert json.loads(cli(*args, "--as", "chat,ids", cwd=folder)[1])["shared"] == len(ids) - 1
    assert json.loads(cli(*args, cwd=folder)[1])["shared"] == 0
