"""`exclude`, and `.` and `-` in formulas."""

import pytest

from app.errors import InvalidOption, TooLarge, UnknownColumn
from app.model.formula import parse_formula
from tests.direct import train
from tests.fitting.reference import people

# R 4.2: attr(terms(formula, data = data.frame(y, a, b, c, x.1)), "term.labels")
R_TERMS = {
    "y~.": "a b c x.1",
    "y~c+.": "c a b x.1",
    "y~.-a+log(a)": "b c x.1 log(a)",
    "y~-a+.": "a b c x.1",
    "y~.-a+a": "b c x.1 a",
    "y~.*b": "a b c x.1 a:b b:c b:x.1",
    "y~b*.": "b a c x.1 b:a b:c b:x.1",
    "y~.+.:c": "a b c x.1 a:c b:c c:x.1",
    "y~.*.-a:b": "a b c x.1 a:c a:x.1 b:c b:x.1 c:x.1",
    "y~a*b*c-a:b:c-b:c": "a b c a:b a:c",
    "y~.+a:b-a*b": "c x.1",
    "y~a-b": "a",
    "y~.-x.1-y": "a b c",
    "y~.-a+c*a": "b c x.1 a a:c",
    "y~.+log(b)-.": "log(b)",
}


@pytest.fixture(scope="module")
def table():
    return people(300).assign(customer_id=range(7, 607, 2), opened="2020-01-31", w=2.0)


def features(model):
    return [feature["column"] for feature in model["features"]]


@pytest.mark.parametrize(("formula", "labels"), R_TERMS.items())
def test_terms_are_those_of_r(formula, labels):
    terms = parse_formula(formula).expanded(["a", "b", "c", "x.1"])

    written = [":".join(m.column if m.kind == "linear" else f"{m.kind}({m.column})" for m in term) for term in terms]
    assert written == labels.split()


@pytest.mark.parametrize(
    "options",
    [{"target": "y", "exclude": "B,d"}, {"formula": "y ~ . - b - d"}, {"formula": "y ~ . - b", "exclude": "d"}],
)
def test_columns_left_out_are_not_read(table, options):
    spoilt = table.assign(b=["oops", None, *table.b[2:]])

    model = train(spoilt, weights="w", missing="error", **options)

    assert model.column() == pytest.approx(train(table, target="y", features="a,g").column())
    assert {c for f in model["findings"] if f["code"] == "ignored_column" for c in f["columns"]} == {
        "customer_id",
        "opened",
    }


def test_a_dot_leaves_out_roles_and_screened_columns_unless_they_are_named(table):
    assert features(train(table, formula="y ~ . * d", groups="g", weights="w")) == ["a", "b", "d"]
    assert features(train(table, formula="y ~ . + g + customer_id", groups="g")) == ["a", "b", "d", "customer_id", "g"]


def test_names_with_dots(table):
    renamed = table[["a", "b", "d", "y"]].set_axis([".a", "b.", ".", "y.1"], axis=1)

    assert (
        features(train(renamed, formula="y.1~.-`.`")) == features(train(renamed, formula="y.1~.a+b.")) == [".a", "b."]
    )


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("options", [{"target": "y", "exclude": "opend"}, {"formula": "y ~ . - opend"}])
def test_an_unknown_name_gets_a_suggestion(table, options, as_json):
    with pytest.raises(UnknownColumn, match="Did you mean 'opened'"):
        train(table.to_dict("records") if as_json else table, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "y", "exclude": "y"}, "target"),
        ({"target": "y", "exclude": "a", "features": "b"}, "beside `features`"),
        ({"target": "y", "exclude": "d", "categorical": "d"}, "neither a feature"),
        ({"target": "y", "exclude": "a,b,d,g"}, "No column can serve"),
        ({"formula": "y ~ a", "exclude": "b"}, "without `.`"),
        ({"formula": "y ~ . + log(b)", "exclude": "b"}, "both"),
        ({"formula": "y ~ . - 1"}, "intercept"),
        ({"formula": "y ~ 0 + ."}, "intercept"),
        ({"formula": "y ~ .:a"}, "needs the term"),
        ({"formula": "y ~ a*b - a"}, "needs the term"),
        ({"formula": "y ~ a - a"}, "removes every term"),
        ({"formula": "y ~ . - ."}, "No column can serve"),
    ],
)
def test_useless_combinations_are_refused(table, options, words):
    with pytest.raises(InvalidOption, match=words):
        train(table, **options)


def test_dots_cannot_expand_without_bound():
    with pytest.raises(TooLarge):
        parse_formula("y ~ .*.*.*.").expanded([f"x{at}" for at in range(500)])
