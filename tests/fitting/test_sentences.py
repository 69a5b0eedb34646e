"""Each sentence states the ratio of odds that scoring two rows gives."""

import re

import numpy as np
import pytest
from scipy.special import logit

from tests.direct import train
from tests.fitting.reference import people

TABLE = people(500).assign(income=lambda t: t.b * 20_000, c=lambda t: t.a.mask(t.index < 40))
BASE = {"a": 0, "b": 4, "d": 0, "g": "g00", "income": 0, "c": TABLE.c.median()}


def stated(sentence):
    return float(re.search(r"([\d.,]+) times as high", sentence)[1].replace(",", ""))


def log_odds(model, *changes):
    return logit(model.probabilities([BASE | change for change in changes]))


@pytest.mark.parametrize(
    ("formula", "term", "words", "change"),
    [
        ("a + g", "a", "a rise of 1 in a, the odds of y = 1", {"a": 1}),
        ("a + g", "g[g02]", "g being g02 rather than g00", {"g": "g02"}),
        ("a + d", "d", "d being 1 rather than 0", {"d": 1}),
        ("log(b)", "log(b)", "a doubling of b", {"b": 8}),
        ("log1p(b)", "log1p(b)", "a doubling of 1 + b", {"b": 9}),
        ("sqrt(b)", "sqrt(b)", "a rise of 1 in the square root of b", {"b": 9}),
        ("income", "income", "a rise of 100,000 in income", {"income": 100_000}),
        ("c", "c[(missing)]", "c being missing rather than at its median", {"c": None}),
        ("a*g", "a", "when g is g00", {"a": 1}),
        ("poly(a, 2)*d", "d", "when a is 0", {"d": 1}),
    ],
)
def test_a_main_effect(formula, term, words, change):
    model = train(TABLE, formula=f"y ~ {formula}", validation="none")
    sentence = model.column("interpretation")[term]

    assert words in sentence
    assert stated(sentence) == pytest.approx(np.exp(log_odds(model, {}, change) @ [-1, 1]), rel=5e-3)


@pytest.mark.parametrize("column", ["a", "income"])
def test_an_interaction_is_a_ratio_of_ratios_over_a_readable_step(column):
    model = train(TABLE, formula=f"y ~ {column}*d", validation="none")
    sentence = model.column("interpretation")[f"{column}:d"]
    rise = {column: float(re.search(r"a rise of ([\d,.]+) in", sentence)[1].replace(",", ""))}

    assert abs(stated(sentence) - 1) > 0.002
    expected = np.exp(log_odds(model, {}, rise, {"d": 1}, rise | {"d": 1}) @ [1, -1, -1, 1])
    assert stated(sentence) == pytest.approx(expected, rel=5e-3)


def test_no_ratio_is_claimed_for_part_of_a_curve():
    sentences = train(TABLE, formula="y ~ ns(a, 3)*d + b + log(b)", validation="none").column("interpretation")

    assert [term for term, sentence in sentences.items() if "times as high" in sentence] == ["d"]
    assert "when each part of ns(a, 3) is 0" in sentences["d"]
