import json

from tests.loading.test_files import FIM


def test_check_fails_a_build_only_on_an_error(cli):
    status, out, _ = cli("check", "-t", "cl100k-starcoder", "--json")
    assert (status, json.loads(out)[0]["findings"][0]["code"]) == (1, "id-collision")
    status, out, _ = cli("check", "-t", "gpt2", "-", stdin=b"the end ")
    assert status == 0
    assert "warning trailing-space" in out


def test_strict_and_ignore(cli):
    args = ("check", "-t", "gpt2", "--text", "the end ")
    assert cli(*args, "--strict")[0] == 1
    status, out, _ = cli(*args, "--strict", "--ignore", "trailing-space")
    assert status == 0
    assert out.splitlines()[-1].startswith("Ignored: trailing-space. Nothing else was found.")
    status, out, error = cli(*args, "--ignore", "trailing_space")
    assert (status, out, "Did you mean trailing-space?" in error) == (2, "", True)


def test_a_check_that_could_not_run_gives_status_2(cli, tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(FIM)
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [3')
    status, out, _ = cli("check", "-t", tmp_path)
    assert (status, "could not run (eos-not-a-stop" in out.splitlines()[-1]) == (2, True)
    status, out, _ = cli("check", "-t", tmp_path, "--json")
    assert (status, "cut short" in json.loads(out)[0]["broken"]["eos-not-a-stop"]) == (2, True)


def test_an_empty_text_passes_no_check(cli):
    assert cli("check", "-t", "gpt2", "-", stdin=b"")[0] == 2
    (report,) = json.loads(cli("check", "-t", "gpt2", "--text", "", "--json")[1])
    assert report["skipped"]["round-trip"] == "The text is empty."


def test_an_archive_among_a_data_sets_files_is_no_pass(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "Hello there"}\n')
    (tmp_path / "more.zip").write_bytes(b"PK\3\4\0")
    status, out, _ = cli("audit", "-t", "gpt2", tmp_path)
    assert (status, "more.zip: a zip" in out) == (2, True)
    assert cli("compare", "demo-fim-bpe", "demo-fim-bpe", tmp_path)[0] == 2
