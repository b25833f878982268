import os

import pytest

import explorer
from explorer import worker
from explorer.loading.spec import local
from tests.loading.test_files import RANKS, written


@pytest.fixture
def spec_with(tmp_path):
    def make(pattern):
        recipe = f"version = 1\nbase = 'r.tiktoken'\npattern = '{pattern}'"
        return local(written(tmp_path, {"r.tiktoken": RANKS, "r.toml": recipe}) / "r.toml")

    return make


def test_a_hang_is_stopped_and_the_next_call_works(spec_with):
    spec = spec_with("a*b|a")
    assert len(worker.run(explorer.Tokenizer.tokenize, spec, "ab")) == 1
    with pytest.raises(explorer.ExplorerError, match="did not finish in 1 seconds"):
        worker.run(explorer.Tokenizer.tokenize, spec, "a" * 400_000, deadline=1)
    assert len(worker.run(explorer.Tokenizer.tokenize, spec, "ab")) == 1


def test_a_panic_is_a_message(spec_with):
    with pytest.raises(explorer.ExplorerError, match="could not encode"):
        worker.run(explorer.Tokenizer.tokenize, spec_with("x*"), "ab")


@pytest.mark.parametrize(
    ("function", "args", "words"),
    [(os.abort, (), "crashed"), (bytearray, (3 << 30,), "too much memory")],
)
def test_an_abort_or_greed_ends_only_the_worker(function, args, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        worker.run_once("It", function, *args, deadline=30)
