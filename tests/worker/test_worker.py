import gc
import os
import tempfile
import threading
import weakref
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import tiktoken

import explorer
from explorer import worker
from explorer.loading.spec import local_spec
from explorer.runtime import policy, progress
from explorer.worker import Task
from explorer.worker.pool import Pool
from tests.loading.test_files import RANKS, written


@pytest.fixture
def spec_with(tmp_path):
    def make(pattern):
        recipe = f"version = 1\nbase = 'r.tiktoken'\npattern = '{pattern}'"
        return local_spec(written(tmp_path, {"r.tiktoken": RANKS, "r.toml": recipe}) / "r.toml")

    return make


def test_a_hang_is_stopped_and_the_next_call_works(spec_with):
    spec = spec_with("a*b|a")
    assert len(worker.run(Task.ENCODE, explorer.Tokenizer.tokenize, spec, "ab")) == 1
    with pytest.raises(explorer.ExplorerError, match="did not finish in 1 seconds"):
        worker.run(Task.PREVIEW, explorer.Tokenizer.tokenize, spec, "a" * 400_000)
    assert len(worker.run(Task.ENCODE, explorer.Tokenizer.tokenize, spec, "ab")) == 1


def test_a_panic_is_a_message(spec_with):
    with pytest.raises(explorer.ExplorerError, match="could not encode"):
        worker.run(Task.ENCODE, explorer.Tokenizer.tokenize, spec_with(r"(?=z)|[\s\S]"), "z")


@pytest.mark.parametrize(
    ("function", "args", "words"),
    [(os.abort, (), "crashed"), (bytearray, (3 << 30,), "too much memory")],
)
def test_an_abort_or_greed_ends_only_the_worker(function, args, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        worker.run(Task.TRAIN, function, *args)


@pytest.mark.parametrize(
    ("limits", "alive"),
    [
        ({}, [True] * 3),
        ({"workers": 2}, [False, True, True]),
        ({"all_workers_bytes": 0}, [False, False, True]),
    ],
)
def test_workers_stay_until_their_number_or_memory_is_too_much(limits, alive, monkeypatch):
    monkeypatch.setattr(policy, "LOCAL", replace(policy.LOCAL, **limits))
    pool, workers = Pool(), []
    for owner in range(3):
        with pool.worker((owner, ""), patience=1) as one:
            workers.append(one)
            pool._measured = 0
    assert [one.alive for one in workers] == alive
    for owner in range(3):
        pool.stop(owner)
    assert not any(one.alive for one in workers)


def leave_a_file_and_abort(note):
    Path(note).write_text(tempfile.mkdtemp())
    os.abort()


def test_a_killed_worker_leaves_no_temporary_file(tmp_path):
    with pytest.raises(explorer.ExplorerError, match="crashed"):
        worker.run(Task.TRAIN, leave_a_file_and_abort, tmp_path / "note")
    assert not Path((tmp_path / "note").read_text()).exists()


def test_ctrl_c_ends_an_audits_threads_and_workers():
    def interrupt(said, share):
        if share is not None and "records" in said:
            raise KeyboardInterrupt

    def running():
        pools = {one for one in threading.enumerate() if one.name.startswith("ThreadPool")}
        return pools | set(psutil.Process().children())

    before, records = running(), [{"text": "one two " * 50}] * 5000
    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        explorer.audit(records, "demo-fim-bpe", jobs=2)
    assert running() <= before


def nested(specs):
    return worker.run(Task.LEX, os.getppid), worker.run(Task.AUDIT, repr, specs[0])


def test_a_worker_has_its_parent_run_nested_work_and_live_objects():
    with worker.borrowed(explorer.load("demo-fim-bpe")) as live:
        assert worker.run(Task.TRAIN, nested, [live]) == (os.getpid(), "<Tokenizer demo-fim-bpe>")


def test_a_live_object_is_not_kept_after_its_audit(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"messages": [{"role": "assistant", "content": "a"}]}')
    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding(
        "bytes", pat_str=r"(?s).", mergeable_ranks=ranks, special_tokens={}
    )
    tok = explorer.load(encoding)
    engine = weakref.ref(tok.engine)
    assert len(explorer.audit(tmp_path, tok, template="{{ messages[0].content }}")) == 1
    del tok
    gc.collect()
    assert engine() is None
