"""Each state and gate of a network over one test example. A gate is the result of any sigmoid."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from runner.compiler.graph.nodes import reachable
from runner.contracts.task import Array, Batch
from runner.diagnostics import Diagnostic
from runner.diagnostics.answers import answered, draw_example
from runner.diagnostics.gradients import first_direction, is_real, real_parts, spare_copy
from runner.network import Network
from runner.network.recurrence import Recurrence
from runner.records import Curves, Example, TaskFacts
from runner.words import listed, printable

if TYPE_CHECKING:
    from runner.report.style import Chart
    from runner.training.evaluation import Predictor

MOST_MAPS, MOST_UNITS = 12, 64
SATURATED = 0.1
"""A gate this near to 0 counts as shut, and this near to 1 as open."""


class Activity(NamedTuple):
    example: Example
    maps: Mapping[str, Array]
    """States and gates by name, each of shape (time, units)."""


def measure(predictor: "Predictor") -> Activity:
    examples, first = answered(predictor)
    return Activity(examples[0], states_and_gates(predictor.network, first))


def recorded(curves: Curves) -> Activity | None:
    """Training records it for seed 0."""
    return Activity(curves.examples[0], curves.activity) if curves.activity else None


def states_and_gates(network: Network, batch: Batch) -> dict[str, Array]:
    """Each state and gate over one sequence; for a network without a cell, its last layer."""
    network = spare_copy(network, torch.float32)
    layers: dict[Recurrence, list[dict[str, Array]]] = {c: [] for c in first_direction(network)}

    def record(recurrence: Recurrence, _: int, state: Any) -> Any:
        if recurrence in layers:
            layers[recurrence].append(_parts_and_gates(recurrence.cell, state))
        return state

    for recurrence in layers:
        recurrence.register_forward_pre_hook(_detach_arguments)
    with network.record_states(record), torch.enable_grad():
        values = network.run(batch, fuse=False)
    maps = {} if layers else {"last layer": values["top"].detach()[:, 0].numpy()}
    for depth, steps in enumerate(layers.values(), 1):
        prefix = f"layer {depth} " if len(layers) > 1 else ""
        if network.options.reverse:
            steps.reverse()
        for name, first in steps[0].items():
            if all(name in step and len(step[name]) == len(first) for step in steps):
                maps[prefix + name] = np.array([step[name] for step in steps])
    return {name: values[:, :MOST_UNITS].copy() for name, values in islice(maps.items(), MOST_MAPS)}


def _detach_arguments(_: nn.Module, arguments: Any) -> Any:
    """Make the graph behind a new state hold this time step of this cell alone."""
    return pytree.tree_map_only(is_real, lambda x: x.detach().requires_grad_(), arguments)


def _parts_and_gates(cell: nn.Module, state: Any) -> dict[str, Array]:
    parts = real_parts(state)
    width, gates = parts[0].shape[-1], list[Tensor]()
    for result in _sigmoids(parts):
        # Several gates are often computed side by side.
        gates += result.split(width, -1) if result.shape[1:2] >= (width,) else [result]
    return dict([*_named(cell, "state", parts), *_named(cell, "gate", gates)])


def _sigmoids(parts: Sequence[Tensor]) -> list[Tensor]:
    """The results of all sigmoids behind `parts`, in the order of their computation.

    Autograd keeps them, even those inside a built-in such as `torch.nn.GRUCell`.
    """
    last: list[Any] = [part.grad_fn for part in parts]
    nodes = reachable(last, lambda node: [each for each, _ in node.next_functions] if node else [])
    sigmoids = [node for node in nodes if node and node.name() == "SigmoidBackward0"]
    return [node._saved_result for node in sorted(sigmoids, key=lambda node: node._sequence_nr())]


def _named(cell: nn.Module, kind: str, values: Sequence[Tensor]) -> Iterator[tuple[str, Array]]:
    """By the cell's `state_names` or `gate_names` if they fit, and otherwise by number."""
    names = getattr(cell, f"{kind}_names", ())
    for index, value in enumerate(values):
        numbered = f"{kind} {index + 1}" if len(values) > 1 else kind
        name = f"{names[index]} {kind}" if len(names) == len(values) else numbered
        yield name, value.detach().flatten().numpy()


def _is_gate(name: str, values: Array) -> bool:
    return bool("gate" in name and values.min() >= 0 and values.max() <= 1)


def finding(activity: Activity, facts: TaskFacts) -> str:
    shares = [
        f"{name} is open {np.mean(values > 1 - SATURATED):.0%} of the time and shut "
        f"{np.mean(values < SATURATED):.0%}"
        for name, values in activity.maps.items()
        if _is_gate(name, values)
    ]
    return f"Over one test example, {listed(shares)}." if shares else "It has no gate."


def draw(activity: Activity, facts: TaskFacts, title: str) -> "Chart":
    """A heat map for each state and gate, under the example's inputs."""
    from runner.report.style import WIDTH, panels, wrap

    example, maps = activity
    heights = [0.62, *[1.05] * len(maps)]
    chart, (top, *rest) = panels(
        title,
        rows=len(heights),
        size=(WIDTH, 0.9 + sum(heights)),
        note="one test example; units in order of their mean",
        sharex=True,
        height_ratios=heights,
    )
    draw_example(top, example)
    for axes, (name, values) in zip(rest, maps.items(), strict=True):
        values = np.nan_to_num(values, posinf=0, neginf=0)
        reach = float(np.abs(values).max()) or 1.0
        gate = _is_gate(name, values)
        colours, low, high = ("viridis", 0, 1) if gate else ("RdBu_r", -reach, reach)
        ordered = values[:, np.argsort(-values.mean(0), kind="stable")].T
        image = axes.imshow(
            ordered, colours, vmin=low, vmax=high, aspect="auto", interpolation="nearest"
        )
        bar = chart.colorbar(image, ax=axes, pad=0.01, aspect=9, ticks=[low, high], format="%.2g")
        bar.outline.set_visible(False)
        axes.set(ylabel=f"{wrap(printable(name), 14)}\n({values.shape[1]} units)", yticks=[])
        axes.grid(False)
    rest[-1].set_xlabel("time step")
    rest[-1].locator_params("x", integer=True, min_n_ticks=1)
    return chart


DIAGNOSTIC = Diagnostic("activity", "States and gates", measure, finding, draw, recorded)
