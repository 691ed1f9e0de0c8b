"""The one set of plots, each drawn on axes that the caller provides.

In all of them a bold line is the median over the seeds at each point, and a thin line or a small
mark is one seed. Every pair that is given must have a score.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from runner.analysis import flow
from runner.analysis.measures import Measure, epoch_losses
from runner.analysis.pairs import Pair, grouped
from runner.analysis.scores import has_score
from runner.contracts.task import Array
from runner.records import Curves, Record
from runner.report.charts.axes import (
    CEILING,
    WILD,
    FlowScale,
    blank,
    in_axis_units,
    name_rows,
    reference_lines,
    value_axis,
)
from runner.report.style import INK, MUTED, LineStyle, logarithmic, wrap

Styles: TypeAlias = Mapping[str, LineStyle]
"""By the label of a pair."""
Points: TypeAlias = tuple[Array, Array]

CROWD = 8
"""With more pairs than this, a plot of curves leaves out the thin lines of the seeds."""


def key(pairs: Sequence[Pair]) -> str:
    """What the lines of a plot of these pairs mean."""
    if all(len(pair.scored) == 1 for pair in pairs):
        return "one seed"
    return "bold: the median; thin: each seed" if len(pairs) <= CROWD else "the median of the seeds"


def binned(values: Array, bins: int = 48) -> Points:
    """A series per update as means over bins that widen as a log axis does, by each bin's end."""
    if not len(values):
        return np.zeros(0), np.zeros(0)
    ends = np.unique(np.geomspace(1, len(values), bins).round().astype(int))
    starts = np.concatenate([[0], ends[:-1]])
    return ends, np.add.reduceat(np.minimum(values, CEILING, dtype=float), starts) / (ends - starts)


def _by_epoch(losses: Array) -> Points:
    return np.arange(1, len(losses) + 1), losses


@dataclass(frozen=True)
class Curve:
    """A measure in the course of training."""

    title: str
    measure: str
    read: Callable[[Record, Curves], Points]
    x: str = "updates"


CURVES: Mapping[str, Curve] = {
    "losses": Curve("Training", "train_loss", lambda _, c: binned(c.losses)),
    "grad_norms": Curve("Norm before clipping", "grad_norm_max", lambda _, c: binned(c.grad_norms)),
    "validation": Curve(
        "Validation", "validation", lambda _, c: (c.validation_steps, c.validation_scores)
    ),
    "validation_losses": Curve(
        "Validation", "validation_loss", lambda _, c: (c.validation_steps, c.validation_losses)
    ),
    "epoch_loss": Curve(
        "Training", "train_loss", lambda run, c: _by_epoch(epoch_losses(run, c)), "epochs"
    ),
    "epoch_perplexity": Curve(
        "Training",
        "train_perplexity",
        lambda run, c: _by_epoch(np.exp(np.minimum(epoch_losses(run, c), math.log(CEILING)))),
        "epochs",
    ),
}


def curves(
    axes: Axes, pairs: Sequence[Pair], styles: Styles, name: str, *, named: bool = True
) -> None:
    """One of `CURVES`. Without `named`, the reference lines leave their names to a neighbour."""
    kind, facts = CURVES[name], pairs[0].facts
    measure = pairs[0].measure(kind.measure)
    peaks = []
    for pair in pairs:
        found = map(kind.read, pair.scored, pair.curves)
        if seeds := [(x, in_axis_units(measure, y)) for x, y in found if len(x)]:
            _lines(
                axes, median_line(seeds), seeds if len(pairs) <= CROWD else [], styles[pair.label]
            )
            peaks += [peak for _, y in seeds if (peak := np.fmax.reduce(y)) > 0]
    beyond = facts.scored_beyond and kind.title == "Validation"
    axes.set(title=f"{kind.title}, training lengths" if beyond else kind.title, xlabel=kind.x)
    if not np.isfinite(axes.dataLim.bounds).all():
        return blank(axes, "ended before any was recorded")
    if kind.x == "updates":
        logarithmic(axes, "x")
    lines = reference_lines(measure, facts)
    if name == "grad_norms":
        measure = replace(measure, label="gradient norm")
        lines = {f"clip {clip:g}": clip for pair in pairs if (clip := pair.first.settings.clip)}
    value_axis(axes, measure, lines, named=named)
    if name == "losses" and peaks and max(peaks) > WILD * min(peaks):
        axes.set_ylim(axes.dataLim.minposy / 1.5, WILD * min(peaks))
        logarithmic(axes)
    return None


def median_line(seeds: Sequence[Points]) -> Points:
    """The median at each point, up to where half of the seeds have stopped.

    A seed that has stopped keeps its last value. Leaving it out would hide the solved seeds.
    """
    x, _ = sorted(seeds, key=lambda seed: seed[0][-1])[len(seeds) // 2]
    return x, np.median([np.interp(x, *seed) for seed in seeds], axis=0)


def gradient_flow(axes: Axes, pairs: Sequence[Pair], styles: Styles, probe: int) -> None:
    """Before (0) or after (-1) training. The medians set the scale, and not one extreme seed."""
    seeds = {pair.label: flow.by_seed(pair.curves, probe) for pair in pairs}
    medians = {label: each for label in seeds if (each := flow.median(seeds[label])) is not None}
    scale = FlowScale(list(medians.values()))
    for label, middle in medians.items():
        thin = list(map(scale.line, seeds[label])) if len(pairs) <= CROWD else []
        _lines(axes, scale.line(middle), thin, styles[label])
    scale.finish(axes, f"Flow {'after' if probe else 'before'} training", pairs[0].facts.needed)


def _lines(axes: Axes, middle: Points, seeds: Sequence[Points], style: LineStyle) -> None:
    """Each style has its markers at places of its own, so that lines which coincide both show."""
    spacing = max(1, len(middle[0]) // 4)
    axes.plot(*middle, markevery=slice(int(style.phase * spacing), None, spacing), **style.line)
    if len(seeds) > 1:
        segments = list(map(np.column_stack, seeds))
        axes.add_collection(LineCollection(segments, colors=style.colour, lw=0.6, alpha=0.35))


def rates(axes: Axes, pairs: Sequence[Pair], styles: Styles, name: str = "validation") -> None:
    """A measure against the learning rate, with a large mark at the rate that was chosen."""
    measure = pairs[0].measure(name)
    title = "By rate (ringed: chosen)"
    for index, pair in enumerate(pairs):
        shift = 1.5 ** _nudge(index, len(pairs))
        tried = grouped(filter(has_score, pair.trials), lambda run: run.lr)
        values = {lr * shift: replace(pair, lr=lr).values(name) for lr in tried}
        for lr, runs in tried.items():
            if any(run.outcome.abandoned for run in runs):  # it was slower, and need not be worse
                middle = in_axis_units(measure, np.median(values.pop(lr * shift)))
                axes.plot(lr * shift, middle, markerfacecolor="none", **styles[pair.label].points)
                title = "By rate (ringed: chosen; hollow: cut short)"
        _medians(axes, measure, values, styles[pair.label])
        chosen = pair.lr * shift, in_axis_units(measure, np.median(pair.values(name)))
        axes.plot(*chosen, markersize=8, markeredgecolor=INK, **styles[pair.label].points)
    axes.set(title=title, xlabel="learning rate")
    every = sorted({run.lr for pair in pairs for run in pair.trials})
    axes.set_xlim(every[0] / 1.5, every[-1] * 1.5)
    logarithmic(axes, "x")
    if len(every) <= 5:
        axes.set_xticks(every)
    value_axis(axes, measure, reference_lines(measure, pairs[0].facts))


def levels(axes: Axes, pairs: Sequence[Pair], styles: Styles, name: str = "score") -> None:
    """A measure against the difficulty of tasks that differ in that alone."""
    pairs = sorted(pairs, key=lambda pair: pair.facts.level or 0)
    measure, rows = pairs[0].measure(name), grouped(pairs, lambda pair: pair.label)
    tasks = {pair.facts.level or 0: pair.facts for pair in pairs}
    places = {level: place for place, level in enumerate(tasks)}
    for index, (label, row) in enumerate(rows.items()):
        shift = 0.06 * len(places) * _nudge(index, len(rows))
        values = {places[pair.facts.level or 0] + shift: pair.values(name) for pair in row}
        _medians(axes, measure, values, styles[label])
    axes.set_xticks(range(len(places)), [f"{level:g}" for level in places])
    axes.set_xlabel(pairs[0].facts.difficulty or "")
    lines = reference_lines(measure, pairs[-1].facts)
    baselines = in_axis_units(measure, [facts.baseline for facts in tasks.values()])
    if lines and len(set(baselines)) > 1:  # then the baseline is a line that moves with the level
        axes.plot(baselines, color=MUTED, linewidth=0.9, linestyle=(0, (3, 2)))
        end = (len(baselines) - 1, baselines[-1])
        axes.annotate("baseline", end, (8, 0), textcoords="offset points", size=7, color=MUTED)
        lines = {}
    value_axis(axes, measure, lines)


def lengths(axes: Axes, pairs: Sequence[Pair], styles: Styles) -> None:
    """Accuracy at each length that was tested. A diverged seed has the baseline's."""
    facts, measure = pairs[0].facts, pairs[0].measure("accuracy")
    tested = sorted({n for p in pairs for run in p.scored for n in run.outcome.accuracy_by_length})
    if not tested:
        return blank(axes, "tested at one length only")
    trivial = facts.baseline if facts.metric == "accuracy" else math.nan
    for index, pair in enumerate(pairs):
        shift = 0.02 * (tested[-1] - tested[0]) * _nudge(index, len(pairs))
        found = [run.outcome.accuracy_by_length for run in pair.scored]
        values = {n + shift: [each.get(n, trivial) for each in found] for n in tested}
        _medians(axes, measure, values, styles[pair.label])
    if len(tested) < 8:
        axes.set_xticks(tested)
    axes.set_xlabel("length")
    return value_axis(axes, measure, reference_lines(measure, facts))


def _medians(
    axes: Axes, measure: Measure, values: Mapping[float, list[float]], style: LineStyle
) -> None:
    """A line through the medians of the seeds at each x, and a small mark for each seed."""
    medians = [np.median(seeds) for seeds in values.values()]
    axes.plot(list(values), in_axis_units(measure, medians), **style.line)
    x, y = zip(*((x, seed) for x in values for seed in values[x]), strict=True)
    axes.plot(x, in_axis_units(measure, y), markersize=2.5, alpha=0.5, **style.points)


def _nudge(index: int, count: int) -> float:
    """From -0.5 to 0.5: a shift sideways, so that equal marks do not hide each other."""
    return (index + 0.5) / count - 0.5


def seeds(axes: Axes, pairs: Sequence[Pair], styles: Styles, name: str = "score") -> None:
    """A row for each pair, with a mark for each seed and a black bar at their median.

    Seeds with an infinite value, such as unsolved ones, stand hollow past the end of the axis.
    """
    measure = pairs[0].measure(name)
    for y, pair in enumerate(pairs):
        values = in_axis_units(measure, pair.values(name))
        axes.plot(values, y + _spread(len(values)), alpha=0.85, **styles[pair.label].points)
        middle = in_axis_units(measure, np.median(pair.values(name)))
        axes.plot([middle, middle], [y - 0.38, y + 0.38], color=INK, linewidth=1.2, zorder=1.9)
        if measure.split == "test" and pair.interval:
            axes.plot(in_axis_units(measure, pair.interval), [y, y], color=INK, linewidth=1)
    value_axis(axes, measure, reference_lines(measure, pairs[0].facts), "x")
    name_rows(axes, [wrap(pair.label, 30) for pair in pairs])
    infinite = [pair.values(name).count(math.inf) for pair in pairs]
    if any(infinite):
        margin = axes.inset_axes((1.02, 0, 0.16, 1), xlim=(-0.5, 0.5), ylim=axes.get_ylim())
        margin.set_axis_off()
        margin.set_title(measure.infinity, loc="center", size=7, color=MUTED, pad=2)
        for y, (pair, count) in enumerate(zip(pairs, infinite, strict=True)):
            margin.plot(_spread(count), [y] * count, mfc="none", **styles[pair.label].points)


def _spread(count: int) -> Array:
    """Offsets that keep equal seeds from hiding each other."""
    return (np.arange(count) - (count - 1) / 2) * min(0.13, 0.6 / max(count, 1))
