"""This machine: its description, its devices, and the cores and memory that it lets us use."""

import math
import os
import platform
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil

from runner.contracts.errors import InputError

WORKER_BYTES = 400 * 2**20
"""An idle worker, with torch and LLVM loaded."""
GPU_WORKER_BYTES = 2**30
"""An allowance, not a measurement, for the context and libraries that a worker puts on a GPU."""

_CGROUPS = Path("/sys/fs/cgroup")


def description() -> dict[str, str]:
    libraries = {name: version(name) for name in ("recurbench", "torch", "numpy")}
    processor = platform.machine()
    with suppress(Exception):  # the torch engine works even if llvmlite cannot be loaded
        from llvmlite import binding

        libraries["llvmlite"] = version("llvmlite")
        processor += f" {binding.get_host_cpu_name()}"
    system = {"Python": platform.python_version(), "system": platform.system(), "CPU": processor}
    return libraries | system


def require_device(name: str) -> None:
    import torch

    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"{name!r} is not a torch device, such as cpu, cuda or cuda:1.") from None
    if device.type == "cpu":
        return
    if device.type == "mps":
        raise InputError(
            f"--device {name}: Apple's GPUs have no float64, which training needs for the "
            "gradient's norm. Leave --device out to train on the CPU."
        )
    present = torch.accelerator.current_accelerator(check_available=True)
    count = torch.accelerator.device_count() if present and present.type == device.type else 0
    if (device.index or 0) >= count:
        raise InputError(
            f"--device {name}: torch finds {count or 'no'} such GPU on {platform.node()}. "
            "Leave --device out to train on the CPU."
        )


def free_gpu_memory(name: str) -> float:
    """The bytes that are free on a device. It is infinite for the CPU, which is counted apart."""
    import torch

    if torch.device(name).type == "cpu":
        return math.inf
    free, _ = torch.get_device_module(name).mem_get_info(name)
    return float(free)


def usable_cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    cores = len(allowed(0)) if allowed else os.cpu_count() or 1
    version_1 = _cgroup_values("cpu/cpu.cfs_quota_us"), _cgroup_values("cpu/cpu.cfs_period_us")
    quotas = _cgroup_values("cpu.max")
    quotas += [[*quota, *period] for quota, period in zip(*version_1, strict=False)]
    shares = [int(quota) / int(period) for quota, period in quotas if quota.isdigit()]
    return math.ceil(min([cores, *shares]))


def usable_memory() -> float:
    """The bytes that one process may hold."""
    return min(psutil.virtual_memory().total, _cgroup_memory(), _address_space())


def _address_space() -> float:
    """What `ulimit -v` allows, less the addresses that libraries take without using memory."""
    if not hasattr(psutil, "RLIMIT_AS"):  # macOS and Windows
        return math.inf
    process = psutil.Process()
    limit, _ = process.rlimit(psutil.RLIMIT_AS)
    if limit == psutil.RLIM_INFINITY:
        return math.inf
    memory = process.memory_info()
    return float(limit - (memory.vms - memory.rss))


def fitting_workers(each: int, running: int) -> int:
    """How many workers of `each` bytes fit, given that `running` idle ones are there already."""
    free = min(psutil.virtual_memory().available + running * WORKER_BYTES, _cgroup_memory())
    return max(1, int(free // each))


def fitting_gpu_workers(each: int, free: float) -> float:
    """How many workers fit in a GPU's `free` bytes, if each trains a run of `each` bytes."""
    return max(1, free / (GPU_WORKER_BYTES + each))


def _cgroup_memory() -> float:
    values = _cgroup_values("memory.max") + _cgroup_values("memory/memory.limit_in_bytes")
    return min((int(value) for (value,) in values if value.isdigit()), default=math.inf)


def _cgroup_values(name: str) -> list[list[str]]:
    """The words of a cgroup's file, for this process's cgroup and each of its parents."""
    controller, file = Path(name).parent, Path(name).name
    groups = {Path()}
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            groups |= {group, *group.parents}
    values = []
    for group in sorted(groups):
        with suppress(OSError):
            values.append((_CGROUPS / controller / group / file).read_text().split())
    return values
