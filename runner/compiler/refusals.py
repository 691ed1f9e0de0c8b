"""Checks that a step is the same function of one example's input and state in every call.

A trace is one call, on one example, with gradients enabled. Compiled code repeats what it saw
there, so a step that would do something else in other conditions must run on torch.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from runner.compiler.errors import UnsupportedError, failure_as_unsupported
from runner.compiler.graph.noise import FixedNoise
from runner.compiler.graph.trace import Trace
from runner.compiler.program import Program
from runner.compiler.purity import python_state_unchanged, weights_not_replaced, weights_of
from runner.compiler.verify import TOLERANCE
from runner.contracts.stages import Stage, Step, Tensors, tensors_in

_ROWS = 7
_HOOKS = ("_backward_hooks", "_backward_pre_hooks")


def refuse_hooks(module: nn.Module) -> None:
    """Refuse backward hooks. Autograd calls them, and compiled code does not use autograd."""
    hooks = [getattr(part, name) for part in module.modules() for name in _HOOKS]
    if any(hooks) or any(weight._backward_hooks for weight in module.parameters()):
        raise UnsupportedError("it has backward hooks")


@contextmanager
def trying_out(module: nn.Module) -> Iterator[Hashable]:
    """A block in which the compiler can call a module without side effects.

    torch's random generator and the Python state are put back. Autograd saves tensors in its usual
    way, even inside `torch.utils.checkpoint`. Yields the module's `python_state`.
    """
    weights = weights_of(module)
    with (
        torch.random.fork_rng(devices=[]),
        torch.autograd.graph.saved_tensors_hooks(_unseen_detach, lambda saved: saved),
        # Once TorchScript has optimised a function, the tracer cannot see what needs a gradient.
        torch.jit.optimized_execution(False),  # type: ignore[attr-defined]
        python_state_unchanged(module, weights) as state,
        weights_not_replaced(weights),
    ):
        yield state


def _unseen_detach(tensor: Tensor) -> Tensor:
    with torch._C.DisableTorchFunction():  # or else `_CallLog` would count it as the step's
        return tensor.detach()


class CallCheck:
    """Tells whether stages do what was traced, at a batch size and in the present autograd mode.

    A step may branch on `len(x)`, on `torch.is_grad_enabled()` or on `x.requires_grad`, and a
    trace shows only the branch that was taken. So the step is run as it was traced, and again as
    it is about to be used. Both must call the same torch functions and give the same values.
    """

    def __init__(self, stages: Sequence[Stage], module: nn.Module, program: Program) -> None:
        self._module, self._trace, self._passed = module, program.trace, program.checked_calls
        self._stages = [stage for stage in stages if stage.stateful]

    def require(self, rows: int) -> None:
        """Raise UnsupportedError unless the compiled code is right for `rows` examples now."""
        conditions = (rows, torch.is_grad_enabled(), torch.is_inference_mode_enabled())
        if conditions in self._passed:
            return
        with failure_as_unsupported(f"it fails on {rows} examples"), trying_out(self._module):
            for stage in self._stages:
                with torch.inference_mode(False), torch.enable_grad():
                    traced = self._two_steps(stage, 1, requires_grad=True)
                if not _alike(traced, self._two_steps(stage, rows, requires_grad=False), rows):
                    raise UnsupportedError(
                        "what it computes depends on the batch size or on whether gradients are on"
                    )
        self._passed.add(conditions)

    def _two_steps(self, stage: Stage, rows: int, *, requires_grad: bool) -> "_CallLog":
        """Run the first step and a later one on `rows` copies of the traced example."""
        step = _step_of(stage)
        samples = [self._trace.samples[name].detach() for name in stage.reads]
        inputs = tuple(x.repeat_interleave(rows, 0).requires_grad_(requires_grad) for x in samples)
        noise = FixedNoise(rows, even=not stage.step) if self._trace.noises else nullcontext()
        with noise, _CallLog() as log:
            first = step(inputs, None)
            log.results = tree_leaves([first, step(inputs, first[1])])
        return log  # type: ignore[no-any-return]


def _step_of(stage: Stage) -> Step:
    """The stage's step. For a whole-sequence layer, a stand-in that runs it on a short sequence."""

    def on_sequence(inputs: Tensors, _: Any) -> tuple[Tensors, Any]:
        assert stage.layer is not None
        xs = torch.stack([inputs[0], -inputs[0], inputs[0] / 2, inputs[0], inputs[0] / 4])
        return (tensors_in(stage.layer(xs))[0].transpose(0, 1),), ()

    return stage.step or on_sequence


class _CallLog(TorchFunctionMode):
    """Notes each torch function that makes a tensor, and the numbers among its arguments."""

    results: list[Tensor]

    def __init__(self) -> None:
        self.functions: list[object] = []
        self.numbers: list[float] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if isinstance(result, Tensor):
            self.functions.append(func)
            arguments = (*args, *(kwargs or {}).values())
            self.numbers += [x for x in arguments if type(x) in (int, float)]
        return result


def _alike(one: _CallLog, many: _CallLog, rows: int) -> bool:
    """Whether a call on `rows` copies of an example did what the call on one did."""
    if one.functions != many.functions or len(one.numbers) != len(many.numbers):
        return False
    # Sizes grow with the batch, as in `x.view(len(x), -1)`. No other number may change.
    numbers = zip(one.numbers, many.numbers, strict=True)
    if not all(b is a or b in (a, a * rows) for a, b in numbers):
        return False
    return all(
        not (b - a).abs().amax() > TOLERANCE * a.abs().amax()
        for a, b in zip(one.results, many.results, strict=True)
        if a.numel()
    )


def refuse_mixing(stages: Sequence[Stage], trace: Trace) -> None:
    """Refuse a step whose result for one example changes when the others are made extreme."""
    for stage in stages:
        if stage.stateful:
            shapes = [trace.samples[name].shape[1:] for name in stage.reads]
            inputs = tuple(torch.rand(_ROWS, *shape) for shape in shapes)
            with torch.no_grad(), FixedNoise(_ROWS, even=not stage.step):
                _refuse_mixing(_step_of(stage), inputs)


def _refuse_mixing(step: Step, inputs: Tensors) -> None:
    state = step(inputs, None)[1]
    if any(leaf.shape[:1] != (_ROWS,) for leaf in tree_leaves(state)):
        raise UnsupportedError("part of its state does not have the batch as its first axis")
    usual = tree_leaves(step(inputs, state))
    for extreme in (math.nan, 1e4, -1e4):
        spoil = partial(torch.index_fill, dim=0, index=torch.arange(1, _ROWS), value=extreme)
        try:
            results = tree_leaves(step(*tree_map_only(Tensor, spoil, (inputs, state))))
        except (RuntimeError, IndexError):
            continue  # it takes no such values
        for before, after in zip(usual, results, strict=True):
            if not torch.allclose(before[0], after[0], rtol=1e-5, atol=1e-7, equal_nan=True):
                raise UnsupportedError("it mixes the examples of a batch")
