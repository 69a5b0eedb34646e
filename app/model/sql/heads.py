"""From inputs to log-odds, probabilities and labels, in SQL."""

from collections.abc import Iterable
from typing import NamedTuple

from app.errors import InvalidOption
from app.model.mixed_scorer import MixedScorer
from app.model.outcomes_scorer import MultinomialScorer, OrdinalScorer
from app.model.scorer import Scorer
from app.model.sql.expressions import Sql, quoted
from app.model.terms import Inputs
from app.numerics.arrays import LARGEST_LOG_ODDS

MOST_ADDENDS = 100  # In one sum, since SQLite refuses an expression more than 1,000 deep.
SMALL_FACTOR = 300  # A power of e that leaves room for a product of two such factors.


def _sum(parts: list[str]) -> str:
    """The sum of the parts, bracketed in groups if they are many."""
    if len(parts) > MOST_ADDENDS:
        return _sum([f"({_sum(parts[at : at + MOST_ADDENDS])})" for at in range(0, len(parts), MOST_ADDENDS)])
    return "\n      + ".join(parts)


def _log_odds(scorer: Scorer, inputs: Inputs) -> str:
    return _sum([repr(scorer.artifact.intercept.estimate), *(str(term(inputs)) for term in scorer.terms)])


def _exp(power: str, most: float = LARGEST_LOG_ODDS) -> str:
    """PostgreSQL fails the query on an overflow or an underflow."""
    return f"EXP(CASE WHEN {power} > {most:g} THEN {most:g} WHEN {power} < -{most:g} THEN -{most:g} ELSE {power} END)"


class Head(NamedTuple):
    """Three lists to select, each from the one before."""

    log_odds: list[str]
    probabilities: list[str]
    answers: list[str]


def _yes_no_head(scorer: Scorer, inputs: Inputs) -> Head:
    artifact = scorer.artifact
    points = [] if artifact.points is None else [f"{scorer.points(Sql('z'))} AS points"]
    return Head(
        [f"{_log_odds(scorer, inputs)} AS z"],
        ["z", f"CASE WHEN ABS(z) <= 1e308 THEN 1 / (1 + {_exp('-z')}) END AS probability"],
        ["probability", f"CAST(probability >= {artifact.threshold!r} AS INTEGER) AS label", *points],
    )


def _outcome_answers(outcomes: list[str]) -> list[str]:
    """From the probabilities p0, p1 and so on. A tie goes to the earlier outcome."""
    count = len(outcomes)
    wins = [" AND ".join(f"p{at} >= p{later}" for later in range(at + 1, count)) for at in range(count - 1)]
    wins.append("p0 IS NOT NULL")

    def of_likeliest(values: Iterable[object]) -> str:
        return f"CASE {' '.join(f'WHEN {test} THEN {value}' for test, value in zip(wins, values, strict=True))} END"

    named = [f"p{at} AS " + quoted(f"probability:{name}", '"') for at, name in enumerate(outcomes)]
    return [*named, f"{of_likeliest(range(count))} AS label", f"{of_likeliest(map(quoted, outcomes))} AS label_name"]


def _ordinal_head(scorer: OrdinalScorer, inputs: Inputs) -> Head:
    """The product that `OrdinalScorer.probabilities` takes."""
    edges = [f"(z + {offset!r})" for offset in scorer.offsets.tolist()]
    above = ["", *(f" / (1 + {_exp(f'-{edge}', SMALL_FACTOR)})" for edge in edges)]
    below = [*(f" / (1 + {_exp(edge, SMALL_FACTOR)})" for edge in edges), ""]
    probabilities = [
        f"CASE WHEN ABS(z) <= 1e308 THEN {gap!r}{above[at]}{below[at]} END AS p{at}"
        for at, gap in enumerate(scorer.gaps.tolist())
    ]
    return Head([f"{_log_odds(scorer, inputs)} AS z"], probabilities, _outcome_answers(scorer.artifact.target.outcomes))


def _multinomial_head(scorer: MultinomialScorer, inputs: Inputs) -> Head:
    """The two databases share no function for the largest of several numbers, so each outcome has its own sum."""
    sums = [_log_odds(equation, inputs) for equation in scorer.equations]
    sums.insert(scorer.baseline, "0.0")
    positions = range(len(sums))
    is_finite = " AND ".join(f"ABS(z{at}) <= 1e307" for at in positions)
    probabilities = []
    for at in positions:
        odds_against = " + ".join(_exp(f"(z{other} - z{at})") for other in positions if other != at)
        probabilities.append(f"CASE WHEN {is_finite} THEN 1 / (1 + {odds_against}) END AS p{at}")
    log_odds = [f"{total} AS z{at}" for at, total in enumerate(sums)]
    return Head(log_odds, probabilities, _outcome_answers(scorer.artifact.target.outcomes))


def head_of(scorer: Scorer, inputs: Inputs) -> Head:
    if isinstance(scorer, OrdinalScorer):
        return _ordinal_head(scorer, inputs)
    if isinstance(scorer, MultinomialScorer):
        return _multinomial_head(scorer, inputs)
    if isinstance(scorer, MixedScorer):
        raise InvalidOption(
            "A mixed model's probability for a new cluster is an integral, which SQL cannot give exactly. Export json."
        )
    return _yes_no_head(scorer, inputs)
