"""The grid of all tasks and architectures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex

from runner.analysis.pairs import Pair, by_task, grouped, task_facts
from runner.analysis.scores import progress
from runner.report import wording
from runner.report.style import INK, MUTED, Chart, panels, styled, wrap

RAMP, SOLVED = ("#f4f1ea", "#b9d9d6", "#66aac4"), "#14527d"
"""From the baseline up to solved, which is a clear step darker than almost solved."""
SHADES = LinearSegmentedColormap.from_list("progress", RAMP).with_extremes(over=SOLVED)


def shade(pair: Pair) -> tuple[str, str]:
    """The background and the ink of a pair's cell in the grid."""
    if pair.median is None:
        return "#ffffff", MUTED
    return to_hex(SHADES(_progress(pair))), "#ffffff" if _progress(pair) > 1 else INK


def _progress(pair: Pair) -> float:
    if pair.median is None:
        return np.nan
    share = progress(pair.facts, pair.median)
    return 2.0 if share >= 1 else share  # past the scale's end, which has a colour of its own


@styled
def grid(pairs: Sequence[Pair]) -> Chart:
    """Tasks down, architectures across, each cell shaded from the baseline to solved."""
    tasks, labels = by_task(pairs), list(grouped(pairs, lambda pair: pair.label))
    rows = [f"{wrap(task, 44)}\n{wording.under_task(task_facts(tasks[task]))}" for task in tasks]
    headings = [wrap(label, 20) for label in labels]
    (left, tallest), (column, top) = _extent(rows), _extent(headings)
    column, row = max(0.9, column + 0.1), max(0.5, tallest + 0.1)
    size = (max(5.6, left + 0.3 + column * len(labels)), 1.15 + top + row * len(rows))
    chart, [axes] = panels("Median test score, and seeds solved", size=size)
    values = np.full((len(rows), len(labels)), np.nan)
    for y, group in enumerate(tasks.values()):
        for pair in group:
            x = labels.index(pair.label)
            values[y, x] = _progress(pair)
            lines = [(wording.median(pair), -0.12, 10), (wording.under_median(pair), 0.24, 7)]
            for words, drop, points in lines:
                place: Any = {"ha": "center", "va": "center", "in_layout": False}
                axes.text(x, y + drop, words, color=shade(pair)[1], size=points, **place)
    edges = np.arange(len(labels) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    cells = axes.pcolormesh(
        *edges, values, cmap=SHADES, vmin=0, vmax=1, edgecolors="w", linewidth=2
    )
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
    goals = {"perfect" if pair.facts.real_data else "solved" for pair in pairs}
    return " or ".join(sorted(goals, reverse=True))
