"""Finding and reading the one tensor, in a folder and on a mock Hub."""

import json
import random
import threading

import numpy as np
import pytest
from huggingface_hub import constants

import explorer
from explorer.core.errors import Cancelled, LoadingWarning
from explorer.model.reading import weights_of
from explorer.runtime import policy, progress
from tests import mock_hub
from tests.loading.test_downloads import go_offline, hub, point_at  # noqa: F401
from tests.model.models import (
    INPUT,
    OUTPUT,
    SIZE,
    as_file,
    embedding,
    files,
    model,
    with_header,
    write,
)

ROWS = embedding([500])
WHOLE = as_file({INPUT: ROWS})
INDEX = "model.safetensors.index.json"
CODES = {"embedding-size-mismatch", "invalid-embedding", "untrained-token"}


def never(source):
    frame = explorer.embeddings(source)
    return frame[frame.state == "never"].id.tolist()


def changed(**entry):
    return {"model.safetensors": with_header(WHOLE, lambda header: header[INPUT].update(entry))}


def bfloat16():
    halves = (ROWS.view(np.uint32) >> 16).astype(np.uint16)
    data = with_header(as_file({INPUT: halves}), lambda h: h[INPUT].update(dtype="BF16"))
    return {"model.safetensors": data}


def shards(missing=None):
    places = {INPUT: "one.safetensors", "x": "absent.safetensors", OUTPUT: "two.safetensors"}
    return {
        "model.safetensors": None,
        INDEX: json.dumps({"weight_map": places | (missing or {})}).encode(),
        "one.safetensors": as_file({INPUT: embedding(seed=3, group=False)}),
        "two.safetensors": as_file({OUTPUT: ROWS}),
    }


@pytest.mark.parametrize(
    "form",
    [
        bfloat16(),
        shards(),
        {"model.safetensors": as_file({"transformer.wte.weight": ROWS.astype(np.float16)})},
        {"model.safetensors": None, "consolidated.safetensors": WHOLE, "pytorch_model.bin": b""},
        # Another embedding, and a classifier's head.
        {"model.safetensors": as_file({"shared.weight": ROWS, INPUT: ROWS[:9], OUTPUT: ROWS[:2]})},
    ],
)
def test_every_form_of_the_same_weights_gives_the_same(form, tmp_path):
    expected = never(model(tmp_path / "plain", ROWS))
    assert 500 in expected
    assert never(write(tmp_path / "other", files() | form)) == expected


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ({"model.safetensors": None, "pytorch_model.bin": b"\x80"}, "is a pickle"),
        ({"model.safetensors": b"version https://git-lfs.github.com/spec/v1\n"}, "LFS pointer"),
        ({"model.safetensors": WHOLE[:-1]}, "cut short"),
        ({"model.safetensors": WHOLE[:20]}, "cut short"),
        ({"model.safetensors": b""}, "cut short"),
        ({"model.safetensors": b"<html>Not found</html>"}, "not a safetensors file"),
        ({"model.safetensors": b"\2\0\0\0\0\0\0\0[]"}, "header of model.safetensors is damaged"),
        ({"model.safetensors": as_file({INPUT: ROWS.astype(np.int8)})}, "quantised"),
        ({"model.safetensors": as_file({"other.weight": ROWS})}, "No tensor has a name"),
        (changed(shape=[SIZE, 65]), "header of model.safetensors is wrong"),
        (changed(shape=[0, 0], data_offsets=[0, 0]), "is wrong"),
        (changed(shape=[-1, 64]), "is damaged"),
        (changed(data_offsets=[0, 2**60]), "cut short"),
        (shards({OUTPUT: "../plain/model.safetensors"}), "which is missing"),
        (shards() | {INDEX: b"{"}, "not a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_weights_that_cannot_be_read_are_named_with_the_cause(damage, words, tmp_path):
    with pytest.raises(explorer.ExplorerError, match=words):
        explorer.embeddings(write(tmp_path, files() | damage))


def test_any_damage_to_the_header_gives_a_result_or_a_message(tmp_path):
    tokenizer, chance, outcomes = explorer.load(model(tmp_path)), random.Random(0), set()
    for _ in range(150):
        data = bytearray(WHOLE)
        data[chance.randrange(260)] = chance.choice(b'0129-.,"[]{}\0\xff')
        write(tmp_path, {"model.safetensors": bytes(data)})
        try:
            outcomes.add(len(weights_of(tokenizer).ids))
        except explorer.ExplorerError as error:
            outcomes.add(type(error))
    assert outcomes == {SIZE, explorer.ExplorerError}


def test_a_file_that_is_saved_again_is_read_again(tmp_path):
    tokenizer = explorer.load(model(tmp_path, ROWS))
    assert 500 in never(tokenizer)
    model(tmp_path, embedding())
    assert 500 not in never(tokenizer)


class RangeHub(mock_hub.Hub):
    def reply(self, status, body, headers):
        if (wanted := self.headers.get("Range")) and status == 200 and self.server.has_ranges:
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            headers = {**headers, "Content-Range": f"bytes {first}-{last}/{len(body)}"}
            status, body = 206, body[first : last + 1][: self.server.most]
            self.server.sent += len(body)
        super().reply(status, body, headers)


@pytest.fixture
def ranges(hub, monkeypatch, tmp_path):  # noqa: F811
    hub.RequestHandlerClass, hub.has_ranges, hub.most, hub.sent = RangeHub, True, None, 0
    # Workers read these from the environment.
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    hub.cache = tmp_path / "cache"
    monkeypatch.setattr(policy, "cache_folder", lambda: hub.cache)
    monkeypatch.setitem(mock_hub.REPOS, "team/model", files(ROWS))
    return hub


def cached(server):
    return [path.suffix for path in server.cache.glob("*weights/*")]


def test_only_the_tensor_is_downloaded_and_only_once(ranges, go_offline, capsys):  # noqa: F811
    tokenizer = explorer.load("team/model")
    assert set(explorer.check(tokenizer).skipped) >= CODES
    assert ranges.sent == 0
    assert 500 in never(tokenizer)
    assert ROWS.nbytes < ranges.sent < ROWS.nbytes + 1000
    assert capsys.readouterr().err == "Downloading 226 KB: the embedding of team/model\n"
    assert set(explorer.check(tokenizer, weights=True).passed) >= CODES
    assert ranges.sent < ROWS.nbytes + 2000
    [path] = ranges.cache.glob("weights/*")
    path.write_bytes(path.read_bytes()[:-1])
    assert 500 in never(tokenizer)
    ranges.failing["model"] = 403
    with pytest.raises(explorer.ExplorerError, match="HTTP 403"):
        never(tokenizer)
    go_offline()
    with pytest.warns(LoadingWarning, match="Using the weights downloaded on 20"):
        assert 500 in never(tokenizer)


@pytest.mark.parametrize("is_disabled", [False, True])
def test_the_token_is_sent_only_if_the_client_would_send_it(ranges, is_disabled, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "secret")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", is_disabled)
    never("team/model")
    with pytest.raises(explorer.ExplorerError, match="has no file"):
        explorer.load("hf.co/team/model/m.gguf")
    assert set(ranges.tokens) == {None if is_disabled else "Bearer secret"}


def test_a_stored_output_embedding_counts_unless_it_equals_the_input(tmp_path):
    model(tmp_path, embedding(seed=1), ROWS, tie_word_embeddings=True)
    assert weights_of(explorer.load(tmp_path)).never(np.array([500]), as_output=True).all()
    assert len(weights_of(explorer.load(model(tmp_path, ROWS, ROWS))).matrices) == 1


@pytest.mark.transformers5
def test_a_live_tokenizer_has_the_weights_of_its_folder(tmp_path):
    from transformers import AutoTokenizer

    assert 500 in never(AutoTokenizer.from_pretrained(model(tmp_path, ROWS)))


def test_a_push_is_noticed_and_a_folder_of_shards_is_read(ranges):
    assert 500 in never("team/model")
    pushed = files() | shards() | {"two.safetensors": as_file({OUTPUT: embedding([501])})}
    pushed = {name: data for name, data in pushed.items() if data}
    mock_hub.REPOS["team/model"] = pushed | {f"sub/{name}": data for name, data in pushed.items()}
    assert 501 in never("team/model")
    assert 501 in never("team/model/sub")


def test_a_download_that_fails_or_is_cancelled_leaves_nothing(ranges):
    tokenizer, cancel = explorer.load("team/model"), threading.Event()

    def listen(message, share):
        if message.startswith("Downloading"):
            cancel.set()

    with progress.listening(listen, cancel), pytest.raises(Cancelled):
        never(tokenizer)
    ranges.most = 100_000
    with pytest.raises(explorer.ExplorerError, match="another length"):
        never(tokenizer)
    ranges.has_ranges = False
    with pytest.raises(explorer.ExplorerError, match="range requests"):
        never(tokenizer)
    assert cached(ranges) == []


def test_in_public_there_are_limits_and_no_token(ranges, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "the owner's")
    limits = {"weights_bytes": 300_000, "weights_cache_bytes": 300_000}
    monkeypatch.setattr(policy, "current", lambda: policy.Policy(public=True, **limits))
    monkeypatch.setitem(mock_hub.REPOS, "team/second", files())
    monkeypatch.setitem(mock_hub.REPOS, "team/large", files(ROWS, ROWS))
    assert never("team/model") != never("team/second")
    assert cached(ranges) == [".safetensors"]
    with pytest.raises(explorer.ExplorerError, match="of 452 KB, is over the limit of 293 KB"):
        never("team/large")
    assert set(ranges.tokens) == {None}
