"""The audit in Files: what is dropped, what a click opens, and the download."""

import gzip
import io
import json
import random
import threading
from base64 import b64decode
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet
import pytest

import explorer
from explorer import worker
from explorer.runtime import policy
from explorer.web.backend import uploaded_files
from explorer.web.files import results, views
from explorer.web.files.model_choice import likeliest_model
from explorer.web.files.results import RESULT
from tests import references
from tests.corpus.test_arrow_rows import saved_split
from tests.engines.remote.mocks import LlamaServer
from tests.tools.audit.shard_files import write
from tests.tools.audit.test_shards import documents_of
from tests.web.page import Page, plain

PACKED = {"input_ids": [49, 2, 42, 2], "labels": [49, 2, 42, -100], "seq_lengths": [2, 2]}
SOUND = {"input_ids": [49, 42, 2], "labels": [-100, 42, 2], "seq_lengths": [3]}


@pytest.fixture
def page(monkeypatch):
    """Its tokenizer is trusted, so its work can do without workers."""
    monkeypatch.setattr(worker.Task, "isolated", False)
    return Page("smollm2")


def audited(page, *options):
    RESULT.set(page.visitor, results.audit(page.visitor, "smollm2", *options))
    return plain(views.answer(RESULT.get(page.visitor)))


def test_a_saved_packed_set_is_audited_opened_and_kept(page):
    page.give(saved_split(pa.Table.from_pylist([PACKED, SOUND]), "set/"))
    assert results.records_in(page.visitor.corpora["files"].path) == "chats"
    answer, name = audited(page), "set/data-00000-of-00001.arrow"
    assert "1 of 3 records has an error." in answer
    assert f"such as {name}:1#2" in answer
    opened = page.call("record", name=name, row=1, sequence=2)["text"]
    assert page.show(opened, mode="chat").ids(0) == [42, 2]
    assert page.call("first_fault", name="smollm2") == {"offset": 1}
    page.call("start_keeping")
    kept = page.visitor.jobs["keep"].result()
    assert pyarrow.parquet.read_table(io.BytesIO(b64decode(kept["data"]))).to_pylist() == [SOUND]


def test_the_model_is_the_last_that_the_records_fit_and_never_a_server(page, tmp_path):
    def model(record, *names, last=""):
        page.give({"a.jsonl": json.dumps(record)})
        return likeliest_model(page.visitor, list(names), last)

    text = references.real_code(2000)
    for name in ("gpt2", "smollm2"):
        ids = {"input_ids": explorer.load(name).encode(text)}
        assert model(ids, "gpt2", "smollm2", "bytes") == name
    assert model({"text": text}, "gpt2", "smollm2", "bytes") == "bytes"
    assert model({"text": text}, "gpt2", "bytes", last="gpt2") == "gpt2"
    chat = [{"role": "user", "content": text}]
    with LlamaServer(tmp_path) as mock:
        assert model(chat, "mistral-v3", "bytes", mock.name, last=mock.name) == "mistral-v3"
        with pytest.raises(explorer.ExplorerError, match="choose a server"):
            model(chat, mock.name)


def test_the_records_of_an_outdated_audit_are_not_downloaded(page):
    page.give(saved_split(pa.Table.from_pylist([PACKED, SOUND]), "set/"))
    audited(page)
    done = threading.Event()
    page.visitor.start("count", done.wait)
    page.call("start_keeping")
    with pytest.raises(explorer.ExplorerError, match="new audit"):
        page.visitor.jobs["keep"].result()
    done.set()


def test_a_record_opens_as_it_was_audited(page):
    page.give({"a.jsonl": json.dumps({"prompt": "A:", "completion": " b c"}) + "\n{oops"})
    assert uploaded_files.kind_of_records(page.visitor.corpora["files"].path) == "completions"
    assert "Incomplete: 1 row could not be audited" in audited(page, 3, True)
    opened = page.call("record", name="a.jsonl", row=1)
    page.show(opened["text"], mode="chat", max_length=opened["limit"])
    assert page.ids(0) == explorer.load("smollm2").encode("A: b c<|im_end|>")
    assert page.call("first_fault", name="smollm2") == {"offset": len("A: b")}


def test_in_public_the_limit_on_an_upload_holds_for_a_gz(page, monkeypatch):
    monkeypatch.setattr(policy, "LOCAL", replace(policy.PUBLIC, upload_bytes=1000))
    half = gzip.compress(b"\n" * 600)
    page.give({"a.jsonl.gz": half})
    with pytest.raises(explorer.ExplorerError, match=r"b\.gz decompressed, the upload is over"):
        page.give({"a.jsonl.gz": half, "b.gz": half})


@pytest.mark.parametrize(
    ("record", "code"),
    [
        ({"input_ids": [49, 42, 2], "labels": [42, 2, -100]}, "labels-shifted"),
        ({"prompt": "A: ", "chosen": "2 coins", "rejected": "free"}, "boundary-merged"),
        ({"tokens": ["a", ""], "ner_tags": [0, 1]}, "word-without-token"),
    ],
)
def test_chat_audit_and_the_page_give_the_same_code(page, record, code):
    (finding,) = explorer.chat("smollm2", record).findings
    page.give({"a.jsonl": json.dumps(record)})
    assert (finding.code, f"{code} in 1 record" in " ".join(audited(page).split())) == (code, True)
    (warning,) = page.show(json.dumps(record), mode="chat").head(0)["warnings"]
    assert finding.message in warning


def test_shards_are_audited_under_the_column_that_fits_and_a_document_opens(page, tmp_path):
    made = documents_of("gpt2", random.Random(0))
    write(tmp_path, "megatron", made, "uint16")
    page.give({f"data/{path.name}": path.read_bytes() for path in tmp_path.iterdir()})
    assert results.records_in(page.visitor.corpora["files"].path) == "shards"
    assert likeliest_model(page.visitor, ["smollm2", "gpt2"], "smollm2") == "gpt2"
    answer = audited(page)
    assert "wrong-tokenizer in\n  30 documents" in answer
    assert "Download" not in answer
    opened = page.call("record", name="data/train.bin", row=3)
    assert list(map(int, opened["ids"].split())) == made[2]
    assert opened["model"] == results.RESULT.get(page.visitor).tokenizers[0]
    page.give({"main.py": "print(1)\n" * 50, "logo.bin": b"\1\2" * 10})
    assert results.records_in(page.visitor.corpora["files"].path) is None
