"""The ways of writing a time, as patterns whose groups are named after its parts.

A strftime pattern becomes one too, because the strptime of Python and that of polars disagree on years, fractions,
zones and absent days. These patterns keep to the syntax that both share, so a cell reads alike in either.
"""

import re

from app.errors import InvalidOption, quote
from app.tables.cells import SPACE
from app.tables.dates import MONTH_OF_NAME

# The groups that hold a word, and the number for which each word stands.
WORDS = {"month_name": MONTH_OF_NAME, "half_day": {"am": 0, "pm": 12}, "zone_sign": {"+": 1, "-": -1}}


def _digits(part: str, count: str) -> str:
    return f"(?P<{part}>[0-9]{{{count}}})"


def _whole_cell(pattern: str) -> str:
    return f"(?i)^{SPACE}{pattern}{SPACE}$"


_YEAR, _MONTH, _DAY = _digits("year", "4"), _digits("month", "1,2"), _digits("day", "1,2")
_RECENT_YEAR = "(?P<year>(?:19|20)[0-9]{2})"  # Where any four digits would let an amount or an id pass for a date.
_MONTH_NAME = f"(?P<month_name>{'|'.join(MONTH_OF_NAME)})"
_HALF_DAY = "(?P<half_day>[ap]m)"
_FRACTION = "(?P<fraction>[0-9]+)"
_ZONE = f"(?:z|utc|gmt|(?P<zone_sign>[-+]){_digits('zone_hour', '2')}(?::?{_digits('zone_minute', '2')})?)"
_SECONDS = f"{_digits('second', '2')}(?:[.,]{_FRACTION})?"
_CLOCK = f"{_digits('hour', '1,2')}(?::{_digits('minute', '2')}(?::{_SECONDS})?)?"
_TIME = f"(?:(?:t|[ ,:]+){_CLOCK}(?: ?{_HALF_DAY})?(?: ?{_ZONE})?)?"
_BASIC_TIME = f"(?:t{_digits('hour', '2')}(?:{_digits('minute', '2')}(?:{_SECONDS})?)?{_ZONE}?)?"
_GAP = r"(?:\.? de |[-/., _]{0,2})"
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_ORDINAL_DAY = f"{_DAY}(?:st|nd|rd|th)?"

ISO_DAY = _whole_cell(f"{_YEAR}-{_digits('month', '2')}-{_digits('day', '2')}{_TIME}")  # As typed dates are given too.
ISO_8601 = (
    ISO_DAY,
    _whole_cell(f"{_RECENT_YEAR}{_digits('month', '2')}{_digits('day', '2')}{_BASIC_TIME}"),  # 20180331T1200Z
    _whole_cell(f"{_RECENT_YEAR}(?:-{_digits('month', '2')})?"),  # 2018-03, 2018
    _whole_cell(f"{_YEAR}-?w{_digits('week', '2')}(?:-?(?P<weekday>[1-7]){_TIME})?"),  # 2018-W13-6
    _whole_cell(f"{_YEAR}-{_digits('day_of_year', '3')}{_TIME}"),  # 2018-090
)
UNAMBIGUOUS = ISO_8601 + tuple(
    _whole_cell(pattern)
    for pattern in (
        f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_TIME}",  # 2018/3/31
        f"{_MONTH_NAME}{_GAP}{_RECENT_YEAR}",  # Mar-2018
        f"{_WEEKDAY}{_ORDINAL_DAY}{_GAP}{_MONTH_NAME}{_GAP}{_YEAR}{_TIME}",  # 31-Mar-2018, 31MAR2018:12:00:00
        f"{_WEEKDAY}{_MONTH_NAME}{_GAP}{_ORDINAL_DAY}[-/., _]{{1,2}}{_YEAR}{_TIME}",  # March 31, 2018
        f"{_RECENT_YEAR}{_GAP}{_MONTH_NAME}(?:{_GAP}{_DAY}{_TIME})?",  # 2018-Mar, 2018-Mar-31
        f"{_RECENT_YEAR}(?:[-/_]|[- ]?m){_MONTH}",  # 2018/3, 2018m3. Not 2018.1, which may have been 2018.10.
        f"{_MONTH}[-/.]{_RECENT_YEAR}",  # 03/2018
        f"{_RECENT_YEAR}{_GAP}q(?P<quarter>[1-4])",  # 2018Q1
        f"q(?P<quarter>[1-4]){_GAP}{_RECENT_YEAR}",  # Q1 2018
        f"{_YEAR}年{_MONTH}月(?:{_DAY}日{_TIME})?",
    )
)
DAY_AND_MONTH_IN_DOUBT = f"^{SPACE}[0-9]{{1,2}}[-/.] ?[0-9]{{1,2}}[-/.] ?[0-9]{{2}}"

# For each strftime directive that is a number: the part, and its digits.
_NUMBERS = {
    "Y": ("year", 4),
    "y": ("short_year", 2),
    "m": ("month", 2),
    "d": ("day", 2),
    "e": ("day", 2),
    "j": ("day_of_year", 3),
    "H": ("hour", 2),
    "I": ("hour", 2),
    "M": ("minute", 2),
    "S": ("second", 2),
}
_OTHERS = {
    **dict.fromkeys("bBh", _MONTH_NAME),
    **dict.fromkeys("aA", "[a-zà-ÿ]+"),
    **dict.fromkeys("zZ", _ZONE),
    "p": _HALF_DAY,
    "f": _FRACTION,
    "s": r"(?P<epoch>-?[0-9]{1,11}(?:\.[0-9]+)?)",
    "%": "%",
}
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y"}
_TOKEN = re.compile(r"%[-#:]?.?|\s+|.", re.DOTALL)  # The flags of %-d, %#d and %:z matter only in writing.


def _translated(time_format: str) -> str:
    tokens = [part for token in _TOKEN.findall(time_format) for part in _TOKEN.findall(_SHORTHANDS.get(token, token))]
    pieces, follows_number = [], False
    for token in tokens:
        directive = token[1:].lstrip("-#:") if token.startswith("%") else None
        if directive is None:
            pieces.append(f"[ \t\u00a0\u202f]{SPACE}" if token.isspace() else re.escape(token))
        elif directive in _NUMBERS:
            part, width = _NUMBERS[directive]
            # A leading zero may be left out, except where only its width tells a number from the one before it.
            pieces.append(_digits(part, str(width) if follows_number or directive in "Yy" else f"1,{width}"))
        elif directive in _OTHERS:
            pieces.append(_OTHERS[directive])
        else:
            known = " ".join([*(f"%{letter}" for letter in [*_NUMBERS, *_OTHERS]), *_SHORTHANDS])
            raise InvalidOption(f"`time_format` cannot use {quote(token)}. It takes {known}.")
        follows_number = directive in _NUMBERS
    return "".join(pieces)


def pattern_of(time_format: str) -> str:
    """The pattern of the cells that a strftime format describes. It must give each a single moment."""
    pattern = _whole_cell(_translated(time_format.strip()))
    names = re.findall(r"\(\?P<(\w+)>", pattern)
    parts = [{"short_year": "year", "month_name": "month"}.get(name, name) for name in names]
    has = set(parts)
    if len(has) < len(parts) or ("day_of_year" in has and "month" in has) or ("epoch" in has and len(has) > 1):
        raise InvalidOption("`time_format` gives a part of the time twice. %m is the month, and %M the minute.")
    if not has & {"year", "epoch"}:
        raise InvalidOption("`time_format` is a strftime pattern with a year in it, such as %d/%m/%Y.")
    if "day" in has and "month" not in has:
        raise InvalidOption("`time_format` has a day but no month. %m is the month, and %M the minute.")
    if "minute" in has and "hour" not in has:
        raise InvalidOption("`time_format` has a minute but no hour. %m is the month, and %M the minute.")
    if re.search("%[-#]?I", time_format) and "half_day" not in has:
        raise InvalidOption("`time_format` has %I, which needs %p to tell morning from afternoon. Or use %H.")
    return pattern
