"""Compiled stages, ready to run on numpy arrays."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from runner.compiler.buffers import Plan, Region
from runner.compiler.derivatives import differentiate, gradient_of
from runner.compiler.emit import ENTRY, FIRST_STATE, LAST_STATE, Mode, emit
from runner.compiler.loops import Trace
from runner.compiler.machine import Machine
from runner.compiler.schedule import schedule

Floats = NDArray[np.float32]
_CHUNK_LANES = 512
"""Examples × steps in each sum of a weight's gradient: long enough to hide adding up the lanes."""
_MOST_KERNELS = 64


@dataclass(frozen=True)
class Kernel:
    """Machine code for one graph. It holds no weights, so runs and seeds share it."""

    function: Callable[..., None]
    slots: dict[str, int]
    sizes: dict[Region, int]
    lanes: int
    verified: set[Hashable]


_kernels: dict[Hashable, Kernel] = {}


def plan_for(trace: Trace, lanes: int) -> Plan:
    results = differentiate(trace)
    return Plan(trace.graph, results, schedule(trace.graph, results), lanes, _CHUNK_LANES // lanes)


def kernel_for(trace: Trace, machine: Machine, lanes: int) -> Kernel:
    key = (trace.signature(), machine, lanes)
    if key not in _kernels:
        if len(_kernels) >= _MOST_KERNELS:
            del _kernels[next(iter(_kernels))]
        plan = plan_for(trace, lanes)
        module, slots = emit(plan, machine, list(trace.interface.inputs))
        _kernels[key] = Kernel(machine.load(module, ENTRY), slots, plan.sizes, lanes, set())
    return _kernels[key]


def _aligned(size: int) -> Floats:
    raw = np.empty(size + 16, np.float32)
    return raw[-raw.ctypes.data % 64 // 4 :][:size]


class Program:
    """A kernel with its own memory and the arrays bound to it. Every shape is checked here."""

    def __init__(self, trace: Trace, kernel: Kernel, *, keeps_tape: bool = False) -> None:
        self.trace, self.kernel, self._keeps_tape = trace, kernel, keeps_tape
        self._table = np.zeros((len(kernel.slots), 3), np.int64)
        self._shared, self._arena = _aligned(kernel.sizes["shared"]), _aligned(0)
        self._addresses = (self._table.ctypes.data, self._shared.ctypes.data, 0, 0)
        self._room = (0, 0)
        self._bound: dict[str, Any] = {}
        self._checked: set[tuple[int, ...]] = set()
        self._widths = {name: node.size for name, node in trace.sequences.items()}
        self._widths |= dict.fromkeys((FIRST_STATE, LAST_STATE), trace.state_size)
        self._widths |= {gradient_of(name): width for name, width in self._widths.items()}
        self.noise_widths = {kind: column + size for kind, column, size in trace.noises.values()}
        self._widths |= self.noise_widths
        self.totals = np.zeros(len(trace.interface.objectives), np.float32)
        self._point("totals", self.totals, self.totals.ctypes.data)

    def bind_weights(self, weights: Sequence[Tensor], gradients: Sequence[Tensor | None]) -> None:
        """The weights in the order that they were traced in, and where their gradients go."""
        traced = self.trace.weights
        for index, weight in enumerate([*weights, *traced[len(weights) :]]):
            self._bind_tensor(f"weight {index}", weight, traced[index])
        for index, gradient in enumerate(gradients):
            if gradient is not None:
                self._bind_tensor(gradient_of(f"weight {index}"), gradient, traced[index])

    def _bind_tensor(self, name: str, tensor: Tensor, like: Tensor) -> None:
        fits = (tensor.shape, tensor.dtype) == (like.shape, like.dtype)
        if not (fits and tensor.is_cpu and tensor.is_contiguous()):
            raise ValueError(f"{name} is not as it was when the cell was compiled")
        self._point(name, tensor.detach(), tensor.data_ptr())

    def bind(self, name: str, array: Floats | None) -> None:
        """A sequence (time, batch, ...), or a state (1, batch, size); None for an unwanted one."""
        if array is None:
            self._point(name, None, 0)
            return
        one = array[:1, :1]
        if (
            array.dtype != np.float32
            or one.size != self._widths[name]
            or not one.flags.c_contiguous
        ):
            raise ValueError(f"{name} must be float32, with {self._widths[name]} adjacent features")
        step_stride = array.strides[0] // 4 if len(array) > 1 else 0
        self._point(name, array, array.ctypes.data, step_stride, array.strides[1] // 4)

    def _point(self, name: str, owner: Any, address: int, *strides: int) -> None:
        if (slot := self.kernel.slots.get(name)) is not None:
            self._bound[name], self._table[slot] = owner, (address, *(strides or (0, 0)))
            self._checked.clear()

    def draw_noise(self, rng: np.random.Generator, steps: int, rows: int) -> None:
        for kind, width in self.noise_widths.items():
            draw = rng.random if kind == "uniform" else rng.standard_normal
            self.bind(kind, draw((steps, rows, width), np.float32))

    def run(
        self, mode: int, row: int, rows: int, start: int, steps: int, skip: int, count: int
    ) -> None:
        """Work on a rectangle of the inputs. All other arrays start at its corner."""
        if (mode, rows, steps) not in self._checked:
            self._prepare(mode, rows, steps)
        most_steps, most_rows = self._extent
        if not (
            0 <= row <= most_rows - rows and 0 <= start <= most_steps - steps and 0 <= skip < steps
        ):
            raise IndexError("the piece lies outside the inputs")
        self.kernel.function(*self._addresses, row, rows, start, steps, skip, mode, count)

    def _prepare(self, mode: int, rows: int, steps: int) -> None:
        inputs = [
            self._bound[name].shape[:2]
            for name in self.trace.interface.inputs
            if name in self._bound
        ]
        self._extent = tuple(map(min, zip(*inputs, strict=True))) or (2**62, 2**62)
        for name in self.kernel.slots:
            if (array := self._bound.get(name)) is None:
                if self._needs(name, mode):
                    raise ValueError(f"{name} is not bound")
            elif name in self._widths and self._needs(name, mode | Mode.BACKWARD, optional=True):
                if array.shape[1] < rows or len(array) < (
                    1 if name.rstrip(")").endswith("state") else steps
                ):
                    raise ValueError(f"{name} is too small for {steps} steps of {rows} examples")
        sizes, groups = self.kernel.sizes, -(-rows // self.kernel.lanes) if self._keeps_tape else 1
        if steps > self._room[0] or groups > self._room[1]:
            group_size = sizes["scratch"] + (steps + 2) * sizes["tape"]
            self._arena, self._room = _aligned(groups * group_size), (steps, groups)
            stride = group_size if self._keeps_tape else 0
            self._addresses = (*self._addresses[:2], self._arena.ctypes.data, stride)
        self._checked.add((mode, rows, steps))

    def _needs(self, name: str, mode: int, *, optional: bool = False) -> bool:
        """Whether this mode touches the array. Unbound outputs are simply left out."""
        if name.startswith("d(") and not mode & Mode.BACKWARD:
            return False
        for state, flag in ((FIRST_STATE, Mode.RESUME), (LAST_STATE, Mode.KEEP)):
            if name in (state, gradient_of(state)):
                return bool(mode & flag)
        interface = self.trace.interface
        return optional or name not in (*interface.outputs, *map(gradient_of, interface.sensitive))
