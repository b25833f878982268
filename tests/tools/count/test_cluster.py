import os
import signal
import threading
import time

import pytest
from distributed import Client, LocalCluster

import explorer
from tests import references
from tests.loading.test_files import written
from tests.tools.audit.test_data_set import MODEL, RECORDS, lines


@pytest.mark.slow
def test_a_cluster_gives_the_same_totals_when_a_worker_is_killed(tmp_path):
    code = references.real_code(1_500_000)
    files = {f"{at}.py": code[at : at + 100_000] for at in range(0, len(code), 100_000)}
    folder = written(tmp_path / "code", files)
    names, killed = ["gpt2", "demo-fim-bpe"], []
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        pids = client.run(os.getpid)

        def kill_a_busy_worker():
            give_up = time.monotonic() + 60
            while not killed and time.monotonic() < give_up:
                for address in [address for address, tasks in client.processing().items() if tasks][
                    :1
                ]:
                    os.kill(pids[address], signal.SIGKILL)
                    killed.append(address)
                time.sleep(0.05)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        frame = explorer.count(folder, names, scheduler=cluster.scheduler_address)
        killer.join()
        data = written(tmp_path / "data", {"a.jsonl": lines(RECORDS)})
        audited = explorer.audit(data, MODEL, 50, scheduler=cluster.scheduler_address)
    assert killed
    assert frame.equals(explorer.count(folder, names))
    assert audited.equals(explorer.audit(data, explorer.load(MODEL), 50))
