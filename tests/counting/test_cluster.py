import os
import signal
import threading
import time

from distributed import Client, LocalCluster

import explorer
from tests import references
from tests.loading.test_files import written


def test_a_cluster_gives_the_same_totals_when_a_worker_is_killed(tmp_path):
    code = references.real_code(4_000_000)
    written(tmp_path, {f"{at}.py": code[at : at + 100_000] for at in range(0, len(code), 100_000)})
    names, killed = ["gpt2", "mistral-v3"], []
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
        frame = explorer.count(tmp_path, names, scheduler=cluster.scheduler_address)
        killer.join()
    assert killed
    assert frame.equals(explorer.count(tmp_path, names))
