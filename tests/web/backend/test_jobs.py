import os
import subprocess
import sys
import threading
import time

import psutil
import pytest

import explorer
from explorer import worker
from explorer.core.errors import ProgramError, explained
from explorer.core.wording import listed
from explorer.runtime import progress
from explorer.web.backend.jobs import Job
from explorer.web.backend.visitors import Visitors


def test_a_job_has_status_and_a_result():
    go = threading.Event()
    reported = threading.Event()

    def work():
        progress.report("Half way", 0.5)
        reported.set()
        return go.wait()

    job = Job(work)
    reported.wait()
    assert (job.status, job.share, job.done) == ("Half way", 0.5, False)
    go.set()
    assert job.result() is True


def test_a_cancelled_job_ends_at_once_and_its_work_at_the_next_report():
    began, go, ended, steps = threading.Event(), threading.Event(), threading.Event(), []

    def work():
        try:
            began.set()
            go.wait()
            progress.report("Going on")
            steps.append("after the cancel")
        finally:
            ended.set()

    job = Job(work)
    began.wait()
    job.cancel()
    assert job.done and job.cancelled
    go.set()
    ended.wait()
    assert steps == []


def report_and_sleep():
    progress.report(str(os.getpid()))
    time.sleep(600)


def test_closing_the_page_kills_the_worker_that_its_job_waits_for():
    visitors, started = Visitors([]), threading.Event()
    pids = []

    def work():
        with progress.listening(lambda pid, _: (pids.append(int(pid)), started.set())):
            worker.run(worker.Task.TRAIN, report_and_sleep)

    visitor = visitors["a"]
    job = visitor.start("sleep", work)
    assert started.wait(60)
    process = psutil.Process(pids[0])
    visitors.forget("a")
    assert job.cancelled
    process.wait(60)
    assert visitor.start("late", lambda: time.sleep(1)).cancelled


def test_a_librarys_refusal_is_explained_and_a_slip_of_ours_is_not(faults):
    def within_explained(work):
        with explained("The file is not valid"):
            work()

    refused = Job(lambda: within_explained(lambda: int("x")), inline=True)
    assert str(refused.error).startswith("The file is not valid: invalid literal")
    assert faults == []
    slipped = Job(lambda: within_explained(lambda: listed(None)), inline=True)
    with pytest.raises(ProgramError, match=r"not in your input \(TypeError in wording.py"):
        slipped.result()
    assert faults.pop().getMessage().startswith("Traceback")


def test_a_fault_in_a_worker_reaches_this_log(faults):
    with pytest.raises(explorer.ExplorerError, match="not in your input"):
        worker.run(worker.Task.TRAIN, listed, None)
    assert "in listed" in faults.pop().getMessage()


def test_a_fault_reaches_the_log_that_the_browser_tests_read():
    script = "from explorer.web.backend.jobs import Job; Job(lambda: 1 / 0, inline=True)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Traceback" in done.stderr


@pytest.mark.parametrize("error", [BrokenPipeError, SystemExit, KeyboardInterrupt, GeneratorExit])
def test_a_job_ends_whatever_its_work_raises(error, faults):
    def work():
        raise error

    job = Job(work)
    assert job.wait(30) and job.error
    faults.clear()
