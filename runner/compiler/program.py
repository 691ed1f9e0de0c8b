"""Machine code, bound to numpy arrays. Every size is checked here, before it is used there."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from runner.compiler.graph.derivatives import gradient_of
from runner.compiler.graph.trace import Trace, weight_name
from runner.compiler.loops.buffers import Region
from runner.compiler.machine_code.frame import Mode, Use

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Kernel:
    """Machine code for one graph. It holds no weights, so runs and seeds share it."""

    function: Callable[..., None]
    uses: dict[str, Use]
    sizes: dict[Region, int]
    lanes: int
    verified: set[Hashable] = field(default_factory=set)


def _aligned(size: int) -> Floats:
    raw = np.empty(size + 16, np.float32)
    return raw[-raw.ctypes.data % 64 // 4 :][:size]


class Program:
    """A kernel with memory of its own."""

    def __init__(self, trace: Trace, kernel: Kernel) -> None:
        self.trace, self.kernel = trace, kernel
        self.noise_widths = {kind: column + size for kind, column, size in trace.noises.values()}
        self.totals = np.zeros(len(trace.interface.objectives), np.float32)
        self._table = np.zeros((len(kernel.uses), 3), np.int64)
        self._shared, self._arena = _aligned(kernel.sizes["shared"]), _aligned(0)
        self._addresses = (self._table.ctypes.data, self._shared.ctypes.data, 0)
        self._bound: dict[str, Any] = {}
        self._room: dict[tuple[int, int, int], tuple[float, float]] = {}
        """For each checked mode, rows and steps: the last row and step to start at."""
        self._point("totals", self.totals, self.totals.ctypes.data)

    def bind_weights(self, weights: Sequence[Tensor]) -> None:
        """In the order in which they were traced."""
        for index, weight in enumerate([*weights, *self.trace.weights[len(weights) :]]):
            self._bind_tensor(weight_name(index), weight, index)

    def bind_gradients(self, gradients: Sequence[Tensor | None]) -> None:
        """Where the weights' gradients are to be written."""
        for index, gradient in enumerate(gradients):
            if gradient is not None:
                self._bind_tensor(gradient_of(weight_name(index)), gradient, index)

    def _bind_tensor(self, name: str, tensor: Tensor, index: int) -> None:
        like = self.trace.weights[index]
        fits = (tensor.shape, tensor.dtype) == (like.shape, like.dtype)
        if not (fits and tensor.is_cpu and tensor.is_contiguous()):
            raise ValueError(f"{name} is not as it was when the cell was compiled")
        self._point(name, tensor.detach(), tensor.data_ptr())

    def bind(self, name: str, array: Floats) -> None:
        """A sequence, (time, batch, ...), or a state, (1, batch, size)."""
        if use := self.kernel.uses.get(name):
            one = array[:1, :1]
            if array.dtype != np.float32 or one.size < use.width or not one.flags.c_contiguous:
                raise ValueError(f"{name} must be float32, with {use.width} adjacent features")
            self._point(
                name, array, array.ctypes.data, array.strides[0] // 4, array.strides[1] // 4
            )

    def _point(self, name: str, owner: object, address: int, step: int = 0, row: int = 0) -> None:
        if use := self.kernel.uses.get(name):
            self._bound[name], self._table[use.slot] = owner, (address, step, row)
            self._room.clear()

    def draw_noise(self, rng: np.random.Generator, steps: int, rows: int) -> None:
        for kind, width in self.noise_widths.items():
            draw = rng.random if kind == "uniform" else rng.standard_normal
            self.bind(kind, draw((steps, rows, width), np.float32))

    def run(
        self,
        mode: int,
        row: int,
        rows: int,
        start: int,
        steps: int,
        first_scored_step: int,
        count: int,
    ) -> None:
        """Work on a rectangle of the inputs, at whose corner all other arrays start.

        Gradients and totals are divided by `count`.
        """
        last_row, last_start = self._room.get((mode, rows, steps)) or self._check(mode, rows, steps)
        if not (
            0 <= row <= last_row and 0 <= start <= last_start and 0 <= first_scored_step < steps
        ):
            raise IndexError("the piece lies outside the inputs")
        self.kernel.function(
            *self._addresses, row, rows, start, steps, first_scored_step, mode, count
        )

    def _check(self, mode: int, rows: int, steps: int) -> tuple[float, float]:
        last_row = last_start = np.inf
        for name, use in self.kernel.uses.items():
            if mode & use.mode != use.mode:
                continue
            if name not in self._bound:
                raise ValueError(f"{name} is not bound")
            if use.width:
                has_steps, has_rows = self._bound[name].shape[:2]
                if has_rows < rows or (use.timed and has_steps < steps):
                    raise ValueError(f"{name} is too small for {steps} steps of {rows} examples")
                if name in self.trace.interface.inputs:
                    last_row = min(last_row, has_rows - rows)
                    last_start = min(last_start, has_steps - steps)
        sizes, groups = self.kernel.sizes, -(-rows // self.kernel.lanes) if mode & Mode.TAPE else 1
        if (size := groups * (sizes["scratch"] + (steps + 2) * sizes["tape"])) > len(self._arena):
            self._arena = _aligned(size)
            self._addresses = (*self._addresses[:2], self._arena.ctypes.data)
        self._room[mode, rows, steps] = last_row, last_start
        return last_row, last_start
