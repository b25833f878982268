import hashlib
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import constants, file_download, hf_hub_download
from huggingface_hub.utils import are_progress_bars_disabled

import explorer
from explorer.core.errors import LoadingWarning
from explorer.loading import build, catalogue, from_files, openai_encodings
from explorer.loading.hub import hub_cache
from explorer.loading.hub.address import Address
from explorer.loading.spec import local_spec, remote_spec
from explorer.runtime import policy, progress
from tests import mock_hub
from tests.engines import ggufs
from tests.mock_hub import FIM, Hub, serving
from tests.serving import no_network


def point_at(monkeypatch, url):
    """The client reads its environment only once, so its settings are changed instead."""
    monkeypatch.setattr(constants, "ENDPOINT", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    # The client 0.36 keeps a copy.
    monkeypatch.setattr(file_download, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("HF_TOKEN", raising=False)
    with serving(Hub) as server:
        point_at(monkeypatch, server.url)
        yield server


@pytest.fixture
def go_offline(monkeypatch):
    return lambda: point_at(monkeypatch, no_network()["HF_ENDPOINT"])


def ids(source):
    return explorer.load(source).tokenize("his").ids.tolist()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("team/gated", "is gated"),
        ("team/absent", "is not on the Hub"),
        ("team/weights", "holds no tokenizer files"),
        ("team/silent", "no answer in 0.5 seconds"),
        ("team/forbidden", r"refused access to team/forbidden \(HTTP 403\)"),
        ("team/unpaid", r"wants payment .*\(HTTP 402\)"),
        ("team/lora", "PEFT adapter, with no tokenizer. Name its base model, team/plain"),
        ("team/busy", "rate limit"),
        ("team/busy-files", "rate limit"),
        ("team/nested", "Give team/nested/text"),
        ("team/nested/code", "has no file or folder code"),
        ("hf.co/team/plain/blob/main/gone.gguf", "has no file gone.gguf"),
    ],
)
def test_a_failed_download_is_one_line(hub, name, words, monkeypatch):
    if name == "team/silent":
        monkeypatch.setattr(policy, "LOCAL", replace(policy.LOCAL, connect_seconds=0.5))
    with pytest.raises(explorer.ExplorerError, match=words) as caught:
        explorer.load(name)
    assert "\n" not in str(caught.value)


def test_a_bad_token_is_told_from_a_missing_repo(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "expired")
    with pytest.raises(explorer.ExplorerError, match=r"refused your token \(HTTP 401\)"):
        explorer.load("team/plain")
    monkeypatch.setenv("HF_TOKEN", "secret")
    with pytest.raises(explorer.ExplorerError, match="is not on the Hub"):
        explorer.load("team/absent")


def test_the_command_prints_that_line_and_no_more(hub, process, tmp_path):
    env = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path)}
    status, out, error = process("show", "-t", "team/busy-files", "--text", "a", env=env)
    assert (status, out, error.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(
    "address",
    [
        "team/plain/",
        "https://huggingface.co/team/plain/tree/main",
        " huggingface.co/team/plain?library=transformers#top ",
        "https://hf.co/team/plain/blob/main/tokenizer.json",
        "https://huggingface.co/team/plain/resolve/v2/tokenizer.json?download=true",
        "https://huggingface.co/team/chat/blob/main/tokenizer_config.json",
        "team/plain@refs/pr/1",
        "team/nested/text",
        "https://huggingface.co/team/nested/tree/refs%2Fpr%2F1/text/",
    ],
)
def test_an_address_loads_as_people_copy_it(hub, address):
    assert ids(address) == ids("demo-fim-bpe")
    assert local_spec(address) == remote_spec(address)


def test_an_address_keeps_its_revision_and_finds_the_catalogue():
    assert (
        remote_spec("https://huggingface.co/a/b/tree/refs%2Fpr%2F1/c").location == "a/b/c@refs/pr/1"
    )
    assert remote_spec("hf.co/HuggingFaceTB/SmolLM2-135M-Instruct/tree/main") == remote_spec(
        "smollm2"
    )


@pytest.mark.parametrize("prefix", ["", "transformers:"])
def test_a_repo_brings_its_templates_and_configs(hub, prefix):
    facts = explorer.load(f"{prefix}team/chat").facts
    assert facts.templates == {"default": "plain", "tool_use": "tools"}
    assert (facts.stop_ids, facts.model_size) == ([0, 4], 1024)
    assert (facts.max_length, facts.max_length_source) == (256, "sentence_bert_config.json")
    assert facts.checkpoint == "team/chat"


@pytest.mark.parametrize(
    "prefix", ["", pytest.param("transformers:", marks=pytest.mark.transformers5)]
)
def test_a_checkpoint_keeps_its_folder_and_revision(hub, prefix):
    assert explorer.load(f"{prefix}team/nested/text@v2").facts.checkpoint == "team/nested/text@v2"


def test_a_repos_folder_in_the_cache_loads_whole(hub, tmp_path):
    expected = explorer.load("team/chat").facts
    cached = tmp_path / "hub" / "models--team--chat"
    snapshot = cached / "snapshots" / ("a" * 40)
    assert explorer.load(cached).facts == replace(expected, checkpoint=snapshot)
    (cached / "refs" / "main").unlink()
    assert explorer.load(cached).facts.templates == expected.templates
    archive = shutil.make_archive(tmp_path / "packed", "zip", cached)
    assert explorer.load(archive).facts == replace(expected, checkpoint=None)


@ggufs.needs_llama_cpp
def test_a_gguf_on_the_hub_loads_by_its_address(hub, monkeypatch, tmp_path):
    path = ggufs.write(tmp_path / "m.gguf")
    monkeypatch.setitem(mock_hub.REPOS, "team/gguf", {"m.gguf": path.read_bytes()})
    assert ids("hf.co/team/gguf/blob/main/m.gguf") == ggufs.encoder(path)("his")


def test_a_cached_repo_needs_no_network(hub, go_offline):
    names = ["team/older", "team/spm", "team/nested/text", "team/plain@v2"]
    online = list(map(ids, names))
    assert online[0] == [1, 2]
    go_offline()
    with pytest.warns(LoadingWarning, match="Using the cached .* out of date.* Check the network"):
        assert list(map(ids, names)) == online
    with pytest.raises(explorer.ExplorerError, match="Check the network"):
        explorer.load("team/chat")


def test_the_cache_is_laid_out_as_the_client_lays_it_out(hub, tmp_path, monkeypatch):
    for revision in (None, "refs/pr/1", "a" * 40):
        path = Path(hf_hub_download("team/nested", "text/tokenizer.json", revision=revision))
        assert hub_cache.snapshot(Address("team/nested", "", revision)) == {
            "text/tokenizer.json": path
        }
    monkeypatch.setattr(policy, "LOCAL", replace(policy.LOCAL, hub_cache_bytes=100))
    hub_cache.trim(tmp_path / "hub")
    assert all(path.stat().st_size < len(FIM) for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.transformers5  # The Hub client that goes with 4 cannot hide one bar.
def test_a_download_shows_no_progress_bar_and_leaves_the_hosts_on(hub, monkeypatch, capsys):
    monkeypatch.setenv("TQDM_POSITION", "-1")  # Bars show even where there is no terminal.
    before = are_progress_bars_disabled(), dict(os.environ)
    explorer.load("team/plain")
    assert (are_progress_bars_disabled(), dict(os.environ)) == before
    assert "tokenizer.json" not in capsys.readouterr().err


def listed(repo):
    files = ["tokenizer.json", "tokenizer_config.json", "config.json", "generation_config.json"]
    return from_files.listed_engine(catalogue.Listing("entry", "", hub=repo, files=files))


LOADERS = pytest.mark.parametrize("load", [listed, lambda repo: explorer.load(repo).engine])


@LOADERS
@pytest.mark.parametrize("is_ours", [True, False])
@pytest.mark.parametrize("name", ["tokenizer.json", "config.json"])
def test_a_cut_off_file_in_the_cache_is_fetched_again(hub, load, name, is_ours, tmp_path):
    expected = load("team/chat").facts
    if not is_ours:
        shutil.rmtree(next(tmp_path.glob(f"hub/*/{hub_cache.FILE_LISTS}")))
    cached = next(tmp_path.glob(f"hub/*/snapshots/*/{name}"))
    cached.write_bytes(cached.read_bytes()[:9])
    assert load("team/chat").facts == expected
    assert cached.read_bytes() == mock_hub.REPOS["team/chat"][name]


@LOADERS
@pytest.mark.parametrize("name", ["config.json", "tool_use.jinja"])
def test_half_a_download_is_never_used(hub, go_offline, load, name, monkeypatch):
    hub.failing[name] = 403
    with pytest.raises(explorer.ExplorerError, match="HTTP 403"):
        load("team/chat")
    go_offline()
    with pytest.raises(explorer.ExplorerError, match="Check the network"):
        load("team/chat")
    point_at(monkeypatch, hub.url)
    hub.failing.clear()
    facts = load("team/chat").facts
    assert (facts.model_size, len(facts.templates)) == (1024, 2)


def test_an_entry_asks_the_hub_only_for_what_the_cache_lacks(hub, go_offline, monkeypatch):
    for name in ("tokenizer.json", "tokenizer_config.json"):
        hf_hub_download("team/chat", name)
    go_offline()
    with pytest.warns(LoadingWarning, match="the cached tokenizer.json, tokenizer_config.json,"):
        assert listed("team/chat").facts.stop_ids == []
    point_at(monkeypatch, hub.url)
    assert listed("team/chat").facts.stop_ids == [0, 4]
    hub.tokens.clear()
    assert (listed("team/chat").facts.stop_ids, hub.tokens) == ([0, 4], [])


@pytest.mark.parametrize("name", ["team/plain", "gpt2"])
def test_a_cache_that_cannot_be_written_is_named(hub, name, monkeypatch, tmp_path):
    monkeypatch.setitem(mock_hub.REPOS, "openai-community/gpt2", {"vocab.json": b"{}"})
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    (tmp_path / "hub").touch()
    with pytest.raises(explorer.ExplorerError, match=f"saved in {tmp_path}.*set HF_HUB_CACHE"):
        build.build_engine(remote_spec(name))


def test_visitors_get_neither_the_owners_token_nor_their_cache(hub, go_offline, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "secret")
    expected = ids("team/private")
    hub.tokens.clear()
    monkeypatch.setenv("SPACE_ID", "a/b")
    for name in ("team/private", "transformers:team/private", "team/private/m.gguf"):
        with pytest.raises(explorer.ExplorerError, match="is private"):
            build.tokenizer_for(remote_spec(name))
    assert ids("team/plain") == expected
    assert set(hub.tokens) == {None}
    go_offline()
    with pytest.raises(explorer.ExplorerError, match="Check the network"):
        explorer.load("team/private")


@pytest.mark.parametrize("through_xet", [False, True])
def test_the_visitors_cache_drops_its_oldest_repos(through_xet, tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "LOCAL", replace(policy.LOCAL, hub_cache_bytes=2500))
    for age in range(4):
        own = tmp_path / f"models--a--{age}" / "blobs" / "etag"
        blob = tmp_path / "blobs" / f"{age}{age}" / (str(age) * 64) if through_xet else own
        for path in (own, blob):
            path.parent.mkdir(parents=True, exist_ok=True)
        blob.write_bytes(bytes(1000))
        if through_xet:
            own.symlink_to(blob)
        os.utime(own.parents[1], (0, 1000 - age))
    hub_cache.trim(tmp_path)
    assert sorted(path.name[-1] for path in tmp_path.glob("models*")) == ["0", "1"]
    assert len(list(tmp_path.glob("blobs/*/*"))) == 2 * through_xet


def test_gpt2_comes_from_the_hub_when_tiktokens_cache_lacks_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    assert build.build_engine(remote_spec("gpt2")).decode([15496]) == "Hello"
    listing = catalogue.find("gpt2")
    assert openai_encodings.cached(listing.url, listing.sha256)


def test_an_openai_file_is_checked_cached_and_given_up_on(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(policy, "LOCAL", replace(policy.LOCAL, connect_seconds=0.5))
    url, digest = (
        f"{hub.url}/team/plain/resolve/main/tokenizer.json",
        hashlib.sha256(FIM).hexdigest(),
    )
    with pytest.raises(explorer.ExplorerError, match="damaged"):
        openai_encodings.download("x", url, "0" * 64)
    assert openai_encodings.cached(url, digest) is None
    assert openai_encodings.download("x", url, digest) == openai_encodings.cached(url, digest)
    said = []
    with (
        progress.listening(lambda status, _: said.append(status)),
        pytest.raises(explorer.ExplorerError, match="network"),
    ):
        openai_encodings.download("x", f"{hub.url}/team/silent", digest)
    assert said[0].startswith("Downloading x")
