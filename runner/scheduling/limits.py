"""What a sweep may ask for, and what this process may use."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from runner.contracts.errors import InputError

MOST_RUNS = 200_000
MOST_STEPS = 10_000_000
MOST_BATCH = 65_536
MOST_LENGTH = 1_000_000
MOST_LAYERS = 256
MOST_SECONDS = 10_000_000
WORKER_BYTES = 400 * 2**20
"""An idle worker, with torch and LLVM loaded."""

_CGROUPS = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Footprint:
    """The sizes that decide how much memory a run takes."""

    weights: int
    units: int
    """The widths of all layers and of the output, summed."""
    length: int
    """Steps that an update keeps for its backward pass."""
    batch: int
    examples: int = 0

    @property
    def bytes(self) -> int:
        # Per weight: itself, its gradient, two moments, and the probe's float64 copies.
        # Per unit and step: about a dozen float32 values. Per stored step: input, target and mask.
        per_step = 48 * self.units * self.batch + 17 * self.examples
        return WORKER_BYTES + 32 * self.weights + per_step * self.length


def require(what: str, amount: int, most: int) -> None:
    if amount > most:
        raise InputError(f"{what} is {amount:,}; the limit is {most:,}.")


def require_memory(what: str, footprint: Footprint) -> None:
    most = min(psutil.virtual_memory().total, _group_memory())
    if footprint.bytes > most:
        raise InputError(
            f"{what} would need about {footprint.bytes // 2**30:,} GiB, and this process may use "
            f"{most / 2**30:.1f}. Lower the width, the length, --batch or --examples."
        )


def usable_cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    cores = len(allowed(0)) if allowed else os.cpu_count() or 1
    quotas = _settings("cpu.max") + [
        quota + period
        for quota, period in zip(
            _settings("cpu/cpu.cfs_quota_us"), _settings("cpu/cpu.cfs_period_us"), strict=False
        )
    ]
    shares = [int(quota) / int(period) for quota, period in quotas if quota.isdigit()]
    return math.ceil(min([cores, *shares]))


def fitting_workers(each: int, running: int) -> int:
    """How many workers of `each` bytes fit, given that `running` idle ones are there already."""
    free = min(psutil.virtual_memory().available + running * WORKER_BYTES, _group_memory())
    return max(1, int(free // each))


def _group_memory() -> float:
    values = _settings("memory.max") + _settings("memory/memory.limit_in_bytes")
    return min((int(value) for (value,) in values if value.isdigit()), default=math.inf)


def _settings(name: str) -> list[list[str]]:
    """A Linux control group setting, such as containers and Slurm make, at each level above us."""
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
