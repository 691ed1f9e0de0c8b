import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
import torch

from runner import InputError
from runner.scheduling import estimates, execution, machine, planning
from runner.scheduling.agenda import Agenda

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000", "memory.max": 2**30},
        {
            "cpu/cpu.cfs_quota_us": 50000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 2**30,
        },
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_a_containers_quota_limits_workers_and_runs(tmp_path, monkeypatch, files):
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    for name, value in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert machine.usable_cores() == 1
    assert machine.fitting_workers(2**29, running=8) == 2
    estimates.require_memory("small", 2**29)
    with pytest.raises(InputError, match=r"may use 1\.0"):
        estimates.require_memory("large", 2**31)


def plan_for_a_gpu(lab, monkeypatch, memory_info, **options):
    """The plan of 20 runs on a made-up GPU, beside 16 cores with ample memory."""
    monkeypatch.setattr(machine, "require_device", Mock())
    monkeypatch.setattr(machine, "usable_cores", lambda: 16)
    monkeypatch.setattr(machine, "fitting_workers", lambda *_: 100)
    monkeypatch.setattr(torch.cuda, "mem_get_info", memory_info)
    sweep = lab.sweep(tasks="recall", architectures="gru", seeds=20, **options)
    return sweep, planning.plan([sweep], {}, lab.home)


@pytest.mark.parametrize(
    ("device", "gibibytes", "workers"),
    [("cuda", 0.5, 1), ("cuda:1", 5, 3), ("cuda", 80, 16), ("cpu", 0.5, 16)],
)
def test_a_gpus_free_memory_limits_the_workers(lab, monkeypatch, device, gibibytes, workers):
    """Each takes 1 GiB for its context, and its small run is estimated at about 0.4 GiB."""
    memory_info, listener = Mock(return_value=(gibibytes * 2**30, 80 * 2**30)), Mock()
    sweep, plan = plan_for_a_gpu(lab, monkeypatch, memory_info, device=device)
    assert execution._workers(Agenda(plan.groups, None).start(), plan, sweep, listener) == workers
    said = [f"Workers: {workers}, as many as fit the GPU's memory."] if workers < 16 else []
    assert [call.args[0] for call in listener.say.call_args_list] == said


def test_a_gpu_that_is_full_is_named_before_any_training(lab, monkeypatch):
    memory_info = Mock(side_effect=RuntimeError("CUDA error: out of memory"))
    with pytest.raises(InputError, match=r"--device: .*out of memory"):
        plan_for_a_gpu(lab, monkeypatch, memory_info, device="cuda")


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="only Linux has this limit")
def test_a_run_that_would_pass_ulimit_v_is_refused_before_it_trains(tmp_path):
    """Its weights take 5 MB, but its matrix states take gigabytes."""
    mapped = psutil.Process().memory_info()
    kilobytes = (mapped.vms - mapped.rss + 3 * 2**30) // 1024
    run = f"-m runner run -t 'recall[delay=3000]' -a 'deltanet[hidden=256]' --out '{tmp_path}'"
    command = f"ulimit -v {kilobytes}; '{sys.executable}' {run} --dry-run"
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 2
    needed, allowed = re.search(r"need about (\S+) GiB.*use (\d+\.\d)", done.stderr, re.S).groups()
    assert float(needed) > 10
    assert float(allowed) < kilobytes / 2**20
