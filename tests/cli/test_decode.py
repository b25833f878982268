import json


def test_decode(cli):
    assert cli("decode", "-t", "gpt2", stdin=b"tensor([[15496, 995], [201, -100]])")[:2] == (
        0,
        "Hello world\n\r⟨-100⟩\n",
    )
    assert cli("decode", "-t", "gpt2", "-100", "15496", "50256", "--skip-special")[1] == "Hello\n"
    assert cli("decode", "-t", "gpt2", "15496 99999")[:2] == (2, "Hello⟨99999⟩\n")


def test_labels_are_not_dropped(cli):
    pasted = "input_ids: [15496, 11, 995] labels: [-100, -100, 995]"
    assert cli("decode", "-t", "gpt2", pasted) == (
        0,
        "Hello, world\n",
        "labels: ⟨-100⟩ world\n1 of 3 trained, by the labels.\n",
    )
    result = json.loads(cli("decode", "-t", "gpt2", pasted, "--json")[1])["gpt2"]
    assert (result["texts"], result["labels"]) == (["Hello, world"], ["⟨-100⟩ world"])
