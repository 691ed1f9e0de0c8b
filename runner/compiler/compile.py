"""The compiler from end to end: trace, differentiate, schedule, plan, emit and verify."""

from collections.abc import Hashable, Sequence

import torch
from torch import nn

from runner.compiler.debug import show
from runner.compiler.errors import UnsupportedError
from runner.compiler.graph.derivatives import differentiate
from runner.compiler.graph.trace import Interface, Trace
from runner.compiler.loops.buffers import Plan
from runner.compiler.loops.schedule import schedule
from runner.compiler.machine_code.emit import ENTRY, Emitter
from runner.compiler.machine_code.machine import Machine, host
from runner.compiler.program import Kernel, Program
from runner.compiler.purity import weights_of
from runner.compiler.refusals import refuse_hooks, refuse_mixing, trying_out
from runner.compiler.verify import verify
from runner.contracts.stages import Stage

_CHUNK_LANES = 512
"""A weight's gradient is summed over this many examples × time steps before its lanes are added
up, which is enough to hide the cost of that."""
_MOST_IDLE_WORK = 1_000_000
"""Weights × lanes without an example. Beyond it, those lanes cost more than torch's overhead."""
_MOST_KERNELS = 64
_kernels: dict[Hashable, Kernel] = {}
"""The code that this process has made, by what it computes, oldest first."""


def is_faster_than_torch(weights: int, batch: int) -> bool:
    """Whether compiling is worth it. It is not for a large network on a few examples."""
    spare = -batch % host().width
    return spare < batch or weights * spare <= _MOST_IDLE_WORK


def lanes_for(batch: int) -> int:
    """How many examples the code for batches of this size computes side by side."""
    return host().lanes(batch)


def compile_stages(
    stages: Sequence[Stage], module: nn.Module, interface: Interface, batch: int
) -> Program:
    """Compile stages whose weights belong to `module`, or raise UnsupportedError.

    The program has been compared with torch, and is bound to the module's weights. It runs any
    length and batch size, and is fastest on batches of about `batch` examples. Use a
    `CallCheck` before calling it on a new number of examples.
    """
    weights = weights_of(module)
    if not all(w.dtype == torch.float32 and w.is_cpu and w.is_contiguous() for w in weights):
        raise UnsupportedError("its weights are not all contiguous float32 on the CPU")
    refuse_hooks(module)
    with trying_out(module) as python_state:
        trace = Trace(stages, weights, interface)
    kernel = _kernel(trace, host(), lanes_for(batch))
    program = Program(trace, kernel)
    program.bind_weights(weights)
    # Different cells can have the same graph on one example, so each is verified for itself.
    identity = (python_state, *trace.operations)
    if identity not in kernel.verified:
        with trying_out(module):
            refuse_mixing(stages, trace)
            verify(stages, weights, program)
    program.checked_calls = kernel.verified.setdefault(identity, set())
    return program


def emit(trace: Trace, machine: Machine, lanes: int) -> Emitter:
    """The LLVM module for a trace. The backward loops are added to the trace's graph."""
    show("forward", trace.graph.__str__)
    results = differentiate(trace)
    show("backward", trace.graph.__str__)
    plan = Plan(trace.graph, results, schedule(trace.graph, results), lanes, _CHUNK_LANES // lanes)
    show("loops", plan.__str__)
    emitted = Emitter(plan, machine, trace.interface.inputs)
    show("llvm", emitted.module.__str__)
    show("assembly", lambda: machine.assembly(emitted.module))
    return emitted


def _kernel(trace: Trace, machine: Machine, lanes: int) -> Kernel:
    """The machine code for a trace, which is made only if this process does not have it yet."""
    if (key := (trace.signature(), machine, lanes)) not in _kernels:
        if len(_kernels) >= _MOST_KERNELS:
            del _kernels[next(iter(_kernels))]
        emitted = emit(trace, machine, lanes)
        function = machine.load(emitted.module, ENTRY)
        _kernels[key] = Kernel(function, emitted.uses, emitted.plan.sizes, lanes)
    return _kernels[key]
