"""A series' next rows, as CSV and as a chart."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from runner.contracts.errors import InputError
from runner.contracts.task import Task
from runner.prediction.protocols import Forecaster, Outlook
from runner.report.export import csv_text
from runner.report.style import COLOURS, MUTED, WIDTH, Chart, panels, styled
from runner.training.evaluation import Predictor
from runner.words import printable

RECENT = 100
"""The rows that the lower panel shows before a short forecast."""


def forecast(task: Task, predictor: Predictor, rows: int | None = None) -> Outlook:
    if not isinstance(task, Forecaster):
        raise InputError(f"{type(task).__name__} cannot forecast: it has no outlook method.")
    outlook = task.outlook(lambda batch: predictor.predict(batch)[0], rows)
    if not np.isfinite(outlook.future.values).all():
        raise InputError("The network's outputs overflow this far ahead. Ask for fewer rows.")
    return outlook


def as_csv(outlook: Outlook) -> str:
    # Four digits of a usual step, however large the level that the steps ride on.
    known = outlook.history.values[~np.isnan(outlook.history.values)]
    step = np.abs(np.diff(known)).sum() / len(known)
    decimals = max(0, 3 - int(np.floor(np.log10(step or 1e-3))))
    values = [f"{value:z.{decimals}f}" for value in outlook.future.values]
    return csv_text([(outlook.time_name, outlook.name), *zip(outlook.labels, values, strict=True)])


@styled
def draw(outlook: Outlook, label: str) -> Chart:
    """The whole series above, and its last rows with the forecast below."""
    name = printable(outlook.name)
    name = name if len(name) <= 80 else f"{name[:79]}…"
    chart, (whole, recent) = panels(f"{name}: forecast by {label}", rows=2, size=(WIDTH, 6.0))
    times, ahead = outlook.history.times, len(outlook.future.times)
    start = times[-min(len(times), max(min(RECENT, len(times) // 3), 2 * ahead))]
    _panel(whole, outlook, times[0], "The whole series")
    _panel(recent, outlook, start, "The last rows")
    recent.set_xlabel(printable(outlook.time_name)[:80])
    chart.legend(*recent.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return chart


def _panel(axes: Axes, outlook: Outlook, start: Any, title: str) -> None:
    history, future = outlook.history, outlook.future
    width = 1.3 if (history.times >= start).sum() < 500 else 0.5
    lines = (history, MUTED, "history"), (outlook.tested, COLOURS[0], "test, one row ahead")
    for series, colour, label in lines:
        shown = series.times >= start
        axes.plot(series.times[shown], series.values[shown], c=colour, lw=width, label=label)
    axes.plot(
        np.append(history.times[-1], future.times),
        np.append(history.values[-1], future.values),
        color=COLOURS[3],
        marker="o" if len(future.times) <= 40 else "",
        markersize=3.5,
        markevery=slice(1, None),
        label="forecast",
    )
    axes.set_title(title)
    if history.times.dtype.kind == "M":
        concise = ConciseDateFormatter(axes.xaxis.get_major_locator())  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(concise)
