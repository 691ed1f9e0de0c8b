"""Compiled code against a plain loop in float64, on other data than the compiler's own check."""

import copy
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from unittest import mock

import torch
from published_cells import plain_loop
from torch.utils._pytree import tree_leaves, tree_map

from runner import Scan
from runner.compiler import compile as compiler
from runner.compiler import reuse
from runner.compiler.loops.vectors import Vectors
from runner.compiler.machine_code.machine import Machine, host

REGISTERS = {"AVX-512": (16, 32), "AVX": (8, 16), "SSE": (4, 16), "NEON": (4, 32)}
ACROSS = ["examples", "units"]


@dataclass(frozen=True)
class _Disguised(Machine):
    width: int = 0
    registers: int = 0
    forced: tuple = ()  # so that code for other vectors is not taken from the cache


def disguised(kind, machine=None, forced=()):
    """A real processor with the registers of another kind. LLVM runs vectors of any width on it."""
    machine = machine or host()
    registers = REGISTERS[kind] if kind else (machine.width, machine.registers)
    return _Disguised(*astuple(machine), *registers, forced)


@contextmanager
def planned_for(kind, across, batch=None, machine=None):
    """Code with vectors `across` examples or units, and as if for batches of `batch` if given.

    With `across=None` the compiler chooses.
    Its tiles and buffers are for the `kind` of processor, or for the real one if that is None.
    """
    machine, candidates = disguised(kind, machine, (across, batch)), Vectors.candidates

    def forced(usual, *sizes):
        found = candidates(batch or usual, *sizes)
        return [each for each in found if across in (each.across, None)]

    with (
        mock.patch.object(compiler, "host", return_value=machine),
        mock.patch.object(reuse, "host", return_value=machine),
        mock.patch.object(Vectors, "candidates", forced),
    ):
        yield


def results(run, cell, xs, state):
    """Outputs, last state and every gradient, as one list."""
    xs = xs.clone().requires_grad_()
    state = state and tree_map(lambda part: part.to(xs.dtype).clone().requires_grad_(), state)
    values = tree_leaves(run(xs, state and state[0]))
    mixes = (torch.arange(v.numel()).sin().view(v.shape) for v in values)
    total = sum(((v * mix).sum() for v, mix in zip(values, mixes, strict=True)), 0 * xs.sum())
    wanted = [xs, *tree_leaves(state or ()), *(w for w in cell.parameters() if w.requires_grad)]
    return [*values, *torch.autograd.grad(total, wanted, materialize_grads=True)]


def assert_agrees(cell, xs, state=None, tolerance=2e-5, scan=None):
    scan, exact = scan or Scan(cell, "compiled"), copy.deepcopy(cell).double()
    boxed = None if state is None else [state]
    found = results(scan, cell, xs, boxed)
    torch.set_default_dtype(torch.float64)
    try:
        expected = results(lambda *args: plain_loop(exact, *args), exact, xs.double(), boxed)
    finally:
        torch.set_default_dtype(torch.float32)
    for mine, theirs in zip(found, expected, strict=True):
        assert mine.shape == theirs.shape
        assert (mine - theirs).norm() <= tolerance * max(theirs.norm(), 1)
