"""The formula parser: what it expands to, and that it refuses everything else."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.errors import InvalidOption, TooLarge
from app.model.formula import Mention, parse_formula

PIECES = [*"ab~+*:(),`=-^|/. 012", "log", "ns", "poly", "C", "df", "y~", "²", "é", "\n", "__import__"]
products = st.lists(st.lists(st.sampled_from("abcdef"), min_size=1, max_size=4), min_size=1, max_size=5)


@given(products, st.sampled_from(["", " ", "\n\t"]))
def test_products_expand_to_every_subset_once_with_main_effects_first(sums, space):
    formula = parse_formula("y~" + f"{space}+".join(f"*{space}".join(product) for product in sums))
    terms = [frozenset(mention.column for mention in term) for term in formula.terms]

    assert set(terms) == {frozenset(some) for own in sums for size in range(1, 5) for some in combinations(own, size)}
    assert len(set(terms)) == len(terms)
    assert list(map(len, terms)) == sorted(map(len, terms))


@given(products)
def test_an_expansion_written_out_parses_to_itself(sums):
    terms = parse_formula("y ~ " + " + ".join(map("*".join, sums))).terms
    written = " + ".join(":".join(mention.column for mention in term) for term in terms)

    assert parse_formula(f"y ~ {written}").terms == terms


@given(st.text(min_size=1).filter(lambda name: "`" not in name and name.strip()))
def test_backticks_hold_any_name(name):
    assert parse_formula(f"y ~ log(`{name}`)").terms == [(Mention(name, "log"),)]


@given(st.one_of(st.text(), st.lists(st.sampled_from(PIECES)).map("".join)))
def test_any_text_is_parsed_or_refused(text):
    try:
        formula = parse_formula(f"y ~ {text}")
    except InvalidOption:
        return
    assert formula.columns or formula.has_dot
    assert all(column in text for column in formula.columns)


@pytest.mark.parametrize(
    "text",
    ["y ~", "~ a", "y ~ a - 1", "y ~ log(.)", "y ~ exp(a)", "y ~ a:b", "y ~ ns(a)", "y ~ poly(a, 0)", "y ~ (a + b)^2"],
)
def test_what_the_grammar_lacks_is_refused(text):
    with pytest.raises(InvalidOption):
        parse_formula(text)


@pytest.mark.parametrize(("factors", "products"), [(11, 1), (5000, 1), (10, 1000)])
def test_a_huge_expansion_is_refused_before_any_of_it_is_made(factors, products, monkeypatch):
    monkeypatch.setattr(Mention, "key", property(lambda _: pytest.fail("The expansion began.")))
    with pytest.raises(TooLarge):
        parse_formula("y ~ " + "+".join("*".join(f"x{p}_{f}" for f in range(factors)) for p in range(products)))
