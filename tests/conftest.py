import gc
import io
import os
import signal
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from importlib.metadata import version
from logging.handlers import BufferingHandler

import pytest
from cachetools import LRUCache
from hypothesis import settings

from explorer.cli import main
from explorer.core.errors import log
from explorer.loading import build
from tests import machine

pytest_plugins = ["tests.browser.fixtures"]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")
    parser.addoption("--no-page", action="store_true", help="leave out the tests of the page")


def pytest_ignore_collect(collection_path, config):
    return (config.getoption("--no-page") and collection_path.name in ("web", "browser")) or None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return failed_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return failed_if_skipped((yield), collector.config)


def failed_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"It may not be skipped: {report.longrepr}"
    return report


def pytest_sessionstart():
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # Vocabularies are millions of objects that stay, and the collector would scan them often.
    gc.set_threshold(100_000, 50, 100)
    # The tests use the whole catalogue, whose entries would otherwise evict each other.
    build._engines = LRUCache(100)
    machine.fetch_vocabularies()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests of the running page go to one process, so that one server and browser serve them."""
    for item in items:
        if {"browser", "server"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("page"))


def pytest_runtest_setup(item):
    if item.config.getoption("--no-page") and {"browser", "server"} & set(item.fixturenames):
        pytest.skip("It needs the page.")
    if item.get_closest_marker("transformers5") and version("transformers").startswith("4."):
        pytest.skip("It needs transformers 5.")
    # The page's tests are the longest group, so the others give way to them.
    if hasattr(item.config, "workerinput") and not item.get_closest_marker("xdist_group"):
        os.nice(max(5 - os.nice(0), 0))


@pytest.fixture(autouse=True)
def faults():
    """The faults of our own that are logged during a test. It fails unless it clears them."""
    handler = BufferingHandler(capacity=1000)
    log.addHandler(handler)
    yield handler.buffer
    log.removeHandler(handler)
    assert [record.getMessage() for record in handler.buffer] == []


@pytest.fixture
def cli(monkeypatch):
    """Runs a command in this process. Gives its exit status, output and error output."""

    def run(*args, stdin=b"", cwd=machine.ROOT):
        out, error = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = 0
        with chdir(cwd), redirect_stdout(out), redirect_stderr(error), suppress(SystemExit):
            status = main(list(map(str, args)))
        return status, out.buffer.getvalue().decode(), error.getvalue()

    return run


@pytest.fixture
def process():
    """As `cli`, in a real process: for exit status, pipes and the environment."""

    def run(*args, stdin=b"", env=None, cwd=machine.ROOT):
        done = subprocess.run(
            [sys.executable, "-m", "explorer", *map(str, args)],
            input=stdin,
            capture_output=True,
            cwd=cwd,
            env={**os.environ, "PYTHONPATH": str(machine.ROOT), **(env or {})},
            timeout=120,
            # A shell's background job ignores Ctrl-C, and so would its children.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run
