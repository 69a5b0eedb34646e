"""A model as one SELECT, in the SQL that SQLite and PostgreSQL share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from app.errors import InvalidOption, TooLarge
from app.model.artifact import Feature
from app.model.inputs import BLANK, LevelFinder
from app.model.scorer import Scorer
from app.model.terms import Inputs, outside_domain
from app.numerics.arrays import LARGEST_LOG_ODDS
from app.tables import cells

MOST_SELECTED = 1664  # In one of PostgreSQL's select lists.
MOST_ADDENDS = 100  # In one sum, since SQLite refuses an expression more than 1,000 deep.
DIGITS = "'0123456789'"
# Both databases would otherwise copy a subquery's expressions into each use, and read every cell hundreds of times.
EVALUATE_ONCE = f"LIMIT {2**63 - 1} OFFSET 0"


def _operator(template: str) -> Callable[["Sql", "Sql | float"], "Sql"]:
    return lambda left, right: Sql(template.format(left, right))


@dataclass(frozen=True)
class Sql:
    """An expression that goes through the same term arithmetic as a float. NULL spreads through all of it."""

    text: str

    def __str__(self) -> str:
        return self.text

    __add__ = _operator("({} + {})")
    __sub__ = _operator("({} - ({}))")
    __rsub__ = _operator("({1} - {0})")
    __truediv__ = _operator("({} / {})")
    __mul__ = __rmul__ = _operator("({} * {})")
    __gt__ = _operator("CAST({} > {} AS INTEGER)")
    __lt__ = _operator("CAST({} < {} AS INTEGER)")
    __le__ = _operator("CAST({} <= {} AS INTEGER)")

    # The functions of `values.py` call the method of the same name.
    def look_up(self, table: list[float]) -> "Sql":
        cases = " ".join(f"WHEN {at} THEN {number!r}" for at, number in enumerate(table))
        return Sql(f"CAST(CASE {self} {cases} END AS DOUBLE PRECISION)")

    def rank_among(self, edges: list[float]) -> "Sql":
        cases = "".join(f"WHEN {self} < {edge!r} THEN {at} " for at, edge in enumerate(edges))
        return Sql(f"CASE {cases}WHEN {self} IS NOT NULL THEN {len(edges)} END")

    def clipped(self, low: float, high: float) -> "Sql":
        return Sql(f"CASE WHEN {self} < {low!r} THEN {low!r} WHEN {self} > {high!r} THEN {high!r} ELSE {self} END")

    def whole(self) -> "Sql":
        return Sql(f"CAST(ROUND({self}) AS BIGINT)")

    # numpy's functions call the method of the same name.
    def log(self) -> "Sql":
        return Sql(f"LN({self})")

    def log1p(self) -> "Sql":
        return Sql(f"LN(1 + {self})")

    def sqrt(self) -> "Sql":
        return Sql(f"SQRT({self})")


def _quoted(text: str, mark: str = "'") -> str:
    if "\0" in text:
        raise InvalidOption("SQL cannot hold a name or a level with a NUL character in it.")
    return mark + text.replace(mark, 2 * mark) + mark


def _among(text: str, spellings: Iterable[str]) -> str:
    """A test for any of the spellings. Beyond ASCII the database lowers them itself, since no two do it alike."""
    literals = (_quoted(form.lower()) if form.isascii() else f"LOWER({_quoted(form)})" for form in spellings)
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


def _sum(parts: list[str]) -> str:
    """The sum of the parts, bracketed in groups if they are many."""
    if len(parts) > MOST_ADDENDS:
        return _sum([f"({_sum(parts[at : at + MOST_ADDENDS])})" for at in range(0, len(parts), MOST_ADDENDS)])
    return "\n      + ".join(parts)


def to_sql(scorer: Scorer, table: str, id_column: str | None) -> str:
    """Selects `probability`, `label` and any `points` for each row of `table`; NULL if it cannot be scored."""
    artifact, rules = scorer.artifact, scorer.rules
    if 2 * len(artifact.features) >= MOST_SELECTED:
        raise TooLarge(f"An SQL export reads fewer than {MOST_SELECTED // 2} columns. Export json or joblib.")
    # Names are qualified, because SQLite takes an unknown name in double quotes for a string.
    read = [] if id_column is None else ["t." + _quoted(id_column, '"') + " AS id"]
    selected, inputs = [], Inputs({}, {})
    for at, feature in enumerate(artifact.features):
        column, cell, text = "t." + _quoted(feature.column, '"'), f"c{at}", f"t{at}"
        read.append(f"{column} AS {cell}, COALESCE(LOWER(TRIM(CAST({column} AS TEXT))), '') AS {text}")
        value = Sql(f"x{at}")
        if feature.levels:
            selected.append(f"{_level(feature, rules.finders[feature.column], cell, text)} AS x{at}")
        else:
            number, absent = _number(feature, cell, text, rules.missing[feature.column])
            selected.append(f"{number} AS x{at}")
            if feature.nullable:
                selected.append(f"{absent} AS m{at}")
            for kind in (kind for name, kind in rules.domains if name == feature.column):
                value = Sql(f"CASE WHEN {outside_domain(kind, value)} = 0 THEN {value} END")
        inputs.values[feature.column], inputs.absent[feature.column] = value, Sql(f"m{at}")
    carried = "" if id_column is None else "id, "
    log_odds = _sum([repr(artifact.intercept.estimate), *(str(term(inputs)) for term in scorer.terms)])
    most = f"{LARGEST_LOG_ODDS:g}"
    source = ".".join(_quoted(name, '"') for name in table.split("."))
    points = "" if artifact.points is None else f", {scorer.points(Sql('z'))} AS points"
    apart = ",\n        "
    return f"""SELECT {carried}probability, CAST(probability >= {artifact.threshold!r} AS INTEGER) AS label{points}
FROM (
  SELECT {carried}z, CASE WHEN ABS(z) <= 1e308
    THEN 1 / (1 + EXP(CASE WHEN z > {most} THEN -{most} WHEN z < -{most} THEN {most} ELSE -z END)) END AS probability
  FROM (
    SELECT {carried}{log_odds} AS z
    FROM (
      SELECT {carried}{apart.join(selected)}
      FROM (
        SELECT {apart.join(read)}
        FROM {source} AS t {EVALUATE_ONCE}
      ) AS cells {EVALUATE_ONCE}
    ) AS inputs {EVALUATE_ONCE}
  ) AS log_odds
) AS probabilities
"""
