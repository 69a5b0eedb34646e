"""A model as one SELECT, in the SQL that SQLite and PostgreSQL share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from app.errors import InvalidOption
from app.model.artifact import Feature
from app.model.inputs import BLANK, LevelFinder
from app.model.scorer import ScoredTerm, Scorer
from app.model.terms import Inputs, outside_domain
from app.numerics.arrays import LARGEST_LOG_ODDS
from app.tables import cells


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
    __mul__ = __rmul__ = _operator("({} * {})")
    __gt__ = _operator("CAST({} > {} AS INTEGER)")
    __lt__ = _operator("CAST({} < {} AS INTEGER)")
    __le__ = _operator("CAST({} <= {} AS INTEGER)")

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


def _among(expression: str, texts: Sequence[str]) -> str:
    return f"{expression} IN ({', '.join(map(_quoted, dict.fromkeys(texts)))})"


def _spellings(text: str) -> list[str]:
    """How a level may look once trimmed and lowered. SQLite's LOWER changes only ASCII letters."""
    forms = ["".join(c.lower() if c.isascii() else c for c in form) for form in (text, text.upper(), text.title())]
    forms += [text.lower(), *(word for word, number in cells.BOOLEANS.items() if number == cells.key(text))]
    if cells.as_number_key(text) == text:
        forms += [text + zeros for zeros in (("0",) if "." in text else (".0", ".00"))]
    return forms


def _level(feature: Feature, find: LevelFinder, text: str) -> str:
    spelt = [*feature.levels, *feature.pooled, *find.by_key]
    cases = [
        f"WHEN {_among(text, [form for level in spelt if find(level) == at for form in _spellings(level)])} THEN {at}"
        for at in range(len(feature.levels))
    ]
    blanks = ["", *(form for key, at in find.by_key.items() if at == find.blank for form in _spellings(key))]
    blank = "NULL" if find.blank == BLANK else find.blank
    otherwise = "" if find.other is None else f" ELSE {find.other}"
    return f"CASE WHEN {_among(text, blanks)} THEN {blank} {' '.join(cases)}{otherwise} END"


def _number(feature: Feature, cell: str, text: str, missing: frozenset[str]) -> tuple[str, str]:
    """The value, and whether it is missing. SQLite would cast any word to 0, so the text is checked first."""
    blanks = ["", *sorted(cells.MISSING_SPELLINGS), *(form for key in sorted(missing) for form in _spellings(key))]
    blank = _among(text, blanks)
    unsigned = f"LTRIM(REPLACE(REPLACE({text}, 'e-', ''), 'e+', ''), '+-')"
    plain = f"LTRIM(LTRIM(LTRIM({unsigned}, '0123456789'), '.'), '0123456789') = '' AND RTRIM({text}, '0123456789') <> {text}"
    # PostgreSQL casts a Boolean to text but not to a float; SQLite's text keeps only 15 digits of a float.
    value = f"CAST({text if feature.binary else cell} AS DOUBLE PRECISION)"
    booleans = " ".join(f"WHEN {text} = '{word}' THEN {number}" for word, number in cells.BOOLEANS.items())
    fill = feature.median if feature.nullable else "NULL"
    return f"CASE WHEN {blank} THEN {fill} {booleans} WHEN {plain} THEN {value} END", f"CAST({blank} AS INTEGER)"


def _term(term: ScoredTerm, inputs: Inputs) -> list[str]:
    code, parts = term.layout.combination(inputs), []
    for table, column in zip(term.tables.tolist(), term.layout.columns(inputs), strict=True):
        cases = " ".join(f"WHEN {at} THEN {slope!r}" for at, slope in enumerate(table))
        slope = f"CAST({table[0] if code is None else f'CASE {code} {cases} END'} AS DOUBLE PRECISION)"
        parts.append(slope if column is None else f"{slope} * {column}")
    return parts


def _sum(parts: list[str]) -> str:
    """In groups, since SQLite refuses an expression more than 1,000 deep."""
    if len(parts) > 100:
        return _sum([f"({_sum(parts[at : at + 100])})" for at in range(0, len(parts), 100)])
    return "\n      + ".join(parts)


def to_sql(scorer: Scorer, table: str, id_column: str | None) -> str:
    """Selects `probability` and `label` for each row of `table`; both are NULL for a row that cannot be scored."""
    artifact, reader = scorer.artifact, scorer.reader
    selected, inputs = [], Inputs({}, {})
    for at, feature in enumerate(artifact.features):
        # Qualified, because SQLite takes an unknown name in double quotes for a string.
        cell = "t." + _quoted(feature.column, '"')
        text = f"COALESCE(LOWER(TRIM(CAST({cell} AS TEXT))), '')"
        value = Sql(f"x{at}")
        if feature.levels:
            selected.append(f"{_level(feature, reader.finders[feature.column], text)} AS x{at}")
        else:
            number, absent = _number(feature, cell, text, reader.missing)
            selected += [f"{number} AS x{at}", *[f"{absent} AS m{at}"] * feature.nullable]
            for kind in (kind for column, kind in reader.domains if column == feature.column):
                value = Sql(f"CASE WHEN {outside_domain(kind, value)} = 0 THEN {value} END")
        inputs.values[feature.column], inputs.absent[feature.column] = value, Sql(f"m{at}")
    carried = "" if id_column is None else "id, "
    if id_column is not None:
        selected.insert(0, "t." + _quoted(id_column, '"') + " AS id")
    log_odds = _sum([repr(artifact.intercept.estimate), *(part for t in scorer.terms for part in _term(t, inputs))])
    most = f"{LARGEST_LOG_ODDS:g}"
    source = ".".join(_quoted(name, '"') for name in table.split("."))
    columns = ",\n        ".join(selected)
    return f"""SELECT {carried}probability, CAST(probability >= {artifact.threshold!r} AS INTEGER) AS label
FROM (
  SELECT {carried}1 / (1 + EXP(CASE WHEN z > {most} THEN -{most} WHEN z < -{most} THEN {most} ELSE -z END)) AS probability
  FROM (
    SELECT {carried}{log_odds} AS z
    FROM (
      SELECT
        {columns}
      FROM {source} AS t
    ) AS inputs
  ) AS log_odds
) AS probabilities
"""
