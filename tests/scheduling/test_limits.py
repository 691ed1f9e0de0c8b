import pytest

from runner import InputError
from runner.scheduling import estimates, machine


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
    estimates.require_memory("small", estimates.Footprint(10**6, 100, 100, 32))
    with pytest.raises(InputError, match=r"may use 1\.0"):
        estimates.require_memory("large", estimates.Footprint(10**8, 100, 100, 32))
