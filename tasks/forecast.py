"""Forecasting: the next values of a column, from its past and that of other columns.

    series  112 118 132 129 | 121 135
    target  .   .   .   -8    +6

A network reads a window of rows and gives each of the next values as a change from the last one, so
a trend never takes it out of the range that it knows, and an output of 0 is the baseline: repeat
the last value. The first 70% of the values train, the next 15% validate and the last 15% test.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field

from runner import (
    Array,
    Batch,
    InputError,
    Outlook,
    Predict,
    Reading,
    RealData,
    Reals,
    Series,
    Split,
    Table,
    read_table,
)

Item = TypeVar("Item")
FEWEST_ROWS = 30
MOST_WINDOWS = 20_000  # in validation and in test
CLIP = 10.0  # on inputs, in their usual sizes, so that one wild value does not swamp a window


@dataclass(frozen=True)
class Windows:
    """Cuts windows from a series on request. A window's origin is the last row that it shows."""

    values: Array
    """(rows, columns), the target first; NaN where there is no value."""
    filled: Array
    """The same, with each gap holding the value before it."""
    length: int
    ahead: int
    season: int
    mean: Array
    spread: Array
    change: Array
    """Each column's typical change from row to row. All three come from the training rows."""

    def due(self, origins: Array) -> Array:
        """The rows to predict, (ahead, origins)."""
        return origins + np.arange(1, self.ahead + 1)[:, None]

    def season_before(self, rows: Array, origins: Array) -> Array:
        """How far back the same point of the season was last seen from `origins`."""
        seasons = np.ceil((rows - origins) / self.season).astype(int)
        return np.asarray(np.maximum(seasons, 1) * self.season)

    def batch(self, origins: Array) -> Batch:
        """The window, then a blank step for each row ahead but the first."""
        rows = origins + np.arange(1 - self.length, self.ahead)[:, None]
        shown, target = rows <= origins, self.filled[:, 0]
        seen = np.minimum(rows, origins)
        now = self.filled[seen]
        steps = (now - self.filled[np.maximum(seen - 1, 0)]) / self.change
        levels = (now - self.mean) / self.spread
        levels[..., 0] = (now[..., 0] - target[origins]) / self.spread[0]
        back = self.season_before(rows + 1, origins)  # the change that was due here a season ago
        seasonal = target[np.maximum(rows + 1 - back, 0)] - target[np.maximum(seen - back, 0)]
        unknown = np.isnan(self.values[seen]) | ~shown[..., None]
        parts = [steps * shown[..., None], levels, unknown, seasonal[..., None] / self.change[0]]
        inputs = np.nan_to_num(np.concatenate(parts, -1)).clip(-CLIP, CLIP).astype(np.float32)

        answers = self.values[np.minimum(rows + 1, len(target) - 1), 0]
        scored = (rows >= origins) & (rows + 1 < len(target)) & ~np.isnan(answers)
        targets = np.where(scored, (answers - target[origins]) / self.change[0], 0)
        return Batch(inputs, targets[..., None].astype(np.float32), scored)

    def batches(self, origins: Array) -> Iterator[Batch]:
        size = min(512, 1 + 100_000 // (self.length + self.ahead))
        return (self.batch(origins[at : at + size]) for at in range(0, len(origins), size))

    def predicted(self, predict: Predict, origins: Array) -> Array:
        """The network's forecasts in the column's own units, (ahead, origins)."""
        changes = [predict(batch)[self.length - 1 :, :, 0] for batch in self.batches(origins)]
        return np.asarray(self.filled[origins, 0] + np.concatenate(changes, 1) * self.change[0])

    def error(self, origins: Array, sources: Array) -> float:
        """The MSE of giving, for each row due, the value at its row of `sources`."""
        guesses = self.filled[np.maximum(sources, 0), 0]
        return float(np.nanmean((self.values[self.due(origins), 0] - guesses) ** 2))


class Forecast(RealData):
    """The next values of a column of a CSV file, or of a made-up monthly series.

    Args:
        file: A table with one row for each time, as a spreadsheet saves it.
        column: The column to forecast, by name or place; needed where there are several.
        inputs: Other columns whose past the network also reads, as in (wind,rain).
        horizon: How many rows ahead to predict; all of them are scored.
        window: How many rows the network reads; 32 by default, or fewer for a short series.
        season: Rows per cycle; by default, the calendar's cycle that fits the training rows best.
        time: The column of dates, where there are several.
        dates: The order of day, month and year; excel for serial numbers; ignore for file order.
        repeats: How to merge rows of the same date.
        missing: What marks a missing value, such as -200.
        real: Values that look like such a marker and are not.
        unreadable: Whether a cell that is no number stops the run or counts as missing.
        decimal: The decimal mark, where the numbers leave it open.
        separator: What separates the columns.
        encoding: For a file that is not in UTF-8, UTF-16 or Windows-1252.
    """

    def __init__(
        self,
        file: Path | None = None,
        column: str | int | None = None,
        inputs: str | int | tuple[str | int, ...] = (),
        horizon: Annotated[int, Field(ge=1, le=1000)] = 1,
        window: Annotated[int, Field(ge=1, le=2000)] | None = None,
        season: Annotated[int, Field(ge=2)] | None = None,
        time: str | int | None = None,
        dates: Literal["dmy", "mdy", "ymd", "excel", "ignore"] | None = None,
        repeats: Literal["first", "last", "mean", "sum"] | None = None,
        missing: float | str | tuple[float | str, ...] = (),
        real: float | tuple[float, ...] = (),
        unreadable: Literal["refuse", "missing"] = "refuse",
        decimal: Literal["point", "comma"] | None = None,
        separator: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = None,
        encoding: str | None = None,
    ) -> None:
        how = Reading(
            None if time is None else str(time),
            dates,
            repeats,
            several(missing),
            several(real),
            unreadable,
            decimal,
            separator,
            encoding,
        )
        if file is None and (column is not None or inputs != () or how != Reading()):
            raise InputError("forecast was told how to read a file, but not which: add file=.")
        others = [str(name) for name in several(inputs)]
        name = None if column is None else str(column)
        self.table = table = read_table(file, name, others, how) if file else made_up()
        source = f"{table.names[0]!r} in {file.name}" if file else "The made-up series"

        known = np.flatnonzero(~np.isnan(table.values[:, 0]))
        if len(known) < FEWEST_ROWS:
            raise InputError(f"{source} has {len(known)} values; forecasting needs {FEWEST_ROWS}.")
        first, self.last = int(known[0]), int(known[-1])
        validation, test = (int(known[len(known) * share // 100]) for share in (70, 85))
        self.test_start = test
        length = window or min(32, max((validation - first) // 4, 1))
        self.origins = {
            "train": answerable(known, first + length, validation, horizon),
            "validation": thinned(answerable(known, validation, test, horizon), MOST_WINDOWS),
            "test": thinned(answerable(known, test, len(table.values), horizon), MOST_WINDOWS),
        }
        for split, origins in self.origins.items():
            if not len(origins):
                raise InputError(
                    f"{source} has too few values in its {split} rows for window={length} and "
                    f"horizon={horizon}. Lower them."
                )

        filled = pd.DataFrame(table.values).ffill().to_numpy()
        train = pd.DataFrame(table.values[:validation])
        sizes = train.std(ddof=0), (train.ffill().diff().where(train.notna()) ** 2).mean() ** 0.5
        for title, size in zip(table.names, sizes[1], strict=True):
            if not size > 0:
                raise InputError(f"{title!r} never changes in the training rows, the first 70%.")
        if season and season > validation - first:
            raise InputError(f"season={season} is longer than the {validation} training rows.")
        season = season or best_season(filled[first:validation, 0], table.timeline.seasons)
        statistics = [each.to_numpy() for each in (train.mean(), *sizes)]
        self.windows = Windows(table.values, filled, length, horizon, season, *statistics)

        self.inputs, self.outputs = Reals(3 * len(table.names) + 1), Reals(1, table.names[:1])
        self.horizon, self.scale = length + horizon - 1, float(self.windows.change[0])
        tested = self.origins["test"]
        due = self.windows.due(tested)
        self.baseline = self.windows.error(tested, tested)
        seasonal = self.windows.error(tested, due - self.windows.season_before(due, tested))
        self.references = {f"the {season}-row seasonal naive": seasonal}
        [start] = table.timeline.written(table.timeline.times[[test]])
        self.notes = [
            f"{table.note}; tested on the {np.sum(known >= test):,} values from {start}, where the "
            "baseline repeats the last value"
        ]

    def sample(self, rng: np.random.Generator, size: int) -> Batch:
        return self.windows.batch(rng.choice(self.origins["train"], size))

    def examples(self, split: Split, most: int | None) -> Iterator[Batch]:
        return self.windows.batches(thinned(self.origins[split], most))

    def outlook(self, predict: Predict, rows: int | None) -> Outlook:
        """Forecast the next `rows`. Beyond the horizon, the network reads its own predictions."""
        table, windows, end = self.table, self.windows, self.last + 1
        rows = rows or windows.ahead
        if rows > windows.ahead and len(table.names) > 1:
            raise InputError(
                f"The network reads {table.names[1]!r}, whose future is unknown, so it can see "
                f"only {windows.ahead} ahead. Train it with horizon={rows}."
            )
        room = np.zeros((rows + windows.ahead, len(table.names)))
        values, filled = (np.vstack([part[:end], room]) for part in (table.values, windows.filled))
        rolling = replace(windows, values=values, filled=filled)
        for row in range(end, end + rows, windows.ahead):
            ahead = rolling.predicted(predict, np.array([row - 1]))
            values[row : row + len(ahead)] = filled[row : row + len(ahead)] = ahead
        times, future = table.timeline.times, table.timeline.after(self.last, rows)
        every = np.arange(self.test_start - 1, self.last)
        tested = np.union1d(thinned(every, MOST_WINDOWS), every[-500:])  # the last rows, unthinned
        return Outlook(
            table.time_name,
            table.names[0],
            history=Series(times[:end], table.values[:end, 0]),
            tested=Series(times[tested + 1], windows.predicted(predict, tested)[0]),
            future=Series(future, values[end : end + rows, 0]),
            labels=table.timeline.written(future),
        )


def several(given: Item | tuple[Item, ...]) -> tuple[Item, ...]:
    return given if isinstance(given, tuple) else (given,)


def answerable(known: Array, start: int, stop: int, ahead: int) -> Array:
    """The origins whose rows ahead all lie from `start` to before `stop`, one of them `known`."""
    origins = np.arange(start - 1, stop - ahead)
    return origins[known.searchsorted(origins + ahead, "right") > known.searchsorted(origins + 1)]


def thinned(origins: Array, most: int | None) -> Array:
    """At most `most` of the origins, evenly spaced."""
    if most is None or len(origins) <= most:
        return origins
    return origins.take(np.linspace(0, len(origins) - 1, most).round().astype(int))


def best_season(series: Array, calendar: list[int]) -> int:
    """The cycle after which the series' steps repeat best: the calendar's, or else any."""
    steps = np.diff(series[-20_000:])
    cycles = [cycle for cycle in calendar if 2 * cycle <= len(steps)]
    cycles = cycles or list(range(2, min(len(steps) // 3, 400))) or [2]
    return max(cycles, key=lambda cycle: float(steps[cycle:] @ steps[:-cycle]))


def made_up(months: int = 900) -> Table:
    """A trend, a yearly cycle, and noise that lingers."""
    rng, month = np.random.default_rng(0), np.arange(months)
    cycle = 12 * np.sin(2 * np.pi * month / 12) + 5 * np.cos(4 * np.pi * month / 12)
    noise = np.convolve(rng.normal(0, 3, months), 0.7 ** np.arange(40))[:months]
    times = np.datetime64("1950-01") + month.astype("timedelta64[M]")
    values = (100 + 0.2 * month + cycle + noise)[:, None]
    return Table.over(times.astype("datetime64[us]"), values, "month", ["sales"], "made-up series")
