"""Formulas such as `y ~ C(b) + log(c) + ns(d, 4) + a:e + f*g` and `y ~ . - a`. They are parsed and never evaluated."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple, NoReturn

from app.errors import InvalidOption, TooLarge, quote
from app.model.artifact import MAX_DEGREE, MAX_TERMS, Kind
from app.tables.cells import normalised

MAX_LENGTH = 100_000
MAX_FACTORS = 11  # An interaction needs its margins, and those of 11 factors already number 2,047.
MOST_OPERANDS_COUNTED = 32  # Far more than can be expanded.
MOST_TERMS_WITH_REPEATS = 10 * MAX_TERMS
FUNCTIONS: dict[str, Kind] = {"C": "levels", "log": "log", "log1p": "log1p", "sqrt": "sqrt", "poly": "poly", "ns": "ns"}
GRAMMAR = (
    "A formula takes columns, . for all others, +, -, :, *, C(x), log(x), log1p(x), sqrt(x), poly(x, 2) and ns(x, 4); "
    "put an unusual name in backticks."
)
_TOKEN = re.compile(r"`[^`]+`|[\w.]+|\S")


class Mention(NamedTuple):
    """A column as the formula writes it."""

    column: str
    kind: Kind = "linear"
    degree: int = 1

    @property
    def key(self) -> "Mention":
        """What mentions of one factor share. `x` and `C(x)` are one factor, since a column has one type."""
        return Mention(normalised(self.column), "linear" if self.kind == "levels" else self.kind, self.degree)


DOT = Mention(".", degree=0)  # Every other column. A column that is named `.` has the degree 1.


class Summand(NamedTuple):
    """What stands between one + or - and the next."""

    operands: list[list[Mention]]  # Those of `*`, each a list of those of `:`.
    is_removed: bool

    @property
    def mentions(self) -> list[Mention]:
        return [mention for operand in self.operands for mention in operand]


@dataclass(frozen=True)
class Formula:
    """A parsed formula. What `.` stands for is known only once there is a table."""

    target: str
    summands: list[Summand]

    def _named(self, *, removed: bool) -> list[Mention]:
        summands = (summand for summand in self.summands if summand.is_removed == removed)
        return [mention for summand in summands for mention in summand.mentions if mention != DOT]

    @property
    def has_dot(self) -> bool:
        return any(DOT in summand.mentions for summand in self.summands)

    @property
    def columns(self) -> list[str]:
        """Those that it adds by name."""
        return list(dict.fromkeys(mention.column for mention in self._named(removed=False)))

    @property
    def removed_columns(self) -> list[str]:
        return [mention.column for mention in self._named(removed=True)]

    @property
    def categorical(self) -> list[str]:
        return [mention.column for mention in self._named(removed=False) if mention.kind == "levels"]

    @cached_property
    def terms(self) -> list[tuple[Mention, ...]]:
        """Those of a formula without `.`."""
        return _expand(self.summands, [])

    def expanded(self, others: Sequence[str]) -> list[tuple[Mention, ...]]:
        """Its terms, with `.` standing for these columns. Main effects come first, as in R."""
        return _expand(self.summands, others) if self.has_dot else self.terms


class _Parser:
    """A formula's tokens, read from left to right. The empty token marks the end."""

    def __init__(self, text: str) -> None:
        self._tokens = [*_TOKEN.findall(text), ""]
        self._at = 0

    def accept(self, symbol: str) -> bool:
        found = self._tokens[self._at] == symbol
        if found:
            self._at += 1
        return found

    def fail(self, wanted: str) -> NoReturn:
        token = self._tokens[self._at]
        if "|" in self._tokens:
            raise InvalidOption(
                "A formula takes no `|`. For a random intercept such as (1 | site), leave it out of the formula and "
                "send method=mixed and cluster=site. There are no random slopes."
            )
        raise InvalidOption(f"The formula has {quote(token) if token else 'its end'} where {wanted} belongs. {GRAMMAR}")

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            self.fail(f"'{symbol}'" if symbol else "+, -, : or *")

    def take(self, pattern: str, wanted: str) -> str:
        token = self._tokens[self._at]
        if not re.fullmatch(pattern, token):
            self.fail(wanted)
        self._at += 1
        return token

    def name(self) -> str:
        return self.take(r"`[^`]*[^`\s]\s*`|\.*[^\W\d][\w.]*", "a column").strip("`")

    def mention(self) -> Mention:
        name = self.name()
        if not self.accept("("):
            return Mention(name)
        if name not in FUNCTIONS:
            raise InvalidOption(f"The formula calls {quote(name)}, which is not one of its functions. {GRAMMAR}")
        column, degree = self.name(), 1
        if name in ("poly", "ns"):
            self.expect(",")
            if self.accept("df" if name == "ns" else "degree"):
                self.expect("=")
            degree = int(self.take("[0-9]{1,9}", "a whole number"))
            if not 1 <= degree <= MAX_DEGREE:
                raise InvalidOption(f"The number in {name}() must be from 1 to {MAX_DEGREE}.")
        self.expect(")")
        return Mention(column, FUNCTIONS[name], degree)

    def _operand(self) -> Mention:
        if self._tokens[self._at] in ("0", "1"):
            raise InvalidOption(
                "A formula takes no 0 or 1: every model has an intercept, without which its probabilities would not "
                "match the base rate."
            )
        return DOT if self.accept(".") else self.mention()

    def summand(self, *, is_removed: bool) -> Summand:
        operands = [[self._operand()]]
        while (crossed := self.accept("*")) or self.accept(":"):
            if crossed:
                operands.append([])
            operands[-1].append(self._operand())
        return Summand(operands, is_removed)


def parse_formula(text: str) -> Formula:
    if len(text) > MAX_LENGTH:
        raise TooLarge(f"The formula is longer than {MAX_LENGTH:,} characters.")
    parser = _Parser(text)
    target = parser.name()
    parser.expect("~")
    summands = [parser.summand(is_removed=parser.accept("-"))]
    while (is_removed := parser.accept("-")) or parser.accept("+"):
        summands.append(parser.summand(is_removed=is_removed))
    parser.expect("")

    formula = Formula(target, summands)
    if not formula.has_dot and not formula.terms:
        raise InvalidOption("The formula removes every term that it adds.")
    return formula


def _too_many_terms() -> TooLarge:
    return TooLarge(f"The formula expands to more than {MAX_TERMS:,} terms.")


def _check_size(summands: list[Summand], others: int) -> None:
    """Counted before anything is expanded. Summands may share terms, so this bound is a loose one."""
    total = 0
    for summand in summands:
        dots = [min(operand.count(DOT), MOST_OPERANDS_COUNTED) for operand in summand.operands[:MOST_OPERANDS_COUNTED]]
        count = math.prod(1 + others**own for own in dots) - 1
        total += count
        if (count > MAX_TERMS and not any(dots)) or total > MOST_TERMS_WITH_REPEATS:
            raise _too_many_terms()


def _expand(summands: list[Summand], others: Sequence[str]) -> list[tuple[Mention, ...]]:
    """From left to right, as R does: `-` removes only what stands before it."""
    _check_size(summands, len(others))
    numbers: dict[Mention, int] = {}
    factors: dict[int, Mention] = {}

    def numbered(mention: Mention) -> list[int]:
        """The factor, or for `.` each of them, by its order of first appearance."""
        if mention == DOT:
            return [number for column in others for number in numbered(Mention(column))]
        number = numbers.setdefault(mention.key, len(numbers))
        factors.setdefault(number, mention.key._replace(column=mention.column))
        return [number]

    terms: dict[frozenset[int], None] = {}
    for summand in summands:
        if (
            len({mention.key for mention in summand.mentions}) > MAX_FACTORS
            or summand.mentions.count(DOT) > MAX_FACTORS
        ):
            raise _too_many_terms()
        crossed: list[frozenset[int]] = []
        for operand in summand.operands:
            own = [frozenset(members) for members in product(*map(numbered, operand))]
            crossed += [*own, *(earlier | members for earlier in crossed for members in own)]
        for term in crossed:
            if summand.is_removed:
                terms.pop(term, None)
            else:
                terms[term] = None
    if len(terms) > MAX_TERMS:
        raise _too_many_terms()

    def written(term: frozenset[int] | tuple[int, ...]) -> str:
        return quote(":".join(factors[number].column for number in sorted(term)))

    for term in terms:
        for margin in combinations(term, len(term) - 1):
            if margin and frozenset(margin) not in terms:
                raise InvalidOption(
                    f"The interaction {written(term)} needs the term {written(margin)}. Add it, use *, or remove both."
                )
    return [tuple(factors[number] for number in sorted(term)) for term in sorted(terms, key=len)]


def parse_term(text: str) -> Mention:
    """One factor on its own, as a published equation names it."""
    parser = _Parser(text)
    mention = parser.mention()
    parser.expect("")
    return mention
