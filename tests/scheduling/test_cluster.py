import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import torch

from runner import InputError
from runner.store import Store

pytest.importorskip("distributed")


def test_a_cluster_that_loses_a_worker_gives_the_local_results(lab):
    def dask(folder, *arguments):
        (lab.home / folder).mkdir()
        shared = ("--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", file)
        command = ("-m", "dask", *arguments, *shared)
        return lab.python(*command, folder=folder, stderr=subprocess.DEVNULL)

    def has_checkpoint():
        with Store.open(lab.out) as store:
            return bool(store.unfinished())

    file = lab.home / "scheduler.json"
    dask("scheduler", "scheduler", "--port", 0, "--dashboard-address", "127.0.0.1:0")
    workers = [dask(name, "worker", "--nthreads", 1, "--no-nanny") for name in ("one", "two")]
    lab.wait_until(lambda: file.exists() and file.read_text().endswith("}"))
    originals = {name: Path(name).read_text() for name in ("cell.py", "tasks.py", "shift.txt")}
    # With the originals gone, only the shipped copies can be read.
    lab.trap(1, f"for name in {list(originals)}: trap.with_name(name).unlink(missing_ok=True)")
    lab.trap_midway(2, "time.sleep(600)")

    with ThreadPoolExecutor(1) as threads:
        sweep = threads.submit(lab.run, seeds=6, scheduler=json.loads(file.read_text())["address"])
        lab.wait_until(lambda: Path("sprung").exists() or sweep.done())
        assert not sweep.done(), sweep.result()
        lab.wait_until(has_checkpoint)  # one still on its way would be lost with the worker
        victim = psutil.Process(int(Path("pid").read_text())).parent()
        (survivor,) = {worker.pid for worker in workers} - {victim.pid}
        victim.kill()
        assert [record.outcome.status for record in sweep.result()] == ["ok"] * 6

    lab.wait_until(lambda: not psutil.Process(survivor).children())
    assert Path("resumed").exists()
    for name, text in originals.items():
        Path(name).write_text(text)
    assert lab.results() == lab.unbroken(seeds=6)


def test_a_bad_address_is_bad_input(lab):
    with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
        lab.run(scheduler="nonsense://127.0.0.1:1")


def test_a_cluster_gets_helpers_and_functions_that_have_no_file(lab):
    from distributed import LocalCluster

    width = 3

    def make(input_size, hidden_size):
        return torch.nn.GRUCell(input_size, width)

    Path("parts").mkdir()
    Path("parts/cells.py").write_text("from torch.nn import RNNCell as Simple")
    Path("outer.py").write_text("from parts.cells import Simple")
    options = {"architectures": [make, "outer.py:Simple"], "seeds": 1, "engine": "torch"}
    address = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **address) as cluster:
        records = lab.run(scheduler=cluster.scheduler_address, **options)
    assert [record.outcome.status for record in records] == ["ok"] * 2
    assert lab.results() == lab.unbroken(**options)
