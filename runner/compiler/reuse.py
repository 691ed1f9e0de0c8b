"""Lets the runs of a sweep share one trace, where their networks differ only in their weights.

Tracing takes a few milliseconds, which is half the time of a very short run.
"""

from collections.abc import Hashable, Sequence

from torch import nn

from runner.compiler.compile import compile_stages
from runner.compiler.graph.trace import Interface, Trace
from runner.compiler.machine_code.machine import host
from runner.compiler.program import Kernel, Program
from runner.compiler.purity import python_state, weights_of
from runner.compiler.refusals import refuse_hooks
from runner.contracts.stages import Stage

_MOST_TRACES = 16
_MOST_WEIGHTS = 250_000
"""A trace keeps its network's weights alive. A larger network trains too long to gain anyway."""
_traces: dict[Hashable, tuple[Trace, Kernel, set[Hashable]]] = {}
"""The latest traces, oldest first, each with its code and the calls that `CallCheck` has passed."""


def compile_or_reuse(
    stages: Sequence[Stage], module: nn.Module, interface: Interface, batch: int
) -> Program:
    """Like `compile_stages`, but with an earlier trace if all that the steps can read is equal."""
    weights = weights_of(module)
    key = (python_state((module, stages, interface), weights), host(), batch)
    if known := _traces.get(key):
        refuse_hooks(module)  # autograd keeps some of them, where `python_state` does not look
        trace, kernel, checked_calls = known
        program = Program(trace, kernel)
        program.checked_calls = checked_calls
        program.bind_weights(weights)
        return program
    program = compile_stages(stages, module, interface, batch)
    # The trace of a whole-sequence layer goes on calling that layer, at each new length.
    if not program.trace.layers and sum(w.numel() for w in weights) <= _MOST_WEIGHTS:
        if len(_traces) >= _MOST_TRACES:
            del _traces[next(iter(_traces))]
        _traces[key] = program.trace, program.kernel, program.checked_calls
    return program
