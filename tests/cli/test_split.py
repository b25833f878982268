import json

TEXT = "\ufeffok 🦊 fox\r\n" * 20


def test_pieces_as_json_lines_can_be_counted_again(cli):
    status, out, _ = cli("split", "-t", "gpt2", "--max-tokens", 30, stdin=TEXT.encode())
    found = [json.loads(line) for line in out.splitlines()]
    assert (status, "".join(piece["text"] for piece in found)) == (0, TEXT)
    _, out, _ = cli("count", "-t", "gpt2", "-", "--field", "text", "--json", stdin=out.encode())
    assert json.loads(out)[0]["tokens"] == sum(piece["tokens"] for piece in found)


def test_the_first_piece_is_plain_text(cli):
    command = "split", "-t", "gpt2", "--text", "ok 🦊 fox", "--first", "--max-tokens"
    assert cli(*command, 3) == (0, "ok", "")
    assert json.loads(cli(*command, 4, "--json")[1])["text"] == "ok 🦊"
    assert cli(*command, 3, "--overlap", 1)[0] == 2
