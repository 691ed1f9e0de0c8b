"""Before compiled code is trusted, it is compared with torch on several different examples."""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from runner.compiler.derivatives import gradient_of
from runner.compiler.emit import Mode
from runner.compiler.loops import Trace
from runner.compiler.program import Kernel, Program
from runner.compiler.stages import LENGTHS, Stage, UnsupportedError, run_stages
from runner.compiler.tracing import FixedNoise, noise_pattern, tree_leaves, tree_map_only

TOLERANCE = 1e-3
"""On the relative error of a whole array. Rounding alone gives about 1e-6."""
_MIXES = "it mixes the examples of a batch"
_HOOKS = ("_backward_hooks", "_backward_pre_hooks")


def python_state(value: Any, depth: int = 0) -> Hashable:
    """All that a module holds besides its tensors' values, in a form that can be compared."""
    if isinstance(value, Tensor):
        return id(value), value.requires_grad, value.dtype is torch.float32 or value._version
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, dict):
        return tuple((key, python_state(item, depth)) for key, item in value.items())
    if isinstance(value, list | tuple | set):
        return tuple(python_state(item, depth) for item in value)
    if isinstance(value, nn.Module):
        return type(value), python_state(vars(value), depth)
    if hasattr(value, "__dict__") and not callable(value) and depth < 2:
        return type(value), python_state(vars(value), depth + 1)
    return value if isinstance(value, Hashable) else repr(value)


def refuse_hooks(module: nn.Module) -> None:
    if any(getattr(part, hooks) for part in module.modules() for hooks in _HOOKS):
        raise UnsupportedError("it has backward hooks")


def verify(
    stages: Sequence[Stage], weights: Sequence[Tensor], trace: Trace, kernel: Kernel
) -> None:
    """Raise UnsupportedError unless outputs and gradients agree."""
    rows = next(iter(trace.interface.inputs.values())).shape[1]
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(0)
        with _shaken(weights):
            expected, seeds = _on_torch(stages, weights, trace, rows)
            found = _compiled(weights, trace, kernel, seeds)
        for name, value in expected.items():
            if not torch.isfinite(value).all():
                raise UnsupportedError(f"on torch, {name} is not finite, so there is no reference")
            floor = TOLERANCE * max(float(other.norm()) for other in expected.values()) * 0.01
            error = float((found[name] - value).norm()) / max(float(value.norm()), floor, 1e-30)
            if not error < TOLERANCE:
                raise UnsupportedError(
                    f"{_MIXES} or depends on more than its step ({name} differs from torch's)"
                )


def refuse_mixing(stages: Sequence[Stage], trace: Trace, rows: int) -> None:
    """One example's step must not change, however extreme the other examples are."""
    for stage in stages:
        if not stage.stateful or not stage.step:
            continue
        inputs = tuple(torch.rand(rows, *trace.samples[name].shape[1:]) for name in stage.reads)
        with torch.no_grad(), FixedNoise(rows):
            state = stage.step(inputs, None)[1]
            if any(leaf.shape[:1] != (rows,) for leaf in tree_leaves(state)):
                raise UnsupportedError(
                    "part of its state does not have the batch as its first axis"
                )
            usual = tree_leaves(stage.step(inputs, state))
            for extreme in (math.nan, 1e4, -1e4):
                others = torch.arange(1, rows)
                changed = tree_map_only(
                    Tensor, lambda x: x.index_fill(0, others, extreme), (inputs, state)
                )
                try:
                    results = tree_leaves(stage.step(*changed))
                except (RuntimeError, IndexError):
                    continue  # it takes no such values
                for before, after in zip(usual, results, strict=True):
                    if not torch.allclose(
                        before[0], after[0], rtol=1e-5, atol=1e-7, equal_nan=True
                    ):
                        raise UnsupportedError(_MIXES)


@contextmanager
def _shaken(weights: Sequence[Tensor]) -> Iterator[None]:
    """A weight that starts at 0 would hide whatever it multiplies."""
    trained = [weight.data for weight in weights if weight.requires_grad]
    saved = [weight.clone() for weight in trained]
    for weight in trained:
        weight.add_(torch.rand_like(weight) * 0.05 * (weight == 0))
    try:
        yield
    finally:
        for weight, values in zip(trained, saved, strict=True):
            weight.copy_(values)


def _on_torch(
    stages: Sequence[Stage], weights: Sequence[Tensor], trace: Trace, rows: int
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    interface = trace.interface
    inputs = {
        n: x.clone().requires_grad_(n in interface.sensitive) for n, x in interface.inputs.items()
    }
    with FixedNoise(rows):
        values, _ = run_stages(stages, inputs, fuse=False)
    results = {name: _within(values[name].detach(), trace) for name in interface.outputs}
    seeds = {} if interface.objectives else {n: torch.randn_like(x) for n, x in results.items()}
    terms = [values[name].sum() for name in interface.objectives]
    total = torch.stack(
        [*terms, *((values[name] * seed).sum() for name, seed in seeds.items())]
    ).sum()
    wanted = {f"weight {index}": w for index, w in enumerate(weights) if w.requires_grad}
    wanted |= {name: inputs[name] for name in interface.sensitive}
    if wanted and total.requires_grad:
        gradients = torch.autograd.grad(total, list(wanted.values()), materialize_grads=True)
        results |= dict(zip(map(gradient_of, wanted), gradients, strict=True))
    return results, seeds


def _compiled(
    weights: Sequence[Tensor], trace: Trace, kernel: Kernel, seeds: dict[str, Tensor]
) -> dict[str, Tensor]:
    interface, program = trace.interface, Program(trace, kernel)
    steps, rows = next(iter(interface.inputs.values())).shape[:2]
    gradients = [torch.zeros_like(weight) for weight in weights]
    program.bind_weights(weights, gradients)
    results = {n: torch.zeros(steps, rows, *trace.samples[n].shape[1:]) for n in interface.outputs}
    results |= {gradient_of(n): torch.zeros_like(interface.inputs[n]) for n in interface.sensitive}
    arrays = {**interface.inputs, **results, **{gradient_of(n): x for n, x in seeds.items()}}
    for kind in program.noise_widths:
        draws = [noise_pattern(size) for other, _, size in trace.noises.values() if other == kind]
        arrays[kind] = torch.cat(draws).expand(steps, rows, -1)
    for name, array in arrays.items():
        program.bind(name, array.numpy())
    program.run(Mode.FORWARD | Mode.BACKWARD, 0, rows, 0, steps, 0, 1)
    results |= {name: _within(results[name], trace) for name in interface.outputs}
    return results | {gradient_of(f"weight {index}"): g for index, g in enumerate(gradients)}


def _within(sequence: Tensor, trace: Trace) -> Tensor:
    """Values in the padding have no meaning."""
    within = trace.interface.inputs.get(LENGTHS)
    return (
        sequence
        if within is None
        else sequence * within.view(*within.shape, *[1] * (sequence.ndim - 2))
    )
