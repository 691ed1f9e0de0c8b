"""The charts of a single pair: its training in detail, and its states and gates at work."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from runner.analysis import flow
from runner.analysis.comparison import median_run
from runner.analysis.pairs import Pair
from runner.contracts.task import Array
from runner.records import Curves, Example, Probe
from runner.report.charts import plots
from runner.report.charts.axes import FlowScale, blank
from runner.report.style import INK, MUTED, WIDTH, Chart, logarithmic, panels, rule, styled, wrap
from runner.words import printable

MOST_WEIGHTS = 14
WRONG = "#c4320a"


@styled
def training(pair: Pair, styles: plots.Styles) -> Chart:
    """Above, every seed over the updates; below, the median seed at each probe."""
    run = median_run(pair)
    chart, (loss, validation, norms, flows, growth, weights) = panels(
        f"{pair.label} on {pair.task_label}",
        3,
        2,
        note=f"rate {pair.lr:g}; above, {plots.key([pair])}; below, seed {run.seed}",
    )
    for axes, name in ((loss, "losses"), (validation, "validation"), (norms, "grad_norms")):
        plots.series(axes, [pair], styles, name)
    probes = pair.curves[pair.scored.index(run)].probes
    colours = colormaps["viridis"](np.linspace(0.8, 0, len(probes)))
    _flows(flows, probes, colours, pair.facts.needed)
    _growth(growth, probes, colours)
    _weights(weights, probes, colours)
    if probes:
        handles = [Line2D([], [], color=colour, marker="o") for colour in colours]
        names = [f"after {probe.step:,} updates" for probe in probes]
        chart.legend(handles, names, loc="outside lower center", ncols=len(probes))
    return chart


def _flows(axes: Axes, probes: Sequence[Probe], colours: Array, needed: int | None) -> None:
    found = [flow.relative(probe.gradient_flow) for probe in probes]
    scale = FlowScale([each for each in found if each is not None])
    for each, colour in zip(found, colours, strict=True):
        if each is not None:
            axes.plot(*scale.line(each), color=colour)
    scale.finish(axes, "Gradient flow", needed)


def _growth(axes: Axes, probes: Sequence[Probe], colours: Array) -> None:
    axes.set(title="A small change of state", xlabel="updates", ylabel="factor per step")
    factors = np.array([probe.growth for probe in probes], float)
    if not np.isfinite(factors).any():
        return blank(axes, "no state to follow")
    steps = [probe.step for probe in probes]
    axes.plot(steps, factors, color=MUTED, linewidth=0.9)
    axes.scatter(steps, factors, color=colours, zorder=3)
    axes.locator_params("x", nbins=4, integer=True)
    return rule(axes, 1, "kept")


def _weights(axes: Axes, probes: Sequence[Probe], colours: Array) -> None:
    """Each weight's gradient norm or, where they are too many to name, each layer's."""
    norms = [probe.weight_gradients for probe in probes]
    if crowded := any(len(each) > MOST_WEIGHTS for each in norms):
        norms = [flow.by_layer(each) for each in norms]
    axes.set(title=f"Gradient by {'layer' if crowded else 'weight'}", xlabel="norm")
    if not any(0 < norm < np.inf for each in norms for norm in each.values()):
        return blank(axes, "no finite gradient")
    names = list(norms[0])
    for each, colour in zip(norms, colours, strict=True):
        axes.plot([each[name] or np.nan for name in names], range(len(names)), "o", color=colour)
    joint = "\n" if len(names) <= 8 else ": "
    axes.set_yticks(range(len(names)), [printable(n).replace(": ", joint) for n in names], size=7)
    axes.set_ylim(len(names) - 0.5, -0.5)
    return logarithmic(axes, "x")


@styled
def activity(pair: Pair, seed: int, curves: Curves) -> Chart:
    """A heat map for each state and gate over one test example, under its inputs."""
    maps, example = curves.activity, curves.examples[0]
    heights = [0.62, *[1.05] * len(maps)]
    chart, (top, *rest) = panels(
        f"{pair.label} on {pair.task_label}: states and gates",
        rows=len(heights),
        size=(WIDTH, 0.9 + sum(heights)),
        note=f"one test example, seed {seed}; units in order of their mean",
        sharex=True,
        height_ratios=heights,
    )
    _words(top, example)
    for axes, (name, values) in zip(rest, maps.items(), strict=True):
        values = np.nan_to_num(values, posinf=0, neginf=0)
        reach = float(np.abs(values).max()) or 1.0
        gate = "gate" in name and values.min() >= 0 and reach <= 1
        colours, low, high = ("viridis", 0, 1) if gate else ("RdBu_r", -reach, reach)
        ordered = values[:, np.argsort(-values.mean(0), kind="stable")].T
        image = axes.imshow(
            ordered, colours, vmin=low, vmax=high, aspect="auto", interpolation="nearest"
        )
        bar = chart.colorbar(image, ax=axes, pad=0.01, aspect=9, ticks=[low, high], format="%.2g")
        bar.outline.set_visible(False)
        axes.set(ylabel=f"{wrap(printable(name), 14)}\n({values.shape[1]} units)", yticks=[])
        axes.grid(False)
    rest[-1].set_xlabel("step")
    rest[-1].locator_params("x", integer=True, min_n_ticks=1)
    return chart


def _words(axes: Axes, example: Example) -> None:
    """Inputs, targets and answers, step by step. Words too long to fit are drawn as colours."""
    rows = {"input": example.inputs, "target": example.targets, "answer": example.answers}
    for y, (name, row) in enumerate(rows.items()):
        kin = example.inputs if name == "input" else example.targets + example.answers
        spacing = np.diff(np.flatnonzero([bool(word) for word in row])).min(initial=len(row))
        size = min(9, 900 * spacing / (len(row) * max(1, *map(len, kin))))
        if size < 4.5:
            _band(axes, y, row, kin)
            continue
        for x, word in filter(lambda step: step[1], enumerate(row)):
            wrong = name == "answer" and example.wrong[x]
            ink: Any = {"color": WRONG, "weight": "bold"} if wrong else {"color": INK}
            axes.text(x, y, printable(word), size=size, ha="center", va="center", **ink)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.tick_params(length=0)
    axes.grid(False)
    axes.set_frame_on(False)


def _band(axes: Axes, y: int, row: Sequence[str], kin: Sequence[str]) -> None:
    """A row as colours, on the scale of its `kin`: a stripe per number, or a colour per word."""
    words = sorted(set(kin) - {""})
    try:
        values, colours = np.array([word.split(",") for word in words], float), "cividis"
    except ValueError:
        values, colours = np.arange(len(words))[:, None] % 20.0, "tab20"
    coded = dict(zip(words, values, strict=True))
    band = np.array([coded.get(word, values[0] * np.nan) for word in row]).T
    scale = Normalize(values.min(), values.max())
    extent = (-0.5, len(row) - 0.5, y + 0.42, y - 0.42)
    axes.imshow(band, colours, scale, extent=extent, aspect="auto", interpolation="nearest")
