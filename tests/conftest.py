import os
import subprocess
import sys

import pytest
from hypothesis import settings

from tests import machine

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionstart():
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    machine.fetch_vocabularies()


@pytest.fixture
def cli():
    def run(*args, stdin=b"", env=None, cwd=machine.ROOT):
        done = subprocess.run(
            [sys.executable, "-m", "explorer", *map(str, args)],
            input=stdin,
            capture_output=True,
            cwd=cwd,
            env={**os.environ, "PYTHONPATH": str(machine.ROOT), **(env or {})},
            timeout=120,
        )
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run
