"""The page's calls about weights."""

import json
from io import BytesIO

import pytest

from explorer.core.errors import ExplorerError
from explorer.loading.spec import local_spec
from explorer.runtime import policy
from explorer.web.backend.uploads import Upload
from explorer.web.backend.visitors import Visitors
from explorer.web.weights.calls import receive_headers, receive_tensors
from tests.loading.test_downloads import go_offline, hub  # noqa: F401
from tests.model.models import UNUSED_BYTES, files, model
from tests.model.test_reading import ROWS, ranges  # noqa: F401
from tests.web.page import Page, plain


def loading(page, name, **options):
    page.call("start_weights", name=name, **options)
    return page.visitor.jobs["weights"].result()


def send(page, receive, name, data, beside=()):
    about = json.dumps({"name": name, "sizes": {"model.safetensors": len(data)}}).encode()
    uploads = [("about.json", about), ("model.safetensors", data), *beside]
    return receive(page.visitor, [Upload(file, BytesIO(content)) for file, content in uploads])


def test_another_tokenizers_weights_are_refused():
    page, folder = Page(), files()
    weights, tokenizer = folder["model.safetensors"], [("tokenizer.json", folder["tokenizer.json"])]
    assert send(page, receive_headers, "demo-fim-bpe", weights, tokenizer)["compared"]
    assert not send(page, receive_headers, "demo-fim-bpe", weights)["compared"]
    with pytest.raises(ExplorerError, match=r"not for gpt2: id .* in the folder's tokenizer"):
        send(page, receive_headers, "gpt2", weights, tokenizer)
    with pytest.raises(ExplorerError, match="they have 903 rows, and it has 50,257 tokens"):
        send(page, receive_headers, "gpt2", weights)
    assert page.visitor.stored == []


def test_a_download_waits_for_a_yes_to_its_size(ranges):  # noqa: F811
    page = Page("team/model")
    assert "Load the weights" in page.call("weights_panel", name="team/model")["html"]
    assert loading(page, "team/model") == {"size": ROWS.nbytes}
    assert (ranges.sent < 1000, page.call("weights_marks")) == (True, {"marks": []})
    loading(page, "team/model", download=True)
    [(_, never, barely)] = page.call("weights_marks")["marks"]
    assert (set(never), barely) == ({500, *UNUSED_BYTES}, [])


def test_offline_the_lesson_opens_and_its_download_says_why_not(ranges, go_offline):  # noqa: F811
    page = Page("gpt2")
    go_offline()
    assert "about 150 MB" in page.call("lesson", number=14)["html"]
    with pytest.raises(ExplorerError, match="Check the network"):
        loading(page, "gpt2")


def test_a_launched_folder_is_read_unasked_and_its_fault_is_named(tmp_path):
    good, bad = (str(model(tmp_path / name)) for name in "ab")
    (tmp_path / "b" / "model.safetensors").write_bytes(b"version 1")
    page = Page(good, bad, visitors=Visitors([local_spec(good), local_spec(bad)]))
    assert [name for name, *_ in page.call("weights_marks")["marks"]] == [good]
    assert "Git LFS pointer" in plain(page.call("weights_panel", name=bad)["html"])
    page.visitor.leave()


def test_in_public_an_upload_has_a_stated_limit_and_replaces_the_last(monkeypatch):
    limits = policy.Policy(public=True, weights_bytes=300_000)
    monkeypatch.setattr(policy, "current", lambda: limits)
    page, names = Page(), ("demo-fim-bpe", "demo-symbol-bpe")

    assert "up to 293 KB" in page.call("weights_panel", name=names[0])["html"]
    with pytest.raises(ExplorerError, match="over the limit"):
        send(page, receive_headers, names[0], files(ROWS, ROWS)["model.safetensors"])
    with pytest.raises(ExplorerError, match="not a safetensors file"):
        send(page, receive_tensors, names[0], b"not the format")
    for name in names:
        send(page, receive_tensors, name, files()["model.safetensors"])
    assert len(page.visitor.stored) == 1
