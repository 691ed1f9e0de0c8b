"""The compiler from end to end."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from runner.compiler.loops import Interface, Trace
from runner.compiler.machine import Machine, host
from runner.compiler.program import Kernel, kernel_for
from runner.compiler.stages import Stage, UnsupportedError
from runner.compiler.verify import python_state, refuse_hooks, refuse_mixing, verify


def weights_of(module: nn.Module) -> list[Tensor]:
    """The tensors that compiled code reads in place. Any others are copied in as constants."""
    buffers = [b for b in module.buffers() if b.dtype == torch.float32 and b.is_contiguous()]
    return [*module.parameters(), *buffers]


def compile_stages(
    stages: Sequence[Stage],
    module: nn.Module,
    interface: Interface,
    batch: int,
    machine: Machine | None = None,
) -> tuple[Trace, Kernel]:
    """Verified machine code for stages that belong to `module`, or else UnsupportedError.

    It runs any length and batch size, and is fastest near `batch`.
    """
    machine, weights = machine or host(), weights_of(module)
    if not all(w.dtype == torch.float32 and w.is_cpu and w.is_contiguous() for w in weights):
        raise UnsupportedError("its weights are not all contiguous float32 on the CPU")
    refuse_hooks(module)
    before = python_state(module)
    with torch.random.fork_rng(devices=[]):
        trace = Trace(stages, weights, interface)
        if python_state(module) != before:
            raise UnsupportedError("it keeps state in Python attributes")
        kernel = kernel_for(trace, machine, machine.lanes(batch))
        # On one example, a cell that mixes examples can have the graph of one that does not.
        identity = (*map(type, module.modules()), *trace.operations)
        if identity not in kernel.verified:
            refuse_mixing(stages, trace, next(iter(interface.inputs.values())).shape[1])
            verify(stages, weights, trace, kernel)
            kernel.verified.add(identity)
    return trace, kernel
