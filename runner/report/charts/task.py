"""One task's charts, with its architectures overlaid. Every pair given must have a score."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes

from runner.contracts.task import Array
from runner.records import Curves, Record
from runner.report import flow
from runner.report.charts.marks import (
    CROWD,
    WILD,
    FlowScale,
    binned,
    blank,
    nudge,
    score_axis,
    series,
    shown,
    thin,
)
from runner.report.comparison import median_run
from runner.report.style import (
    INK,
    MUTED,
    WIDTH,
    Chart,
    Look,
    legend,
    logarithmic,
    panels,
    rule,
    styled,
    wrap,
)
from runner.report.summary import (
    Pair,
    grouped,
    has_score,
    seconds_to_solve,
    updates_to_solve,
    validation_merit,
)
from runner.report.verdicts import Evidence

Looks: TypeAlias = Mapping[str, Look]
Seeds: TypeAlias = Sequence[Evidence]


@styled
def scores(pairs: Sequence[Pair], looks: Looks) -> Chart:
    """Every seed's test score, and what it took to solve the task."""
    facts, timed = pairs[0].facts, any(pair.timed for pair in pairs)
    labels = [wrap(pair.label, 30) for pair in pairs]
    row = (0.16 if len(pairs) <= CROWD else 0.1) + 0.12 * max(
        len(label.splitlines()) for label in labels
    )
    size = (WIDTH if timed else 6.5, 1.25 + row * max(len(pairs), 2))
    note = "a mark per seed; black: the median"
    note += " and its 95% interval" * any(pair.interval for pair in pairs)
    title = f"{pairs[0].task_label}: every seed"
    chart, (axes, *costs) = panels(title, 3 if timed else 1, size=size, note=note)
    for y, pair in enumerate(pairs):
        values = shown(facts, pair.scores)
        axes.plot(values, y + _spread(len(values)), alpha=0.85, **looks[pair.label].points)
        _median(axes, float(np.median(values)), y)
        if pair.interval:
            axes.plot(shown(facts, pair.interval), [y, y], color=INK, linewidth=1)
    score_axis(axes, facts, "test", "x")
    if costs:
        _cost(costs[0], pairs, looks, "updates", updates_to_solve)
        _cost(costs[1], pairs, looks, "seconds of training", seconds_to_solve)
    for each in (axes, *costs):
        each.set(ylim=(len(pairs) - 0.5, -0.5), yticks=[])
        each.spines["left"].set_visible(False)
        for y in range(0, len(pairs), 2):
            each.axhspan(y - 0.5, y + 0.5, color="#f5f6f8", linewidth=0, zorder=0)
    axes.set_yticks(range(len(pairs)), labels, size=9)
    axes.tick_params(axis="y", length=0, gridOn=False)
    return chart


def _cost(
    axes: Axes,
    pairs: Sequence[Pair],
    looks: Looks,
    unit: str,
    cost: Callable[[Record], float],
) -> None:
    """Solved seeds on a log axis, and the others hollow, in a column past its end."""
    costs = [list(map(cost, pair.scored)) for pair in pairs]
    known = [each for row in costs for each in row if each < math.inf]
    low, high = min(known) / 1.3, max(known) * 1.3
    edge, column, end = (high * (high / low) ** share for share in (0.0, 0.13, 0.26))
    for y, (pair, row) in enumerate(zip(pairs, map(np.array, costs), strict=True)):
        look, heights, never = looks[pair.label], y + _spread(len(row)), np.isinf(row)
        axes.plot(row[~never], heights[~never], alpha=0.85, **look.points)
        beside = column * (high / low) ** (0.3 * _spread(never.sum()))
        axes.plot(beside, np.full(len(beside), y), markerfacecolor="none", **look.points)
        _median(axes, float(np.median(row)), y)
    axes.set(xlim=(low, end), xlabel=f"{unit} to solve")
    logarithmic(axes, "x")
    axes.set_xticks([tick for tick in axes.get_xticks() if low <= tick <= edge])
    axes.axvline(edge, color=MUTED, linewidth=0.6)
    place = axes.get_xaxis_transform()
    axes.text(
        column, 1.01, "unsolved", transform=place, size=7, color=MUTED, ha="center", va="bottom"
    )


def _spread(seeds: int) -> Array:
    """Offsets that keep equal seeds from hiding each other."""
    return (np.arange(seeds) - (seeds - 1) / 2) * min(0.13, 0.6 / max(seeds, 1))


def _median(axes: Axes, x: float, y: int) -> None:
    axes.plot([x, x], [y - 0.38, y + 0.38], color=INK, linewidth=1.2, zorder=1.9)


@styled
def learning(task: Seeds, looks: Looks) -> Chart:
    """Training loss, validation score, and how much the learning rate matters."""
    pairs = [each.pair for each in task]
    several = any(len({run.lr for run in pair.trials}) > 1 for pair in pairs)
    chart, (loss, validation, *rates) = panels(
        f"{pairs[0].task_label}: learning", 2 + several, note=_seeds_note(task)
    )
    training_losses(loss, task, looks)
    validation_scores(validation, task, looks, named=not several)
    for axes in rates:
        _rates(axes, pairs, looks)
    legend(chart, {pair.label: looks[pair.label] for pair in pairs})
    return chart


def training_losses(axes: Axes, task: Seeds, looks: Looks) -> None:
    _per_update(axes, task, looks, lambda curves: curves.losses)
    axes.set(title="Training", ylabel="loss")
    peaks = [curves.losses.max() for each in task for curves in each.curves if curves.losses.any()]
    if peaks and axes.dataLim.y1 > (top := WILD * min(peaks)):
        axes.set_ylim(axes.dataLim.minposy / 1.5, top)
        logarithmic(axes)


def validation_scores(axes: Axes, task: Seeds, looks: Looks, *, named: bool = True) -> None:
    facts = task[0].pair.facts
    axes.set_title("Validation" + ", training lengths" * facts.scored_beyond)
    if _overlay(
        axes, task, looks, lambda c: (c.validation_steps, shown(facts, c.validation_scores))
    ):
        score_axis(axes, facts, "validation", named=named)


def _per_update(axes: Axes, task: Seeds, looks: Looks, values: Callable[[Curves], Array]) -> None:
    if _overlay(axes, task, looks, lambda curves: binned(values(curves))) and axes.dataLim.y1 > 0:
        logarithmic(axes)


def _overlay(
    axes: Axes, task: Seeds, looks: Looks, line: Callable[[Curves], tuple[Array, Array]]
) -> bool:
    """Each pair's median seed over the updates, and its other seeds. False if there is nothing."""
    for each in task:
        look, lines = looks[each.pair.label], list(map(line, each.curves))
        x, y = lines.pop(each.pair.scored.index(median_run(each.pair)))
        if len(x):
            series(axes, x, y, look)
        if len(task) <= CROWD:
            thin(axes, lines, look)
    if not np.isfinite(axes.dataLim.bounds).all():
        blank(axes, "ended before any was recorded")
        return False
    axes.set_xlabel("updates")
    logarithmic(axes, "x")
    return True


def _seeds_note(task: Seeds) -> str:
    if all(len(each.curves) == 1 for each in task):
        return "one seed"
    return "bold: the median seed; thin: the others" if len(task) <= CROWD else "the median seed"


def _rates(axes: Axes, pairs: Sequence[Pair], looks: Looks) -> None:
    facts, tried = pairs[0].facts, set()
    for index, pair in enumerate(pairs):
        look, aside = looks[pair.label], 1.5 ** nudge(index, len(pairs))
        runs = grouped(filter(has_score, pair.trials), lambda run: run.lr)
        merits = {rate: validation_merit(seeds)[0] for rate, seeds in runs.items()}
        means = {
            rate: float(shown(facts, facts.sign * merit if math.isfinite(merit) else math.nan))
            for rate, merit in merits.items()
        }
        x = np.array(list(means)) * aside
        axes.plot(x, list(means.values()), markerfacecolor="white", linewidth=1.1, **look.line)
        axes.plot(pair.lr * aside, means[pair.lr], markersize=6, zorder=3, **look.points)
        tried |= set(means)
    axes.set(title="Mean by rate (filled: chosen)", xlabel="learning rate")
    logarithmic(axes, "x")
    if len(tried) <= 5:
        axes.set_xticks(sorted(tried))
    score_axis(axes, facts, "validation")


@styled
def gradients(task: Seeds, looks: Looks) -> Chart:
    """Gradient flow before and after training, and the gradient's norm along the way."""
    pairs = [each.pair for each in task]
    note = _seeds_note(task).replace("median seed", "median").replace("the others", "the seeds")
    chart, (before, after, norms) = panels(f"{pairs[0].task_label}: gradients", 3, note=note)
    _flows(before, task, looks, 0, "Flow before training")
    _flows(after, task, looks, -1, "Flow after training")
    gradient_norms(norms, task, looks)
    legend(chart, {pair.label: looks[pair.label] for pair in pairs})
    return chart


def _flows(axes: Axes, task: Seeds, looks: Looks, checkpoint: int, title: str) -> None:
    """Scaled to the medians, so that one seed which falls far does not flatten them all."""
    seeds = {each.pair.label: flow.by_seed(each.curves, checkpoint) for each in task}
    medians = {label: each for label in seeds if (each := flow.median(seeds[label])) is not None}
    scale = FlowScale(list(medians.values()))
    for label, middle in medians.items():
        series(axes, *scale.line(middle), looks[label])
        if len(task) <= CROWD and len(seeds[label]) > 1:
            thin(axes, list(map(scale.line, seeds[label])), looks[label])
    scale.finish(axes, title, task[0].pair.facts.needed)


def gradient_norms(axes: Axes, task: Seeds, looks: Looks) -> None:
    _per_update(axes, task, looks, lambda curves: curves.grad_norms)
    for clip in {each.pair.runs[0].settings.clip for each in task if axes.axison} - {0}:
        rule(axes, clip, "clip")
    axes.set(title="Norm before clipping", ylabel="gradient norm")
