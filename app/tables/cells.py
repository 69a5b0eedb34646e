"""How one cell is read. Every format, and training, scoring and evaluation alike, uses these rules."""

import math
import re
import string
import unicodedata
from enum import Enum


class Odd(Enum):
    """Cells that hold no value of their own."""

    ABSENT = "absent"  # A JSON row lacks the key.
    NESTED = "a list or object"


Cell = str | float | int | bool | Odd | None

EXPONENT_FROM = 1e16  # The size from which Python writes a float with an exponent.
BOOLEANS = {"true": "1", "false": "0"}
SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
SPREADSHEET_ERRORS |= {"#field!", "#blocked!", "#connect!", "#busy!", "#unknown!", "#getting_data", "#error!"}
TRANSLATED_ERRORS = {
    *("#nv", "#wert!", "#zahl!", "#bezug!"),  # German
    *("#valeur!", "#nombre!", "#nom?"),  # French
    *("#n/d", "#¡div/0!", "#¡valor!", "#¡ref!", "#¡num!", "#¿nombre?"),  # Spanish
    *("#valore!", "#rif!", "#nome?", "#valor!", "#núm!"),  # Italian and Portuguese
    *("#n/b", "#deel/0!", "#waarde!", "#verw!", "#getal!", "#naam?"),  # Dutch
}
# Stata's and SAS's codes for the reason that a number is missing.
EXTENDED_MISSING = {f".{letter}" for letter in f"_{string.ascii_lowercase}"}
MISSING_SPELLINGS = frozenset(
    {"na", "n/a", "nan", "null", ".", "?", "\\n", "<na>"} | EXTENDED_MISSING | SPREADSHEET_ERRORS | TRANSLATED_ERRORS
)

# These patterns run in Python's re and in polars, so they keep to the syntax that the two share.
SPACE = "[ \t\r\n\u00a0\u202f\u2009]*"
UNITS = "$€£¥₹%"
_SIGN = "[-+−]?"
_CURRENCY = f"[{UNITS[:-1]}]"


def _number_pattern(mark: str, group: str) -> str:
    thousands = f"[1-9][0-9]{{0,2}}(?:[{group} '’\u00a0\u202f\u2009][0-9]{{3}})+"
    lakhs = f"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}"
    digits = f"(?:(?:[0-9]+|{thousands}|{lakhs})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    unit_after = f"(?:{SPACE}[{UNITS}])?"
    signed = f"(?:{_SIGN}(?:{_CURRENCY}{SPACE})?|{_CURRENCY}{SPACE}{_SIGN}){digits}{unit_after}"
    accounting = f"(?:{_CURRENCY}{SPACE}\\(|\\((?:{_CURRENCY}{SPACE})?){digits}{unit_after}\\)"
    return f"^{SPACE}(?:{signed}|{accounting}|{digits}-){SPACE}$"


# For each decimal mark: what a number looks like, and the replacements that leave a plain one.
NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_SIGN_FIRST = (("[(−]", "-"), ("^([^-]*(?:[eE]-[0-9]+)?)-$", "-${1}"))
TO_PLAIN = {
    ".": (("[^-+0-9eE.(−]", ""), *_SIGN_FIRST),
    ",": (("[^-+0-9eE,(−]", ""), *_SIGN_FIRST, (",", ".")),
}
ACCOUNTING_ZERO = f"^{SPACE}(?:{_CURRENCY}{SPACE}-|-{SPACE}{_CURRENCY}){SPACE}$"
SIMPLE_COMMA = "^-?[0-9]+,[0-9]+$"
CERTAIN_COMMA = "^-?[0-9]+,(?:[0-9]{1,2}|[0-9]{4,})$"
DOT_BEFORE_THREE_DIGITS = r"(?:^|[^0-9.])[1-9][0-9]{0,2}\.[0-9]{3}(?:[^0-9]|$)"
LEADING_ZERO = f"^{SPACE}0[0-9]+(?:\\.[0-9]+)?{SPACE}$"

_WHOLE = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,300})")
_FRACTION = re.compile(
    r"[-+]?(?:0|[1-9][0-9]*)?(?:\.[0-9]+|,(?![0-9]{3}$)[0-9]+)(?:e[-+]?[0-9]+)?|[-+]?[1-9]e[-+][0-9]+"
)


def tidy(text: str) -> str:
    """Text as it is shown: trimmed, with single spaces, in composed form."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\u200b", "").split())


def normalised(text: str) -> str:
    """Text as it is matched."""
    return tidy(unicodedata.normalize("NFKC", text).casefold())


def number_text(value: float) -> str:
    """The shortest spelling of a number, so that 2.0 is `2`."""
    is_whole = isinstance(value, int) or (value.is_integer() and abs(value) < EXPONENT_FROM)
    return str(int(value)) if is_whole else repr(value)


def as_number_key(folded: str) -> str | None:
    """The one spelling of text that is a plain number or a Boolean. Digits with leading zeros are neither."""
    if _WHOLE.fullmatch(folded):
        return str(int(folded))
    if _FRACTION.fullmatch(folded):
        return number_text(float(folded.replace(",", ".")))
    return BOOLEANS.get(folded)


def key(cell: Cell) -> str | None:
    """What a level or an outcome is matched by, or None for a blank: 2, 2.0, "2" and " 2.0" share one key."""
    if isinstance(cell, str):
        folded = normalised(cell)
        return as_number_key(folded) or folded or None
    if cell is None or isinstance(cell, Odd) or (isinstance(cell, float) and math.isnan(cell)):
        return None
    return number_text(cell)


def as_text(cell: Cell) -> str | None:
    """A cell that stays text, as an id does."""
    return cell if isinstance(cell, str) else key(cell)
