"""Before compiled code is trusted, it is compared with torch on several different examples."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from runner.compiler.errors import UnsupportedError
from runner.compiler.graph.derivatives import gradient_of
from runner.compiler.graph.trace import Interface, weight_name
from runner.compiler.graph.tracer import FixedNoise, noise_pattern
from runner.compiler.machine_code.frame import Mode
from runner.compiler.program import Program
from runner.contracts.stages import LENGTHS, Stage, run_stages

TOLERANCE = 1e-3
"""On the relative error of each array. Rounding alone gives about 1e-6."""


def verify(stages: Sequence[Stage], weights: Sequence[Tensor], program: Program) -> None:
    """Raise UnsupportedError unless outputs and gradients agree."""
    torch.default_generator.manual_seed(0)
    with torch.enable_grad(), _shaken(weights):
        expected, seeds = _on_torch(stages, weights, program.trace.interface)
        found = _compiled(weights, program, seeds)
    # A gradient that is 0 in theory is rounding noise in practice, so small arrays get a floor.
    floor = 0.1 * TOLERANCE * max(float(value.double().norm()) for value in expected.values())
    for name, value in expected.items():
        if not torch.isfinite(value).all():
            raise UnsupportedError(f"on torch {name} is not finite, so there is no reference")
        error, size = (float(x.double().norm()) for x in (found[name] - value, value))
        if not error <= TOLERANCE * max(size, floor):
            raise UnsupportedError(f"one step traced on one example does not give torch's {name}")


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
    stages: Sequence[Stage], weights: Sequence[Tensor], interface: Interface
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Outputs and gradients by name, and the outputs' own gradients that these come from."""
    inputs = {
        n: x.clone().requires_grad_(n in interface.sensitive) for n, x in interface.inputs.items()
    }
    with FixedNoise(interface.size[1]):
        values, _ = run_stages(stages, inputs, fuse=False)
    results = {name: _within(values[name].detach(), interface) for name in interface.outputs}
    seeds = {} if interface.objectives else {n: torch.randn(x.shape) for n, x in results.items()}
    terms = [values[name] for name in interface.objectives]
    terms += [values[name] * seed for name, seed in seeds.items()]
    total = torch.stack([term.sum() for term in terms]).sum()
    wanted = {weight_name(index): w for index, w in enumerate(weights) if w.requires_grad}
    wanted |= {name: inputs[name] for name in interface.sensitive}
    if total.requires_grad:
        gradients = torch.autograd.grad(total, list(wanted.values()), materialize_grads=True)
        results |= dict(zip(map(gradient_of, wanted), gradients, strict=True))
    return results, seeds


def _compiled(
    weights: Sequence[Tensor], program: Program, seeds: dict[str, Tensor]
) -> dict[str, Tensor]:
    trace, interface = program.trace, program.trace.interface
    steps, rows = interface.size
    gradients = [torch.zeros_like(weight) for weight in weights]
    program.bind_weights(weights)
    program.bind_gradients(gradients)
    results = {n: torch.zeros(steps, rows, *trace.samples[n].shape[1:]) for n in interface.outputs}
    results |= {gradient_of(n): torch.zeros_like(interface.inputs[n]) for n in interface.sensitive}
    arrays = {**interface.inputs, **results, **{gradient_of(n): x for n, x in seeds.items()}}
    for kind in program.noise_widths:
        draws = [noise_pattern(size) for other, _, size in trace.noises.values() if other == kind]
        arrays[kind] = torch.cat(draws).expand(steps, rows, -1)
    for name, array in arrays.items():
        program.bind(name, array.numpy())
    program.run(Mode.FORWARD | Mode.OUTPUT | Mode.BACKWARD, 0, rows, 0, steps, 0, 1)
    results |= {name: _within(results[name], interface) for name in interface.outputs}
    return results | {gradient_of(weight_name(index)): g for index, g in enumerate(gradients)}


def _within(sequence: Tensor, interface: Interface) -> Tensor:
    """Values in the padding have no meaning."""
    if (within := interface.inputs.get(LENGTHS)) is None:
        return sequence
    return sequence * within.view(*within.shape, *[1] * (sequence.ndim - 2))
