"""How dates and times of day are written: the strptime format of each shape of cell."""

import re

from runner.data.shapes import plain, shape

DAY = 86_400_000_000  # microseconds

_MONTHS = "january february march april may june july august september october november december"
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.split())
_FIELD = rf"0{{4}}|0{{1,2}}|{_MONTH}"
_CLOCK = r"0{1,2}(?:(?::00){1,2}(?:[.,]0+)?|(?:\.00){2}|(?= ?[ap]m))(?: ?[ap]m)?"
ZONE = r" ?(?:z|(?:utc|gmt)?[-+]00(?::?00)?|utc|gmt)"
COMPACT = re.compile("(?:00){3,7}")
MOMENT = re.compile(
    r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<date>(?:{_FIELD})(?:(?:st|nd|rd|th?)?(?:[-/.,] ?| |[年月년월] ?)(?:{_FIELD})){{1,2}}?"
    rf"(?:st|nd|rd|th|[日月일월.])?|{COMPACT.pattern}|"
    r"0{4}[- ]?[qw]0{1,2}|q0[- /]?0{4})"
    rf"(?:(?P<between>t|,? )(?P<clock>{_CLOCK}|0{{1,2}}(?:\.00)?|0{{6}})(?P<zone>{ZONE})?)?",
    re.I,
)


def is_date(cell: str) -> bool:
    """Whether a cell is a date on its face, and not just a number that could be one."""
    text = shape(plain(cell))
    found = MOMENT.fullmatch(text)
    return bool(found) and not re.fullmatch(r"0+([.,] ?0+)?\.?|0{1,2}[-/ ]0{1,2}", text)


def is_clock(cell: str) -> bool:
    return bool(re.fullmatch(f"{_CLOCK}({ZONE})?", shape(cell), re.I))


def pattern(cell_shape: str, order: str) -> str | None:
    """The strptime format of a shape, less its time zone. `order` settles what the shape leaves."""
    if not (found := MOMENT.fullmatch(cell_shape)) or not (date := _date(found["date"], order)):
        return None
    weekday = re.sub(r"\w+", lambda day: "%A" if day[0][3:] else "%a", found["weekday"] or "")
    clock = found["clock"] or ""
    codes = iter(["%I" if clock.lower().endswith("m") else "%H", "%M", "%S", "%n"])
    clock = "%H%M%S" if clock == "0" * 6 else re.sub("0+", lambda _: next(codes), clock)
    return weekday + date + (found["between"] or "") + re.sub("(?i)(?<!%)[ap]m", "%p", clock)


def _date(text: str, order: str) -> str | None:
    if COMPACT.fullmatch(text):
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
