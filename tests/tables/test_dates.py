from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from runner import InputError
from runner.tables.timeline import make_timeline


def table(stamps, header="date"):
    return [f"{header};v", *(f"{stamp};{row}" for row, stamp in enumerate(stamps))]


def assert_times(found, expected):
    np.testing.assert_array_equal(found, pd.DatetimeIndex(expected).to_numpy())


@pytest.mark.parametrize(
    ("step", "style"),
    [
        *[("D", s) for s in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y")],
        *[("D", s) for s in ("%A, %B %d, %Y", "%d %b %Y", "%Y年%m月%d日", "%Y;%m;%d")],
        *[("7h", s) for s in ("%Y-%m-%dT%H:%M:%S.%fZ", "%m/%d/%Y %I:%M %p", "%d/%m/%Y;%H.%M.%S")],
        *[("7h", s) for s in ("%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S")],
        *[("MS", s) for s in ("%Y-%m", "%b-%y", "%B %Y", "%m/%Y", "%Y%m", "%Y;%b")],
        ("W-MON", "%G-W%V"),
    ],
)
def test_dates_are_read_as_they_were_written(read, step, style):
    times = pd.date_range("1999-12-13", periods=40, freq=step)
    header = {"%Y;%m;%d": "year;month;day", "%Y;%b": "Year;Month"}.get(style)
    lines = table(times.strftime(style), header or ("date;time" if ";" in style else "date"))
    found = read(lines, separator="semicolon")
    assert_times(found.timeline.times, times)
    assert found.values[:, 0].tolist() == list(range(40))


@pytest.mark.parametrize("style", ["{0}Q{1}", "{0}-Q{1}", "Q{1} {0}", "{0};{1}", "{0};Q{1}"])
def test_quarters(read, style):
    times = pd.date_range("2001-01-01", periods=9, freq="QS")
    stamps = [style.format(time.year, time.quarter) for time in times]
    found = read(table(stamps, "year;quarter" if ";" in style else "date"))
    assert_times(found.timeline.times, times)


@pytest.mark.parametrize("days", [31, 365])
def test_days_without_a_year_are_not_taken_for_years(read, days):
    times = pd.date_range("2023-01-01", periods=days)
    styles = ["{0.day}-{0:%b}", "{0:%b} {0.day}", *["{0:%d-%b}"] * (days > 31)]
    for style in styles:
        lines = table(map(style.format, times))
        with pytest.raises(InputError, match=r"line 2: .* no year.*dates=ignore"):
            read(lines)
        assert read(lines, dates="ignore").values[:, 0].tolist() == list(range(days))


def test_a_time_of_day_beside_daily_dates_is_just_another_column(read):
    days = pd.date_range("2023-01-01", periods=40).delete(5)
    lines = table([f"{day:%F};{7 * day.day % 24:02}:30" for day in days], "date;strongest gust")
    found = read(lines)
    assert "every day; 1 row missing" in found.note
    assert_times(found.timeline.after(39, 1), ["2023-02-10"])


def test_sept_is_september(read):
    assert_times(
        read(table(["31 Aug 2020", "1 Sept 2020"])).timeline.times, ["2020-08-31", "2020-09-01"]
    )


def test_two_digit_years_do_not_fold_a_long_series(read):
    times = pd.date_range("1955-01-13", periods=130, freq="182D")
    assert_times(read(table(times.strftime("%m/%d/%y"))).timeline.times, times)


def test_unix_time_and_serial_numbers(read):
    days = pd.date_range("2020-01-01", periods=5)
    seconds = [1577836800 + 86400 * day for day in range(5)]
    assert_times(read(table(seconds, "timestamp")).timeline.times, days)
    like_a_date = read(table([1601010000, 1601010010], "timestamp")).timeline.times
    assert_times(like_a_date, ["2020-09-25 05:00:00", "2020-09-25 05:00:10"])
    assert_times(read(table([1000 * each for each in seconds], "time")).timeline.times, days)
    with pytest.raises(InputError, match=r"line 2: 43831 .*dates=excel"):
        read(table(range(43831, 43836)))
    assert_times(read(table(range(43831, 43836)), dates="excel").timeline.times, days)


@pytest.mark.parametrize(("step", "period"), [("h", "every hour"), ("D", "every day")])
def test_daylight_saving_makes_no_gap_and_no_repeat(read, step, period):
    times = pd.date_range("2021-10-30", periods=50, freq=step, tz=ZoneInfo("Europe/Berlin"))
    found = read(table(time.isoformat() for time in times))
    assert f"{period}; no gaps" in found.note
    assert found.timeline.times[-1] == times[-1].tz_localize(None)


def test_day_or_month_first_is_never_guessed(read):
    lines = table(f"01/{month:02}/2020" for month in range(1, 13))
    with pytest.raises(InputError, match=r"line 3: '01/02/2020' .*dates=dmy for 2020-02-01"):
        read(lines)
    assert "2020-12-01, monthly" in read(lines, dates="dmy").note
    assert "2020-01-12, every day" in read(lines, dates="mdy").note


@pytest.mark.parametrize("at", [0, 4, 9])
@pytest.mark.parametrize("bad", ["2020-02-30", "2020-01-0", "202-01-05"])
def test_a_bad_date_is_refused_wherever_it_stands(read, bad, at):
    stamps = [f"2020-01-{day}" for day in range(10, 20)]
    stamps[at] = bad
    with pytest.raises(InputError, match=f"line {at + 2}: '{bad}' is not a date"):
        read(table(stamps))


def test_dates_in_another_language_are_not_passed_over(read):
    lines = table([f"{day} janvier 2020" for day in (3, 2, 1)], "Jour")
    with pytest.raises(InputError, match=r"line 2: .*dates=ignore"):
        read(lines)
    assert read(lines, dates="ignore").values[:, 0].tolist() == [0, 1, 2]


def test_repeated_dates_are_merged_only_as_told(read):
    lines = table(["2020-01-01", "2020-01-02", "2020-01-02", "2020-01-03"])
    with pytest.raises(InputError, match=r"line 4: the date repeats .*repeats=mean"):
        read(lines)
    for rule, value in {"first": 1, "last": 2, "mean": 1.5, "sum": 3}.items():
        assert read(lines, repeats=rule).values[:, 0].tolist() == [0, value, 3]


def test_one_of_two_date_columns_must_be_named(read):
    lines = table([f"2020-01-0{day};2021-01-0{9 - day}" for day in (1, 2, 3)], "ordered;due")
    with pytest.raises(InputError, match=r"'ordered', 'due' .*time="):
        read(lines)
    assert read(lines, time="due").values[:, 0].tolist() == [2, 1, 0]


@pytest.mark.parametrize("step", ["15min", "D", "B", "W", "28D", "MS", "ME", "QE", "YS"])
def test_gaps_are_found_and_the_calendar_goes_on(step):
    times = pd.date_range("2019-11-01", periods=45, freq=step).as_unit("us").to_numpy()
    kept = np.delete(np.arange(40), [7, 20, 21])
    timeline, places = make_timeline(times[kept])
    assert places.tolist() == kept.tolist()
    np.testing.assert_array_equal(timeline.times, times[:40])
    np.testing.assert_array_equal(timeline.after(39, 5), times[40:])


def test_uneven_rows_are_taken_in_order_and_said_to_be(read):
    start = datetime(2020, 1, 1)
    found = read(table(start + timedelta(seconds=60 * row + row**2 % 7) for row in range(30)))
    assert len(found.values) == 30
    assert "unevenly spaced" in found.note
