"""A study's figure. A line is the median of the seeds, and a band their range."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import FillBetweenPolyCollection
from matplotlib.ticker import PercentFormatter

from runner.contracts.task import Array
from runner.plugins.faults import unknown
from runner.records import TaskFacts
from runner.report import style
from runner.report.charts import marks
from runner.report.style import Chart, Look
from runner.report.summary import grouped, has_score
from runner.studies.definition import Panel, Study
from runner.studies.measures import Entry, Measure, Results, Run

Points: TypeAlias = tuple[Sequence[float] | Array, Sequence[float] | Array]
MOST_POINTS = 150


@dataclass(frozen=True)
class Series:
    """A line for each run. `y` is None for the task's main metric."""

    x: str
    y: str | None
    read: Callable[[Run], Points]
    title: str = ""
    log_x: bool = False


def _counted(values: Array, first: int = 1) -> Points:
    """Values against their index, averaged in bins where there are many."""
    size = max(1, len(values) // MOST_POINTS)
    bins = values[: len(values) // size * size].reshape(-1, size)
    return first + size * np.arange(1, len(bins) + 1) - 1, bins.mean(1)


def _by_length(run: Run) -> Points:
    by_length = run.outcome.accuracy_by_length
    return list(by_length), list(by_length.values())


_LAG, _FLOW = "lag (steps)", "gradient, relative to lag 0"
SERIES: Mapping[str, Series] = {
    "losses": Series("updates", "training loss", lambda run: _counted(run.curves.losses)),
    "epoch_loss": Series("epochs", "training loss", lambda run: _counted(run.by_epoch())),
    "epoch_perplexity": Series(
        "epochs", "training perplexity", lambda run: _counted(np.exp(run.by_epoch()))
    ),
    "grad_norms": Series(
        "updates", "gradient norm", lambda run: marks.binned(run.curves.grad_norms), log_x=True
    ),
    "validation": Series(
        "updates", None, lambda run: (run.curves.validation_steps, run.curves.validation_scores)
    ),
    "validation_losses": Series(
        "updates",
        "validation loss",
        lambda run: (run.curves.validation_steps, run.curves.validation_losses),
    ),
    "flow": Series(_LAG, _FLOW, lambda run: _counted(run.flow(0), 0), ", before training"),
    "trained_flow": Series(_LAG, _FLOW, lambda run: _counted(run.flow(-1), 0), ", after training"),
    "lengths": Series("length", "test accuracy", _by_length),
}
ACROSS_TASKS = ("levels", "tasks")
KINDS = (*SERIES, *ACROSS_TASKS, "rates", "seeds")


@style.styled
def draw(study: Study, results: Results) -> Chart:
    for kind in {panel.draw for panel in study.panels} - set(KINDS):
        raise unknown("There is no kind of panel", kind, KINDS)
    looks = style.looks(row for entries in results.values() for row in entries)
    plots = [
        (panel, {task: results[task] for task in tasks})
        for panel in study.panels
        for wanted in [panel.tasks or tuple(results)]
        for tasks in ([wanted] if panel.draw in ACROSS_TASKS else [[task] for task in wanted])
    ]
    tall = any(panel.draw == "tasks" for panel in study.panels)
    size = (style.WIDTH, 1.2 + 0.42 * len(results) if tall else 4.0)
    chart, all_axes = style.panels(study.question, len(plots), size=size)
    for axes, (panel, shown) in zip(all_axes, plots, strict=True):
        _Plot(axes, study, panel, shown, looks).draw()
    if len(looks) > 1 and any(panel.draw != "seeds" for panel in study.panels):
        style.legend(chart, looks)
    return chart


@dataclass(frozen=True)
class _Plot:
    axes: Axes
    study: Study
    panel: Panel
    results: Results
    looks: Mapping[str, Look]

    @property
    def entries(self) -> Mapping[str, Entry]:
        """Those of the first task, which most plots have alone."""
        return next(iter(self.results.values()))

    @property
    def facts(self) -> TaskFacts:
        return next(iter(self.entries.values())).pair.facts

    @property
    def measure(self) -> Measure:
        return next(iter(self.entries.values())).measure(self.study.measures[0])

    def draw(self) -> None:
        kind = self.panel.draw
        if kind not in ACROSS_TASKS:
            title = next(iter(self.results)) + (SERIES[kind].title if kind in SERIES else "")
            self.axes.set_title(title, pad=14)  # room for the names of vertical rules
        if kind in SERIES:
            self.series(SERIES[kind])
        else:
            getattr(self, kind)()

    def series(self, series: Series) -> None:
        for row, entry in self.entries.items():
            self._line(row, [series.read(run) for run in entry.runs], hold=series.y is None)
        if series.log_x:
            style.logarithmic(self.axes, "x")
        self.axes.set_xlabel(series.x)
        self._scale("y", series.y or f"validation {self.facts.metric}")

    def levels(self) -> None:
        """The measure against the tasks' difficulty."""
        levels = [next(iter(rows.values())).pair.facts.level or 0 for rows in self.results.values()]
        for row in self.entries:
            values = [rows[row].values(self.study.measures[0]) for rows in self.results.values()]
            self._line(row, [(levels, seed) for seed in zip(*values, strict=False)])
        self.axes.set(xlabel=self.facts.difficulty, xticks=levels)
        self._scale("y", self.measure.label)

    def rates(self) -> None:
        """The validation loss against the learning rate."""
        for row, entry in self.entries.items():
            seeds = grouped(filter(has_score, entry.pair.trials), lambda run: run.seed).values()
            lines = [
                ([run.lr for run in runs], [run.outcome.validation.loss or np.inf for run in runs])
                for runs in seeds
            ]
            self._line(row, lines)
        self.axes.set_xlabel("learning rate")
        style.logarithmic(self.axes, "x")
        self._scale("y", "validation loss")

    def seeds(self) -> None:
        """A dot for each seed of each row."""
        for place, (row, entry) in enumerate(self.entries.items()):
            self._dots(row, entry, place)
        self._name_places(list(self.entries))
        self._scale("x", self.measure.label)

    def tasks(self) -> None:
        """A dot for each seed, task by task, beside the baseline and the published value."""
        for place, (task, entries) in enumerate(self.results.items()):
            offsets = np.linspace(-0.5, 0.5, len(entries) + 2)[1:-1]
            for offset, (row, entry) in zip(offsets, entries.items(), strict=True):
                self._dots(row, entry, place + offset)
                if published := self.study.published.get(task, {}).get(row):
                    self.axes.plot(published, place + offset, "|", color=style.INK, markersize=9)
            self.axes.barh(place, entry.pair.facts.baseline, 0.85, color=style.FAINT, zorder=0)
        self._name_places(list(self.results))
        self.axes.set_title("Grey bar: the baseline. Black tick: the paper's best seed.")
        self._scale("x", self.measure.label)

    def _dots(self, row: str, entry: Entry, place: float) -> None:
        values = entry.values(self.study.measures[0])
        spread = 0 if self.panel.draw == "tasks" else 0.07
        places = place + spread * (np.arange(len(values)) - (len(values) - 1) / 2)
        self.axes.plot(values, places, alpha=0.75, **self.looks[row].points)

    def _name_places(self, names: Sequence[str]) -> None:
        self.axes.set_yticks(range(len(names)), names)
        self.axes.set_ylim(len(names) - 0.5, -0.5)
        self.axes.grid(False, axis="y")

    def _line(self, row: str, seeds: Sequence[Points], *, hold: bool = False) -> None:
        """A run that stopped before the others drops out or, with `hold`, keeps its last value."""
        seeds = [(x, y) for x, y in seeds if len(x)]
        if not seeds:
            return
        x = np.asarray(max((x for x, _ in seeds), key=lambda x: x[-1]))
        ys = np.array([np.interp(x, *seed, right=None if hold else np.nan) for seed in seeds])
        known = ~np.isnan(ys).all(0)
        if not known.any():
            return
        x, ys = x[known], ys[:, known]
        low, middle, high = np.nanmin(ys, 0), np.nanmedian(ys, 0), np.nanmax(ys, 0)
        look = self.looks[row]
        band = FillBetweenPolyCollection("x", x, low, high, color=look.colour, alpha=0.13, lw=0)
        self.axes.add_collection(band, autolim=False)  # one wild seed must not flatten the rest
        marks.series(self.axes, x, middle, look, markers=5)

    def _scale(self, which: str, label: str) -> None:
        """Label the axis of values, and draw what they stand beside."""
        axes, facts, vertical = self.axes, self.facts, which == "x"
        rules = dict(self.panel.marks)
        split, _, metric = label.partition(" ")
        # On real data the baseline is the test split's own.
        fits = metric == facts.metric and (split == "test" or facts.threshold is not None)
        if fits and self.panel.draw != "tasks":
            rules["baseline"] = facts.baseline
            if facts.best_loss is not None:
                rules["best"] = facts.best_loss
        for name, value in rules.items():
            style.rule(axes, value, name, vertical=vertical)
        axes.set(**{f"{which}label": label})
        low, high = axes.dataLim.intervalx if vertical else axes.dataLim.intervaly
        if label.endswith("accuracy"):
            axes.set(**{f"{which}lim": (0, 1.04)})
            (axes.xaxis if vertical else axes.yaxis).set_major_formatter(PercentFormatter(1))
        elif 0 < high < np.inf and high > 10 * low >= 0:
            style.logarithmic(axes, "x" if vertical else "y")
