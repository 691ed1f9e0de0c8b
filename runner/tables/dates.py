"""Recognises dates and times of day, and works out the strptime format of each.

The patterns match shapes (see shapes.py), in which every digit is 0.
"""

import re

from runner.tables.shapes import normalised, shape

DAY = 86_400_000_000  # microseconds

_MONTHS = "january february march april may june july august september october november december"
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.split())
_FIELD = rf"0{{4}}|0{{1,2}}|{_MONTH}"
_CLOCK = r"0{1,2}(?:(?::00){1,2}(?:[.,]0+)?|(?:\.00){2}|(?= ?[ap]m))(?: ?[ap]m)?"
ZONE = r" ?(?:z|(?:utc|gmt)?[-+]00(?::?00)?|utc|gmt)"
DIGITS_ONLY = re.compile("(?:00){3,7}")
DATE_AND_TIME = re.compile(
    r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<date>(?:{_FIELD})(?:(?:st|nd|rd|th?)?(?:[-/.,] ?| |[年月년월] ?)(?:{_FIELD})){{1,2}}?"
    rf"(?:st|nd|rd|th|[日月일월.])?|{DIGITS_ONLY.pattern}|"
    r"0{4}[- ]?[qw]0{1,2}|q0[- /]?0{4})"
    rf"(?:(?P<between>t|,? )(?P<clock>{_CLOCK}|0{{1,2}}(?:\.00)?|0{{6}})(?P<zone>{ZONE})?)?",
    re.I,
)


def is_date(cell: str) -> bool:
    """Whether a cell is clearly a date, and not a number such as 20240131 that could be one."""
    text = shape(normalised(cell))
    found = DATE_AND_TIME.fullmatch(text)
    return bool(found) and not re.fullmatch(r"0+([.,] ?0+)?\.?|0{1,2}[-/ ]0{1,2}", text)


def is_clock(cell: str) -> bool:
    """Whether a cell is a time of day."""
    return bool(re.fullmatch(f"{_CLOCK}({ZONE})?", shape(cell), re.I))


def strptime_format(cell_shape: str, order: str) -> str | None:
    """The format of a shape, without its time zone; None if it is no date.

    `order`, such as "dmy", decides the fields that the shape leaves open: 00/00/0000 is %d/%m/%Y.
    """
    found = DATE_AND_TIME.fullmatch(cell_shape)
    date = found and _date_format(found["date"], order)
    if not found or not date:
        return None
    weekday = re.sub(r"\w+", lambda day: "%A" if day[0][3:] else "%a", found["weekday"] or "")
    clock = found["clock"] or ""
    codes = iter(["%I" if clock.lower().endswith("m") else "%H", "%M", "%S", "%n"])
    clock = "%H%M%S" if clock == "0" * 6 else re.sub("0+", lambda _: next(codes), clock)
    return weekday + date + (found["between"] or "") + re.sub("(?i)(?<!%)[ap]m", "%p", clock)


def _date_format(text: str, order: str) -> str | None:
    """Four digits are a year and a word is a month. The other fields follow `order`."""
    if DIGITS_ONLY.fullmatch(text):
        return "%Y%m%d%H%M%S"[: len(text) - 2]
    fields = re.findall(_FIELD, text, re.I)
    if "w" in text.lower():
        return re.sub("0+", "%V", text.replace("0000", "%G"))
    known = ["y" if each == "0000" else "m" if each.isalpha() else "" for each in fields]
    wanted = "ymd" if known[0] == "y" else order
    free = [each for each in wanted if each not in known and (each != "d" or len(fields) == 3)]
    if len(free) != known.count(""):
        return None
    codes = []
    for field, meaning in zip(fields, known, strict=True):
        named = "%b" if len(field) == 3 else "%B"
        codes.append({"y": "%Y", "m": named}[meaning] if meaning else f"%{free.pop(0)}")
    return re.sub(_FIELD, lambda _: codes.pop(0), text, flags=re.I)
