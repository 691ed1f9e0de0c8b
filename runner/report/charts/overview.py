"""Charts across tasks and lengths: the grid, and scores against difficulty and length."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex

from runner.report import wording
from runner.report.charts.marks import CROWD, nudge, score_axis, series, shown
from runner.report.names import without
from runner.report.style import (
    INK,
    MUTED,
    Chart,
    Look,
    legend,
    panels,
    styled,
    wrap,
)
from runner.report.summary import Pair, by_task, grouped, progress
from runner.words import printable

RAMP, SOLVED = ("#f4f1ea", "#b9d9d6", "#66aac4"), "#14527d"
"""From the baseline up to solved, which is a clear step darker than almost solved."""
SHADES = LinearSegmentedColormap.from_list("progress", RAMP).with_extremes(over=SOLVED)


def shade(pair: Pair) -> tuple[str, str]:
    """The background and the ink of a pair's cell in the grid."""
    if pair.median is None:
        return "#ffffff", MUTED
    return to_hex(SHADES(_way(pair))), "#ffffff" if _way(pair) > 1 else INK


def _way(pair: Pair) -> float:
    if pair.median is None:
        return np.nan
    way = progress(pair.facts, pair.median)
    return 2.0 if way >= 1 else way


@styled
def grid(pairs: Sequence[Pair]) -> Chart:
    """Tasks down, architectures across, each cell shaded from the baseline to solved."""
    tasks, labels = by_task(pairs), list(grouped(pairs, lambda pair: pair.label))
    rows = [_task_heading(group) for group in tasks.values()]
    headings = [wrap(label, 20) for label in labels]
    (left, tallest), (column, top) = _extent(rows), _extent(headings)
    column, row = max(0.9, column + 0.1), max(0.5, tallest + 0.1)
    size = (max(5.6, left + 0.3 + column * len(labels)), 1.15 + top + row * len(rows))
    chart, [axes] = panels("Median test score, and seeds solved", size=size)
    ways = np.full((len(rows), len(labels)), np.nan)
    for y, group in enumerate(tasks.values()):
        for pair in group:
            x = labels.index(pair.label)
            ways[y, x] = _way(pair)
            lines = [(wording.median(pair, unit=True), -0.12, 10), (wording.tally(pair), 0.24, 7)]
            for words, drop, points in lines:
                place: Any = {"ha": "center", "va": "center", "in_layout": False}
                axes.text(x, y + drop, words, color=shade(pair)[1], size=points, **place)
    edges = np.arange(len(labels) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    cells = axes.pcolormesh(*edges, ways, cmap=SHADES, vmin=0, vmax=1, edgecolors="w", linewidth=2)
    axes.xaxis.tick_top()
    axes.set_xticks(range(len(labels)), headings, size=9)
    axes.set_yticks(range(len(rows)), rows, size=8.5)
    axes.tick_params(length=0)
    axes.invert_yaxis()
    axes.grid(False)
    axes.set_frame_on(False)
    width = min(0.7, 3 / (column * len(labels)))
    bar = chart.colorbar(
        cells,
        location="bottom",
        shrink=width,
        aspect=28,
        pad=0.1 / size[1],
        extend="max",
        extendrect=True,
        extendfrac=0.1,
    )
    bar.set_ticks([0, 1], labels=["baseline", goal(pairs)])
    bar.outline.set_visible(False)
    return chart


def _extent(texts: Sequence[str]) -> tuple[float, float]:
    """Roughly the inches, across and down, that hold any of `texts`."""
    lines = [text.splitlines() for text in texts]
    return 0.075 * max(len(line) for each in lines for line in each), 0.15 * max(map(len, lines))


def goal(pairs: Sequence[Pair]) -> str:
    """What the darkest shade stands for."""
    goals = {"perfect" if pair.facts.threshold is None else "solved" for pair in pairs}
    return " or ".join(sorted(goals, reverse=True))


def _task_heading(pairs: Sequence[Pair]) -> str:
    facts = wording.task_facts(pairs)
    baseline = f"baseline {wording.with_metric(facts, facts.baseline)}"
    return f"{wrap(pairs[0].task_label, 44)}\n{baseline}{', not held out' * (not facts.held_out)}"


def ladders(pairs: Sequence[Pair]) -> dict[str, list[Pair]]:
    """The pairs of tasks that differ in their difficulty alone, by a name for the family."""
    graded = [pair for pair in pairs if pair.scored and pair.facts.level is not None]
    families = grouped(graded, lambda pair: printable(without(pair.task, [pair.facts.difficulty])))
    return {
        name: group for name, group in families.items() if len({p.facts.level for p in group}) > 1
    }


@styled
def against_difficulty(name: str, pairs: Sequence[Pair], looks: Mapping[str, Look]) -> Chart:
    """One family of `ladders`. The baseline is a line too, since it may move with the level."""
    pairs = sorted(pairs, key=lambda pair: pair.facts.level or 0)
    facts, rows = pairs[0].facts, grouped(pairs, lambda pair: pair.label)
    title = f"{name}: score against {facts.difficulty}"
    chart, [axes] = panels(title, note="line: the median; small marks: every seed")
    rungs = {float(pair.facts.level or 0): pair.facts for pair in pairs}
    levels = list(rungs)
    for index, (label, row) in enumerate(rows.items()):
        aside = 0.06 * len(levels) * nudge(index, len(rows))
        places = [levels.index(pair.facts.level or 0) + aside for pair in row]
        medians = [np.median(pair.scores) for pair in row]
        axes.plot(places, shown(facts, np.array(medians)), **looks[label].line)
        x = np.repeat(places, [len(pair.scores) for pair in row])
        seeds = shown(facts, np.concatenate([pair.scores for pair in row]))
        axes.plot(x, seeds, markersize=2.5, alpha=0.5, **looks[label].points)
    baselines = [each.baseline for each in rungs.values()]
    axes.set_xticks(range(len(levels)), [f"{level:g}" for level in levels])
    axes.set_xlabel(facts.difficulty or "")
    score_axis(axes, list(rungs.values())[-1], "test", ruled=len(set(baselines)) == 1)
    if len(set(baselines)) > 1:
        axes.plot(shown(facts, baselines), color=MUTED, linewidth=0.9, linestyle=(0, (3, 2)))
        end = (len(levels) - 1, float(shown(facts, baselines[-1])))
        axes.annotate("baseline", end, (8, 0), textcoords="offset points", size=7, color=MUTED)
    legend(chart, {label: look for label, look in looks.items() if label in rows})
    return chart


@styled
def against_length(pairs: Sequence[Pair], looks: Mapping[str, Look]) -> Chart:
    """One task's accuracy at each length that it was tested at."""
    facts = pairs[0].facts
    note = "line: the median" + "; band: all seeds" * (len(pairs) <= CROWD)
    chart, [axes] = panels(f"{pairs[0].task_label}: accuracy by length", note=note)
    lengths = sorted(
        {n for pair in pairs for run in pair.scored for n in run.outcome.accuracy_by_length}
    )
    trivial = facts.baseline if facts.metric == "accuracy" else np.nan
    few = len(lengths) < 8  # then every line has a marker at each length, and they need a nudge
    if few:
        axes.set_xticks(lengths)
    for index, pair in enumerate(pairs):
        look = looks[pair.label]
        x = np.add(lengths, 0.06 * few * np.ptp(lengths) * nudge(index, len(pairs)))
        found = [run.outcome.accuracy_by_length for run in pair.scored]
        seeds = 100 * np.array([[each.get(n, trivial) for n in lengths] for each in found])
        series(axes, x, np.median(seeds, axis=0), look)
        if len(pairs) <= CROWD:
            axes.fill_between(x, seeds.min(0), seeds.max(0), color=look.colour, alpha=0.12, lw=0)
    axes.set(xlabel="length", ylabel="test accuracy (%)", ylim=(-4, 104))
    if facts.metric == "accuracy":
        score_axis(axes, facts, "test")
    legend(chart, {pair.label: looks[pair.label] for pair in pairs})
    return chart
