"""Formulas such as `y ~ a + C(b) + log(c) + ns(d, 4) + a:e + f*g`. They are parsed and never evaluated."""

import re
from dataclasses import dataclass
from itertools import combinations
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
    "A formula takes columns, +, :, *, C(x), log(x), log1p(x), sqrt(x), poly(x, 2) and ns(x, 4); "
    "put an unusual name in backticks."
)
_TOKEN = re.compile(r"`[^`]+`|\w[\w.]*|\S")


class Mention(NamedTuple):
    """A column as the formula writes it."""

    column: str
    kind: Kind = "linear"
    degree: int = 1

    @property
    def key(self) -> "Mention":
        """What mentions of one factor share. `x` and `C(x)` are one factor, since a column has one type."""
        return Mention(normalised(self.column), "linear" if self.kind == "levels" else self.kind, self.degree)


@dataclass(frozen=True)
class Formula:
    """A parsed formula, with each `*` expanded into its terms."""

    target: str
    terms: list[tuple[Mention, ...]]  # Main effects first, as in R.
    categorical: list[str]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(mention.column for term in self.terms for mention in term))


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
        raise InvalidOption(f"The formula has {quote(token) if token else 'its end'} where {wanted} belongs. {GRAMMAR}")

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            self.fail(f"'{symbol}'" if symbol else "+, : or *")

    def take(self, pattern: str, wanted: str) -> str:
        token = self._tokens[self._at]
        if not re.fullmatch(pattern, token):
            self.fail(wanted)
        self._at += 1
        return token

    def name(self) -> str:
        return self.take(r"`[^`]*[^`\s]\s*`|[^\W\d][\w.]*", "a column").strip("`")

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

    def product(self) -> list[list[Mention]]:
        """The operands of `*`, each a list of the operands of `:`."""
        operands = [[self.mention()]]
        while (crossed := self.accept("*")) or self.accept(":"):
            if crossed:
                operands.append([])
            operands[-1].append(self.mention())
        return operands


def parse_formula(text: str) -> Formula:
    if len(text) > MAX_LENGTH:
        raise TooLarge(f"The formula is longer than {MAX_LENGTH:,} characters.")
    parser = _Parser(text)
    target = parser.name()
    parser.expect("~")
    products = [parser.product()]
    while parser.accept("+"):
        products.append(parser.product())
    parser.expect("")

    mentions = [mention for product in products for operand in product for mention in operand]
    return Formula(target, _expand(products), [mention.column for mention in mentions if mention.kind == "levels"])


def _expand(products: list[list[list[Mention]]]) -> list[tuple[Mention, ...]]:
    too_many = TooLarge(f"The formula expands to more than {MAX_TERMS:,} terms.")
    # Counted before anything is expanded. Products may share terms, so this bound is a loose one.
    counts = [2 ** min(len(product), MOST_OPERANDS_COUNTED) - 1 for product in products]
    if max(counts) > MAX_TERMS or sum(counts) > MOST_TERMS_WITH_REPEATS:
        raise too_many
    numbers: dict[Mention, int] = {}
    factors: dict[int, Mention] = {}
    terms: dict[frozenset[int], None] = {}
    for product in products:
        operands = []
        for operand in product:
            operands.append([numbers.setdefault(mention.key, len(numbers)) for mention in operand])
            factors |= {n: mention for n, mention in zip(operands[-1], operand, strict=True) if n not in factors}
        if len(set().union(*operands)) > MAX_FACTORS:
            raise too_many
        crossed: list[frozenset[int]] = []
        for members in map(frozenset, operands):
            crossed += [members, *(earlier | members for earlier in crossed)]
        terms |= dict.fromkeys(crossed)
    if len(terms) > MAX_TERMS:
        raise too_many

    def written(term: frozenset[int] | tuple[int, ...]) -> str:
        return quote(":".join(factors[number].column for number in sorted(term)))

    for term in terms:
        for margin in combinations(term, len(term) - 1):
            if margin and frozenset(margin) not in terms:
                raise InvalidOption(
                    f"The interaction {written(term)} needs the term {written(margin)}. Add it, or use *."
                )
    return [tuple(factors[number] for number in sorted(term)) for term in sorted(terms, key=len)]


def parse_term(text: str) -> Mention:
    """One factor on its own, as a published equation names it."""
    parser = _Parser(text)
    mention = parser.mention()
    parser.expect("")
    return mention
