import json


def test_chat(cli, tmp_path):
    record = b"\xef\xbb\xbf{'prompt': 'Hi', 'completion': 'Hello'}\r\n"
    status, out, _ = cli("chat", "-t", "mistral-v3", "--max-length", "5", stdin=record)
    assert status == 0
    assert "⟨user⟩ Hi│[/INST]│⟨assistant⟩⟦ Hello│⟨cut⟩</s>⟧" in out
    assert "2 of 6 trained (inferred)" in out and "cuts off 1 token, 1 trained" in out
    assert "Error [end-cut-off]: The limit cuts off the end of a reply" in out

    (tmp_path / "own.jinja").write_text(
        "{{ messages[0].content }}{{ '?' * add_generation_prompt }}"
    )
    flags = ("--template", tmp_path / "own.jinja", "--generation-prompt", "--json")
    shown = json.loads(cli("chat", "-t", "gpt2", *flags, stdin=record)[1])["gpt2"]
    assert (shown["text"], shown["ids"], shown["mask"]) == ("Hi?", [17250, 30], None)
    assert [found["code"] for found in shown["findings"]] == ["content-dropped"]
    assert "not found" in shown["broken"]["stop-not-trained"]

    status, out, error = cli("chat", "-t", "gpt2", "-t", "mistral-v3", stdin=record)
    assert (status, "[INST]" in out, "no chat template" in error) == (2, True, True)


def test_a_cut_chat_is_named_as_such(cli):
    for text in ('[{"role": "user", "content": "Hi"},', '[{"role": "user", "content": "H'):
        status, _, error = cli("chat", "-t", "smollm2", "--text", text)
        assert (status, "it is cut short" in error) == (2, True)
