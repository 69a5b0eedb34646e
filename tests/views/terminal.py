"""Reading a text answer."""

import re
import unicodedata


def columns(line):
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line)


def cells(text, first):
    return next(re.split(r" {2,}", line) for line in text.splitlines() if line.startswith(first))
