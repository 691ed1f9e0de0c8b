import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner import InputError
from runner.tables.numbers import NumberColumn, likely_marker


def dated(cells, separator=";"):
    rows = [f'2020-01-{day:02}{separator}"{cell}"' for day, cell in enumerate(cells, 1)]
    return [f"date{separator}v", *rows]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "\u202f,", "'."]),
    st.sampled_from(["-{}", "−{}", "({})", "{}-"]),
    st.sampled_from(["{}", "${}", "{} €", "{}%", "{} km/h", "{} °C"]),
)
def test_a_number_survives_any_way_of_writing_it(cents, marks, minus, unit):
    def write(value):
        digits = f"{abs(value) / 100:,.2f}".translate(str.maketrans(",.", marks))
        if minus == "{}-":
            return unit.format(minus.format(digits) if value < 0 else digits)
        return minus.format(unit.format(digits)) if value < 0 else unit.format(digits)

    column = NumberColumn([write(value) for value in cents])
    values, unread = column.values(column.evident_decimal())
    assert values.tolist() == [value / 100 for value in cents]
    assert not len(unread)


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234", "2,5"], ";", [1.234, 2.5]),
        (["1,234", "0,125"], ";", [1.234, 0.125]),
        (["1.234", "1.234.567"], ";", [1234, 1234567]),
        (["987", "1.234", "2.000", "1.100"], ";", [987, 1234, 2000, 1100]),
        (["1,234", "2,345"], ",", [1234, 2345]),
        (["1.234", "2.345"], ",", [1.234, 2.345]),
        (["12,34,567", "1.5E+3", "１２", ".5"], ",", [1234567, 1500, 12, 0.5]),
        (["1", "", "NA", "#DIV/0!", "-", "nan", "2"], ",", [1, *[np.nan] * 5, 2]),
    ],
)
def test_the_column_shows_its_decimal_mark(read, cells, separator, expected):
    np.testing.assert_array_equal(read(dated(cells, separator)).values[:, 0], expected)


def test_another_column_may_show_it(read):
    assert read(["d;a;b", "2020-01-01;1.234;0,5"], "a").values.tolist() == [[1234]]


def test_a_mark_that_nothing_settles_is_asked_for(read):
    lines = dated(["1.234", "2.345"])
    with pytest.raises(InputError, match=r"line 2: '1.234'.*decimal=point.*decimal=comma"):
        read(lines)
    assert read(lines, decimal="comma").values[:, 0].tolist() == [1234, 2345]


@pytest.mark.parametrize("cell", ["?0.2", "5k", "1,5", "<0.1", "inf", "1e999", "1.2.3", "3 4"])
def test_a_cell_unlike_the_others_is_never_guessed(read, cell):
    lines = dated(["1.5", "2.5", cell, "3.5"])
    with pytest.raises(InputError, match=r"line 4: .*unreadable=missing"):
        read(lines)
    values = read(lines, unreadable="missing").values[:, 0]
    np.testing.assert_array_equal(values, [1.5, 2.5, np.nan, 3.5])


def test_a_far_off_frequent_value_is_asked_about(read):
    lines = dated(["1,5", "2", "-200", "3", "-200,0", "4", "5", "6", "-200", "x"])
    with pytest.raises(InputError, match=r"line 4: -200 is in 3 .*missing=-200.*real=-200"):
        read(lines, missing=["x"])
    assert np.isnan(read(lines, missing=[-200.0, "x"]).values).sum() == 4
    assert (read(lines, missing=["x"], real=[-200.0]).values == -200).sum() == 3


def test_markers_are_told_from_ordinary_extremes():
    rng = np.random.default_rng(0)
    wide = rng.uniform(10, 1000, 500).round()
    assert likely_marker(np.append(wide, [-200] * 5)) == -200
    assert likely_marker(np.append(wide, 9999.9)) == 9999.9
    for ordinary in (
        np.append(rng.normal(500, 10, 500), [0] * 80),  # a shop that closes on Sundays
        np.append(wide, 25_000),  # one spike
        rng.normal(5, 4, 500).round(),
        np.minimum(rng.normal(90, 10, 500), 100),
        rng.integers(2, size=500) * 100.0,
    ):
        assert likely_marker(ordinary) is None
