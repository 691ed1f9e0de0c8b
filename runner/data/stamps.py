"""A column of dates, or of counts, to the time of each row."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from runner.contracts.task import Array
from runner.data.dates import COMPACT, DAY, MOMENT, ZONE, is_date, pattern
from runner.data.numbers import Column
from runner.data.shapes import shapes
from runner.data.sheet import Sheet

Dates: TypeAlias = Literal["dmy", "mdy", "ymd", "excel", "ignore"]
IGNORE = "dates=ignore to take the rows in the file's order"


@dataclass(frozen=True)
class Stamps:
    """The cells that say when each row is: `source` is their SQL, and `where` picks the rows."""

    sheet: Sheet
    source: str
    where: str
    rows: Array

    def read(self, dates: Dates | None) -> Array:
        """Each row's datetime64, or its number where time is a plain count."""
        cells = self.sheet.ask(self.source, self.where)
        which, distinct = shapes(cells)
        commonest = distinct[np.bincount(which).argmax()]
        if is_date(commonest) or (COMPACT.fullmatch(commonest) and self._compact(cells)):
            return self._written(cells, which, distinct, dates)
        return self._counted(cells, dates)

    def _compact(self, cells: Array) -> bool:
        """202401, 20240131 and 2024013123, as against a count that has as many digits."""
        # At ten digits, 15 to 18 begin the Unix times of 2017 to 2030.
        century = "19|20" if len(cells[0]) > 8 else "1[5-9]|2[01]"
        ends = (cells[0], cells[len(cells) // 2], cells[-1])
        return all(re.match(rf"({century})\d\d(0[1-9]|1[0-2])", cell) for cell in ends)

    def _written(self, cells: Array, which: Array, forms: list[str], dates: Dates | None) -> Array:
        zones = [len(found["zone"] or "") if (found := MOMENT.fullmatch(f)) else 0 for f in forms]
        source = self.source
        if any(zones):
            source = f"regexp_replace({source}, '(:.*?){ZONE.replace('0', '[0-9]')}$', '\\1', 'i')"
        quarters = bool(re.search("(?i)q0", forms[0]))
        orders = [dates] if dates in ("dmy", "mdy", "ymd") else ["ymd", "mdy", "dmy"]
        patterns = {
            tuple(dict.fromkeys(filter(None, (pattern(each, order) for each in forms)))): order
            for order in orders
        }
        readings = {
            order: self._parse(source, formats, quarters) for formats, order in patterns.items()
        }
        unknown = np.array([not MOMENT.fullmatch(each) for each in forms])[which]
        for times in readings.values():  # strptime would take 202-01-05 for a date
            times[unknown] = np.datetime64("NaT")
        times = self._choose(readings, cells)
        if _lacks_years(forms, times):
            raise self.refuse(0, f"{cells[0]!r} seems to have no year. Write it as in 2024-01-31")
        if any(zones):
            offsets = [cell[len(cell) - zones[i] :] for cell, i in zip(cells, which, strict=True)]
            times = _one_zone(times, offsets)
        return times

    def _parse(self, source: str, formats: tuple[str, ...], quarters: bool) -> Array:
        moment = f"epoch_us(try_strptime({source}, $formats))"
        nothing = np.iinfo(np.int64).min  # NaT
        found = self.sheet.ask(
            f"coalesce({moment}, {nothing})", self.where, formats=list(formats) or ["%Y-%m-%d"]
        )
        times = found.astype(np.int64).view("datetime64[us]")
        if np.isnat(times).any():
            return times
        if quarters:  # read as months 1 to 4
            month = times.astype("datetime64[M]").astype(int) % 12
            return np.where(month < 4, _months_later(times, 2 * month), np.datetime64("NaT", "us"))
        return _with_centuries(times) if any("%y" in each for each in formats) else times

    def _choose(self, readings: dict[str, Array], cells: Array) -> Array:
        """The one order of day, month and year under which every cell is a date."""
        whole = {order: times for order, times in readings.items() if not np.isnat(times).any()}
        if not whole:
            at = int(np.isnat(min(readings.values(), key=lambda t: np.isnat(t).sum())).argmax())
            raise self.refuse(at, f"{cells[at]!r} is not a date like the others. Correct it")
        if len(whole) > 1 and "ymd" in whole and not in_order(whole["ymd"]):
            del whole["ymd"]  # 31/01/12 could be in 2031, but then the rows would jump about
        first, *others = whole.values()
        for other in others:
            if len(differing := np.flatnonzero(other != first)):
                at = differing[0]
                days = [f"dates={o} for {t[at].astype('datetime64[D]')}" for o, t in whole.items()]
                raise self.sheet.refuse(
                    self.rows[at],
                    f"{cells[at]!r} can be read with the day or the month first. "
                    f"Add {' or '.join(reversed(days))}.",
                )
        return np.asarray(first)

    def _counted(self, cells: Array, dates: Dates | None) -> Array:
        column = Column(list(cells))
        counts, _ = column.values(column.evident_decimal() or "point")
        if np.isnan(counts).any():
            at = int(np.isnan(counts).argmax())
            raise self.refuse(at, f"{cells[at]!r} is not a date. Write it as in 2024-01-31")
        if dates == "excel":
            seconds = np.rint(counts * 86_400).astype("timedelta64[s]")
            return np.asarray(np.datetime64("1899-12-30", "us") + seconds)
        for per_second in (1, 10**3, 10**6, 10**9):  # Unix time, from 1973 to 2100
            if counts.min() / per_second > 1e8 and counts.max() / per_second < 4.2e9:
                return np.asarray(np.rint(counts * (1e6 / per_second))).astype("datetime64[us]")
        return counts

    def refuse(self, at: int, cause: str) -> Exception:
        return self.sheet.refuse(self.rows[at], f"{cause}, or add {IGNORE}.")


def in_order(times: Array) -> bool:
    """Oldest first or newest first."""
    return bool((times[1:] >= times[:-1]).all() or (times[1:] <= times[:-1]).all())


def _lacks_years(forms: list[str], times: Array) -> bool:
    """Jan-24 is a month of 2024, but not beside Jan-1, nor where the months then jump about."""
    formats = [pattern(each, "ymd") or "" for each in forms]
    if not all("%y" in each and "%d" not in each for each in formats):
        return False
    return not in_order(times) or any(re.search("(?<![0:])0(?![0:])", each) for each in forms)


def _months_later(times: Array, months: Array) -> Array:
    start = times.astype("datetime64[M]")
    return np.asarray(start + months.astype("timedelta64[M]") + (times - start))


def _with_centuries(times: Array) -> Array:
    """Two-digit years: each is nearest to the row before, and the latest is in 1950 to 2049."""
    read = times.astype("datetime64[Y]").astype(int) + 1970
    years = np.unwrap(read, period=100)
    years -= (years.max() - 1950) // 100 * 100
    return _months_later(times, 12 * (years - read))


def _one_zone(times: Array, zones: list[str]) -> Array:
    """On the clock of the latest row. Daily rows keep their own, across daylight saving."""
    if len(np.unique(times.view(np.int64) % DAY)) == 1:
        return times
    minutes = {}
    for zone in set(zones):
        sign, hours, rest = (re.findall(r"([-+])(\d\d):?(\d*)", zone) or [("+", "0", "")])[0]
        minutes[zone] = int(f"{sign}1") * (int(hours) * 60 + int(rest or 0))
    offsets = np.array([minutes[zone] for zone in zones], "timedelta64[m]")
    return np.asarray(times - offsets + offsets[(times - offsets).argmax()])
