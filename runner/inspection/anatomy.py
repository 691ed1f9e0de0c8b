"""A network's layers, with the shape and the count of every weight."""

import re
from collections.abc import Iterator

import numpy as np
from torch import nn

from runner.architecture import Architecture
from runner.contracts.task import Task
from runner.inspection.architecture_checks import state_shapes
from runner.inspection.describing import Parts, space_words
from runner.network import build, not_applicable
from runner.network.recurrence import Recurrence


def architecture_parts(architecture: Architecture, task: Task, task_name: str) -> Parts:
    network = build(architecture, task)
    seen = state_shapes(network, task.sample(np.random.default_rng(0), 2))
    states = {cell: steps[0] for cell, steps in zip(network.recurrences, seen, strict=True)}
    rows = [("input", space_words(task.inputs), "")]
    if embedding := network.encoder.embedding:
        rows += _rows("embedding", "", embedding)
    for depth, layer in enumerate(network.layers, 1):
        cells = [module for module in layer.modules() if isinstance(module, Recurrence)]
        state = " + ".join(", ".join(_shape(part[1:]) for part in states[cell]) for cell in cells)
        rows += _rows(f"layer {depth}", f"state {state}" if cells else "no state", layer)
    if architecture.options.block:
        rows += _rows("norm", "", network.norm)
    rows += _rows("readout", space_words(task.outputs), network.readout)
    rows.append(("total", "", f"{network.size:,}"))
    width = len(rows[-1][-1])
    refusal = not_applicable(architecture, task)
    return {
        f"Layers and parameters, on {task_name}": [(*row[:2], row[2].rjust(width)) for row in rows],
        "Initialisation": [[network.initialisation]],
        "Not applicable to this task": [[refusal]] if refusal else [],
    }


def _rows(title: str, words: str, module: nn.Module) -> Iterator[tuple[str, str, str]]:
    weights = {name: w for name, w in module.named_parameters() if w.requires_grad}
    yield title, words, f"{sum(weight.numel() for weight in weights.values()):,}"
    for name, weight in weights.items():
        short = re.sub(
            r"^(mixer\.)?cores\.(\d)\.(cell\.)?", lambda m: "backward." * int(m[2]), name
        )
        yield f"  {short}", _shape(tuple(weight.shape)), f"{weight.numel():,}"


def _shape(sizes: tuple[int, ...]) -> str:
    return "×".join(map(str, sizes)) or "1"
