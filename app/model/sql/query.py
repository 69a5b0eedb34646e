"""A model as one SELECT, in the SQL that SQLite and PostgreSQL share."""

from collections.abc import Iterable

from app.errors import TooLarge
from app.model.artifact import Feature
from app.model.inputs import LevelFinder
from app.model.scorer import Scorer
from app.model.sql.expressions import Sql, quoted
from app.model.sql.heads import head_of
from app.model.terms import Inputs, outside_domain
from app.model.values import BLANK
from app.tables import cells

MOST_SELECTED = 1664  # In one of PostgreSQL's select lists.
DIGITS = "'0123456789'"
# Both databases would otherwise copy a subquery's expressions into each use, and read every cell hundreds of times.
EVALUATE_ONCE = f"LIMIT {2**63 - 1} OFFSET 0"


def _among(text: str, spellings: Iterable[str]) -> str:
    """A test for any of the spellings. Beyond ASCII the database lowers them itself, since no two do it alike."""
    literals = (quoted(form.lower()) if form.isascii() else f"LOWER({quoted(form)})" for form in spellings)
    return f"{text} IN ({', '.join(dict.fromkeys(literals))})"


def _spellings(text: str) -> list[str]:
    key = cells.key(text)
    forms = (text, text.lower(), text.upper(), text.title(), text.capitalize(), *cells.BOOLEANS)
    return [form for form in forms if cells.key(form) == key]


def _numbers_among(keys: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(repr(float(key)) for key in keys if cells.as_number_key(key) == key))


def _plain_number(cell: str, text: str) -> str:
    """NULL unless the text is a plain number: SQLite would cast any word to 0, and PostgreSQL would fail the query.

    An exponent has at most two digits, since PostgreSQL also fails on overflow and underflow.
    """
    unsigned = f"LTRIM({text}, '+-')"
    exponent = f"LTRIM({unsigned}, '.0123456789')"
    mark = f"RTRIM({exponent}, {DIGITS})"
    checks = [
        f"LENGTH({text}) < 64",
        f"LENGTH({text}) - LENGTH({unsigned}) < 2",
        f"{text} NOT LIKE '%.%.%'",
        f"LTRIM(LTRIM({unsigned}, '.'), {DIGITS}) <> LTRIM({unsigned}, '.')",
        f"({exponent} = '' OR {mark} IN ('e', 'e+', 'e-') AND LENGTH({exponent}) - LENGTH({mark}) IN (1, 2))",
    ]
    # NAME is text of up to 63 bytes to PostgreSQL, which cannot cast a Boolean column straight to a float.
    # To SQLite it is a number, which keeps the digits that its text of a float would lose.
    return f"CASE WHEN {' AND '.join(checks)} THEN CAST(CAST({cell} AS NAME) AS DOUBLE PRECISION) END"


def _level(feature: Feature, find: LevelFinder, cell: str, text: str) -> str:
    """The position of the cell's level."""
    levels_at: dict[int, list[str]] = {find.blank: [""]}
    for level in (*feature.levels, *feature.pooled, *find.by_key):
        levels_at.setdefault(find(level), []).append(level)
    by_text, by_number = [], []
    for at, levels in levels_at.items():
        result = "NULL" if at == BLANK else at
        by_text.append(f"WHEN {_among(text, (form for level in levels for form in _spellings(level)))} THEN {result}")
        if numbers := _numbers_among(levels):  # A float or a decimal column writes the level 2 as 2.0 or 2.000.
            by_number.append(f"WHEN {text} LIKE '%.%' AND {_plain_number(cell, text)} IN ({numbers}) THEN {result}")
    otherwise = "" if find.other is None else f" ELSE {find.other}"
    return f"CASE {' '.join(by_text + by_number)}{otherwise} END"


def _number(feature: Feature, cell: str, text: str, missing: frozenset[str]) -> tuple[str, str]:
    """The value, and whether it is missing."""
    booleans = " ".join(f"WHEN '{word}' THEN {number}" for word, number in cells.BOOLEANS.items())
    value = f"CASE {text} {booleans} ELSE {_plain_number(cell, text)} END"
    blank = _among(text, ["", *sorted(cells.MISSING_SPELLINGS | missing)])
    if codes := _numbers_among(sorted(missing)):
        blank += f" OR {value} IN ({codes})"
    fill = feature.median if feature.nullable else "NULL"
    return f"CASE WHEN {blank} THEN {fill} ELSE {value} END", f"CASE WHEN {blank} THEN 1 ELSE 0 END"


def to_sql(scorer: Scorer, table: str, id_column: str | None) -> str:
    """Selects each row's probabilities, its label and any points from `table`; NULL if it cannot be scored."""
    artifact, rules = scorer.artifact, scorer.rules
    if 2 * len(artifact.features) >= MOST_SELECTED:
        raise TooLarge(f"An SQL export reads fewer than {MOST_SELECTED // 2} columns. Export json or joblib.")
    # Names are qualified, because SQLite takes an unknown name in double quotes for a string.
    read = [] if id_column is None else ["t." + quoted(id_column, '"') + " AS id"]
    selected, inputs = [], Inputs({}, {})
    for at, feature in enumerate(artifact.features):
        column, cell, text = "t." + quoted(feature.column, '"'), f"c{at}", f"t{at}"
        read.append(f"{column} AS {cell}, COALESCE(LOWER(TRIM(CAST({column} AS TEXT))), '') AS {text}")
        value = Sql(f"x{at}")
        if feature.levels:
            selected.append(f"{_level(feature, rules.finders[feature.column], cell, text)} AS x{at}")
        else:
            number, absent = _number(feature, cell, text, rules.missing[feature.column])
            selected.append(f"{number} AS x{at}")
            if feature.nullable:
                selected.append(f"{absent} AS m{at}")
            for kind in rules.transforms.get(feature.column, ()):
                value = Sql(f"CASE WHEN {outside_domain(kind, value)} = 0 THEN {value} END")
        inputs.values[feature.column], inputs.absent[feature.column] = value, Sql(f"m{at}")
    carried = "" if id_column is None else "id, "
    source = ".".join(quoted(name, '"') for name in table.split("."))
    head, apart = head_of(scorer, inputs), ",\n        "
    return f"""SELECT {carried}{apart.join(head.answers)}
FROM (
  SELECT {carried}{apart.join(head.probabilities)}
  FROM (
    SELECT {carried}{apart.join(head.log_odds)}
    FROM (
      SELECT {carried}{apart.join(selected)}
      FROM (
        SELECT {apart.join(read)}
        FROM {source} AS t {EVALUATE_ONCE}
      ) AS cells {EVALUATE_ONCE}
    ) AS inputs {EVALUATE_ONCE}
  ) AS log_odds {EVALUATE_ONCE}
) AS probabilities
"""
