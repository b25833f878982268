import explorer


def test_train_writes_a_tokenizer_and_overwrites_nothing(cli, tmp_path):
    assert cli("train", "--size", "400", cwd=tmp_path)[0] == 0
    assert explorer.load(tmp_path / "tokenizer.json").vocab_size == 400
    assert "exists" in cli("train", cwd=tmp_path)[2]
