import json


def test_check_fails_a_build_only_on_an_error(cli):
    status, out, _ = cli("check", "-t", "cl100k-starcoder", "--json")
    assert (status, json.loads(out)[0]["findings"][0]["code"]) == (1, "id-collision")
    status, out, _ = cli("check", "-t", "gpt2", "-", stdin=b"the end ")
    assert status == 0
    assert "warning trailing-space" in out
