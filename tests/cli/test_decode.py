def test_decode(cli):
    assert cli("decode", "-t", "gpt2", stdin=b"tensor([[15496, 995], [201, -100]])")[:2] == (
        0,
        "Hello world\n\r⟨-100⟩\n",
    )
    assert cli("decode", "-t", "gpt2", "-100", "15496", "50256", "--skip-special")[1] == "Hello\n"
    assert cli("decode", "-t", "gpt2", "15496 99999")[:2] == (2, "Hello⟨99999⟩\n")
