"""What several charts draw alike: score axes, flow axes, seeds and series."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import FuncFormatter

from runner.contracts.task import Array
from runner.records import TaskFacts
from runner.report import wording
from runner.report.style import MUTED, Look, logarithmic, power, rule

CROWD = 8
"""With more architectures than this, a panel of curves leaves out the thin lines of seeds."""
WILD = 100
"""How many times worse than the rest a curve may be before it leaves its panel."""
CEILING = 1e100
"""Larger values are drawn at this one, since a log axis overflows near the end of float64."""


def shown(facts: TaskFacts, scores: Sequence[float] | Array | float) -> Array:
    """Scores in the unit of their axis."""
    return np.asarray(np.minimum(scores, CEILING) * (100 if facts.metric == "accuracy" else 1))


def score_axis(
    axes: Axes,
    facts: TaskFacts,
    split: str,
    which: Literal["x", "y"] = "y",
    *,
    named: bool = True,
    ruled: bool = True,
) -> None:
    """Label and scale an axis of scores, and draw what they stand beside. Call it last."""
    # A baseline measured on real test data says nothing of the validation data.
    marks = {"baseline": facts.baseline, **facts.references} if split == "test" else {}
    marks = marks or {"baseline" if facts.threshold else "test baseline": facts.baseline}
    if facts.threshold is not None:
        marks["solved"] = facts.threshold
    axes.set(**{f"{which}label": f"{split} {wording.METRICS[facts.metric]}"})
    known = [*getattr(axes.dataLim, f"interval{which}"), *marks.values()]
    low, high = min(known), max(known)
    if facts.metric == "accuracy":
        axes.set(**{f"{which}lim": (-4, 104), f"{which}ticks": range(0, 101, 25)})
    elif 0 < 20 * low < high:
        # On the way to a final score, one wild run must not flatten all the others.
        top = high if split == "test" else min(high, WILD * facts.baseline)
        margin = (top / low) ** 0.05
        axes.set(**{f"{which}lim": (low / margin, top * margin)})
        logarithmic(axes, which)
    for index, (name, value) in enumerate(marks.items() if ruled else ()):
        tier = index * (name in facts.references)
        rule(axes, float(shown(facts, value)), name * named, vertical=which == "x", tier=tier)


def series(axes: Axes, x: Array, y: Array, look: Look, markers: int = 4) -> None:
    """A bold line, with markers at places of its own so that lines which coincide both show."""
    spacing = max(1, len(x) // markers)
    start = min(int(look.phase * spacing), len(x) - 1)
    axes.plot(x, y, markevery=slice(start, None, spacing), **look.line)


def nudge(index: int, count: int) -> float:
    """From -0.5 to 0.5: a shift sideways, so that equal marks do not hide each other."""
    return (index + 0.5) / count - 0.5


def thin(axes: Axes, lines: Sequence[tuple[Array, Array]], look: Look) -> None:
    segments = [np.column_stack(line) for line in lines if len(line[0])]
    axes.add_collection(LineCollection(segments, colors=look.colour, linewidths=0.6, alpha=0.35))


def binned(values: Array, bins: int = 48) -> tuple[Array, Array]:
    """A series per update as means over bins that widen as a log axis does, by each bin's end."""
    if not len(values):
        return np.zeros(0), np.zeros(0)
    ends = np.unique(np.geomspace(1, len(values), bins).round().astype(int))
    starts = np.concatenate([[0], ends[:-1]])
    return ends, np.add.reduceat(np.minimum(values, CEILING, dtype=float), starts) / (ends - starts)


def blank(axes: Axes, why: str) -> None:
    """Say why a panel is empty."""
    axes.text(0.5, 0.5, why, transform=axes.transAxes, ha="center", va="center", color=MUTED)
    axes.set_axis_off()


class FlowScale:
    """A log axis for relative flows, with a place of its own at the bottom for exactly zero."""

    def __init__(self, flows: Sequence[Array]) -> None:
        values = np.concatenate([[1.0], *flows])
        powers = np.log10(values[(values > 0) & np.isfinite(values)])
        low, high = min(powers.min(), -1), powers.max() + 0.1
        step = next(n for n in (1, 2, 3, 5, 10, 20, 50, 100, 200) if (high - low) / n <= 6)
        self.ticks = list(range(math.floor(low / step) * step, math.floor(high) + 1, step))
        self.zero = self.ticks[0] - 0.18 * (high - self.ticks[0]) if (values == 0).any() else None
        self.limits = (self.ticks[0] if self.zero is None else self.zero, high)
        self.lags = max(map(len, flows), default=0)

    def line(self, values: Array) -> tuple[Array, Array]:
        with np.errstate(divide="ignore"):
            powers = np.log10(values)
        powers[powers < self.ticks[0]] = np.nan  # off the scale, which is not the same as zero
        powers[values == 0] = np.nan if self.zero is None else self.zero
        return np.arange(len(values)), powers

    def finish(self, axes: Axes, title: str, needed: int | None) -> None:
        axes.set_title(title)
        if not axes.lines:
            return blank(axes, "no finite gradient to follow")
        low, high = self.limits
        axes.set(xlabel="lag (steps)", ylabel="gradient, relative to lag 0")
        axes.set_yticks(self.ticks + [low] * (self.zero is not None))
        axes.yaxis.set_major_formatter(FuncFormatter(self._label))
        axes.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
        axes.locator_params("x", integer=True, nbins=5, min_n_ticks=1)
        if needed and needed < self.lags:
            rule(axes, needed, "", vertical=True)
            axes.set_xlabel(f"lag (dashed: the {needed} needed)")
        return None

    def _label(self, exponent: float, _: int) -> str:
        return "0" if exponent == self.zero else power(10.0 ** max(exponent, -307))
