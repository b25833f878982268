"""Which models can be asked, and the download of a whole one. tests/models/ runs them."""

import json
import threading

import pytest

import explorer
from explorer.core.errors import Cancelled, ExplorerError
from explorer.model import files as model_files
from explorer.model.files import ModelDownload, NotDownloaded, why_no_model
from explorer.runtime import progress
from explorer.tools.odds import percent
from tests import mock_hub
from tests.loading.test_downloads import go_offline, hub  # noqa: F401
from tests.model.models import files, write
from tests.model.test_reading import ranges  # noqa: F401

INDEX, SINGLE = "model.safetensors.index.json", "model.safetensors"


def index(*shards):
    return json.dumps({"weight_map": dict(enumerate(shards))}).encode()


def can_ask(*names):
    return [name for name in names if why_no_model(explorer.load(name).facts) is None]


def test_only_causal_models_are_offered_and_in_public_only_small_ones(tmp_path, monkeypatch):
    own = write(tmp_path, files())
    names = "gpt2", "gpt2-code-markers", "smollm2", own, "bert", "t5", "demo-fim-bpe", "mistral-v3"
    assert can_ask(*names) == ["gpt2", "gpt2-code-markers", "smollm2", own]
    monkeypatch.setenv("EXPLORER_PUBLIC", "1")
    monkeypatch.setattr(model_files, "has_torch", lambda: True)
    assert can_ask("gpt2", "smollm2", own) == ["gpt2", "smollm2"]
    monkeypatch.setattr(model_files, "has_torch", lambda: False)
    assert can_ask("gpt2") == []


def test_without_torch_nothing_is_downloaded_and_the_fix_is_named(cli, monkeypatch, ranges):  # noqa: F811
    monkeypatch.setattr(model_files, "has_torch", lambda: False)
    status, out, error = cli("predict", "-t", "gpt2", "--text", "hi")
    assert (status, out) == (2, "")
    assert 'pip install "torch' in error and "make model" in error
    with pytest.raises(ExplorerError, match="needs PyTorch"):
        explorer.surprisal("team/model", "hi")
    assert ranges.sent == 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({SINGLE: None}, "no model.safetensors beside"),
        ({SINGLE: None, "pytorch_model.bin": b""}, "pytorch_model.bin is a pickle"),
        ({SINGLE: None, INDEX: index("a.bin"), "a.bin": b""}, "a.bin is a pickle"),
        ({SINGLE: None, INDEX: index("../a.safetensors")}, "no ../a.safetensors"),
        ({SINGLE: None, INDEX: b"[]"}, "is damaged"),
        ({"adapter_config.json": b"{}"}, "Merge it"),
    ],
)
def test_a_folder_that_cannot_run_is_named_with_the_cause(changes, words, tmp_path):
    with pytest.raises(ExplorerError, match=words):
        explorer.predict(write(tmp_path, files() | changes), "hi")


def test_a_download_takes_no_code_and_is_whole_or_absent(ranges, monkeypatch, go_offline):  # noqa: F811
    shards = {"a.safetensors": b"a" * 3000, "b.safetensors": b"b" * 5000}
    repo = files() | shards | {INDEX: index(*shards), "model.py": b"", "pytorch_model.bin": b""}
    del repo[SINGLE]
    monkeypatch.setitem(mock_hub.REPOS, "team/model", repo)
    explorer.load("team/model")
    assert ModelDownload("team/model").size == 8000 + len(repo[INDEX])

    cancel = threading.Event()
    download = ModelDownload("team/model")
    with pytest.raises(Cancelled), progress.listening(lambda *_: cancel.set(), cancel):
        download.fetch()
    ranges.most = 4000
    with pytest.raises(ExplorerError, match="Check the network"):
        ModelDownload("team/model").fetch()
    with pytest.raises(NotDownloaded):
        model_files.model_files("team/model")

    ranges.most, download = None, ModelDownload("team/model")
    assert download.size == 5000
    download.fetch()
    go_offline()
    folder = model_files.model_files("team/model").folder
    kept = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert kept == {name: data for name, data in repo.items() if not name.endswith(("py", "bin"))}


def test_a_model_that_would_not_fit_in_memory_is_not_downloaded(ranges, monkeypatch):  # noqa: F811
    monkeypatch.setattr(model_files, "memory_bytes", lambda: 100_000)
    with pytest.raises(ExplorerError, match="this machine has 98 KB of memory"):
        ModelDownload("team/model")


def test_a_rounded_probability_is_never_certain_or_impossible():
    given = (1.0, 0.996, 0.994, 0.85, 0.0371, 0.0001, 1e-9)
    assert list(map(percent, given)) == [">99%", ">99%", "99%", "85%", "3.7%", "0.01%", "<0.01%"]
