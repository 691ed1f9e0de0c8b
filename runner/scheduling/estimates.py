"""Guesses, made before training, at the memory and the time that a run takes."""

from contextlib import suppress
from dataclasses import dataclass

from runner.architecture import Architecture, Options
from runner.contracts.errors import InputError
from runner.contracts.task import Reals, Task
from runner.optimizers import Truncation
from runner.plugins import Plugin
from runner.scheduling.machine import WORKER_BYTES, usable_memory
from runner.settings import Settings


@dataclass(frozen=True)
class Footprint:
    """The sizes that decide how much memory and time a run takes."""

    weights: int
    units: int
    """The widths of all layers and of the output, summed."""
    length: int
    """Steps that an update keeps for its backward pass."""
    batch: int
    examples: int = 0

    @staticmethod
    def of(
        settings: Settings, task: Task, options: Options, weights: int, length: int
    ) -> "Footprint":
        inputs = task.inputs.size if isinstance(task.inputs, Reals) else 0
        # An input or an output takes about a quarter of the memory of a hidden unit.
        units = sum(options.widths) * (1 + options.bidirectional)
        units += (inputs + task.outputs.size) // 4
        return Footprint(weights, units, length, settings.batch, settings.examples or 0)

    @property
    def bytes(self) -> int:
        # Per weight: itself, its gradient, two moments, and the probe's float64 copies.
        # Per unit and step: about a dozen float32 values. Per stored step: input, target and mask.
        per_step = 48 * self.units * self.batch + 17 * self.examples
        return WORKER_BYTES + 32 * self.weights + per_step * self.length

    def seconds(self, settings: Settings) -> float:
        truncation = Truncation.parse(settings.truncate)
        length = min(truncation.window, self.length) if truncation else self.length
        operations = 6 * self.weights * length * self.batch
        return 0.05 + (settings.steps or 0) * (5e-5 + operations / 5e10)


def require_memory(what: str, footprint: Footprint) -> None:
    most = usable_memory()
    if footprint.bytes > most:
        raise InputError(
            f"{what} would need about {footprint.bytes // 2**30:,} GiB, and this process may use "
            f"{most / 2**30:.1f}. Lower the width, the length, --batch or --examples."
        )


def outline_size(architecture: Architecture, task: Task) -> int:
    """The number of weights, from tensors with no storage; 0 if the cell cannot be built so."""
    import torch

    from runner import network

    with suppress(Exception), torch.device("meta"):
        return network.build(architecture, task).size
    return 0


def data_bytes(plugin: Plugin) -> int:
    """Reading a file takes about ten times its size at the peak."""
    return sum(10 * source.path.stat().st_size for source in plugin.sources)
