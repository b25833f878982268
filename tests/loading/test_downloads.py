import hashlib
import os
from dataclasses import replace

import pytest

import explorer
from explorer import policy, progress
from explorer.loading import hub as hub_module
from explorer.loading import openai_files
from tests.mock_hub import FIM, Hub, serving
from tests.serving import no_network


@pytest.fixture
def hub():
    with serving(Hub) as server:
        yield server


@pytest.fixture
def show(process, hub, tmp_path):
    def run(name, **env):
        own = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
        return process("show", "-t", name, "--text", "his", env={**own, **env})

    return run


@pytest.mark.parametrize(
    ("repo", "words"),
    [
        ("team/gated", "is gated"),
        ("team/absent", "is not on the Hub"),
        ("team/weights", "holds no tokenizer files"),
        ("team/silent", "no answer in 5 seconds"),
    ],
)
def test_a_failed_download_is_one_line(show, repo, words):
    status, out, error = show(repo)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert words in error


def test_an_older_repo_loads_and_then_needs_no_network(show, tmp_path):
    assert "hi│s" in show("team/older")[1]
    assert (tmp_path / "hub" / "models--team--older").exists()
    assert "hi│s" in show("team/older", **no_network())[1]
    assert "Check the network" in show("team/plain", **no_network())[2]


def test_visitors_get_neither_the_owners_token_nor_their_cache(show, hub):
    assert show("team/private", HF_TOKEN="secret")[0] == 0
    hub.tokens.clear()
    assert show("team/private", HF_TOKEN="secret", SPACE_ID="a/b")[0] == 2
    assert show("team/plain", HF_TOKEN="secret", SPACE_ID="a/b")[0] == 0
    assert set(hub.tokens) == {None}
    assert show("team/private", HF_TOKEN="secret", SPACE_ID="a/b", **no_network())[0] == 2


def test_the_visitors_cache_drops_its_oldest_repos(tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "LOCAL", replace(policy.LOCAL, hub_cache_bytes=250))
    for age in range(4):
        (tmp_path / f"models--a--{age}").mkdir()
        (tmp_path / f"models--a--{age}" / "blob").write_bytes(bytes(100))
        os.utime(tmp_path / f"models--a--{age}", (0, 1000 - age))
    hub_module._trim(tmp_path)
    assert sorted(path.name[-1] for path in tmp_path.iterdir()) == ["0", "1"]


def test_gpt2_comes_from_the_hub_when_tiktokens_cache_lacks_it(process, tmp_path):
    status, out, _ = process(
        "decode", "-t", "gpt2", "15496", env={"TIKTOKEN_CACHE_DIR": str(tmp_path)}
    )
    assert (status, out) == (0, "Hello\n")


def test_an_openai_file_is_checked_cached_and_given_up_on(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(policy, "LOCAL", replace(policy.LOCAL, connect_seconds=1))
    url, digest = f"{hub.url}/team/plain/tokenizer.json", hashlib.sha256(FIM).hexdigest()
    with pytest.raises(explorer.ExplorerError, match="damaged"):
        openai_files.download("x", url, "0" * 64)
    assert openai_files.cached(url, digest) is None
    assert openai_files.download("x", url, digest) == openai_files.cached(url, digest)
    said = []
    with progress.listening(said.append), pytest.raises(explorer.ExplorerError, match="network"):
        openai_files.download("x", f"{hub.url}/team/silent", digest)
    assert said[0].startswith("Downloading x")
