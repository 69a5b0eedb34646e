"""How each kind of cell is read."""

import pytest

from app.errors import AmbiguousPositive, InvalidOption
from tests.direct import train
from tests.tables.samples import LOG_NINE, OUTCOMES, first_error, text, two_by_two


@pytest.mark.parametrize(
    ("low", "high", "values"),
    [
        ("1,234.5", "2,234.5", (1234.5, 2234.5)),
        ("1.234,5", "2.234,5", (1234.5, 2234.5)),
        ("1 234,5", "2\u00a0234,5", (1234.5, 2234.5)),
        ("1'234.5", "1,00,000", (1234.5, 100000)),
        ("1,234", "1,234,567", (1234, 1234567)),
        ("0,125", "1,250", (0.125, 1.25)),
        ("($12.50)", "$12", (-12.5, 12)),
        ("−3,5 €", "12 €", (-3.5, 12)),
        ("12.50- ", "3", (-12.5, 3)),
        ("11.5%", "20 %", (11.5, 20)),
        (" 1E-3 ", "+.5", (0.001, 0.5)),
        ("FALSE", "True", (0, 1)),
    ],
)
@pytest.mark.parametrize("as_json", [False, True])
def test_numbers_as_spreadsheets_show_them(low, high, values, as_json):
    rows = [{"x": x, "y": y} for x, y in zip([low] * 4 + [high] * 4, OUTCOMES, strict=True)]
    model = train(rows if as_json else two_by_two(low, high), target="y")

    assert (model["features"][0]["minimum"], model["features"][0]["maximum"]) == values
    assert model.probabilities([{"x": low}, {"x": values[1]}]) == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize(("low", "high", "separator"), [("1,234", "2,234", ","), ("1.234", "2.234", ";")])
def test_an_ambiguous_mark_is_refused_until_the_option_settles_it(low, high, separator):
    table = two_by_two(low, high, separator)
    error = first_error(train, table, target="y")

    assert (error.row, error.column, error.code) == (0, "x", "not_a_number")
    assert "decimal" in error.message
    slopes = {train(table, target="y", decimal=mark).column()["x"] for mark in ".,"}
    assert sorted(slopes) == pytest.approx([LOG_NINE / 1000, LOG_NINE])


def test_another_column_settles_the_mark_and_the_model_keeps_it():
    model = train(two_by_two("1.234", "2.234", ";", z=["0,5"] * 8), target="y")

    assert model.column()["x"] == pytest.approx(LOG_NINE / 1000)
    assert model.probabilities("x\n2.234\n") == pytest.approx([0.75])
    assert model.probabilities([{"x": 2234}]) == pytest.approx([0.75])


def test_a_decimal_comma_far_down_the_file_still_counts():
    table = text("\t", x=(["1.234"] * 4 + ["2.234"] * 4) * 5, z=["a"] * 39 + ["0,5"], y=OUTCOMES * 5)

    assert train(table, target="y", features="x").column()["x"] == pytest.approx(LOG_NINE / 1000)


def test_the_rows_beside_a_cell_do_not_settle_it():
    model = train(two_by_two(1, 2), target="y")

    scored = model.predict([{"x": "1,234"}, {"x": "1,0"}, {"x": "2%"}], on_error="skip")

    assert [row["probability"] for row in scored] == [None, pytest.approx(0.25), None]


def test_in_a_file_with_semicolons_a_dot_is_doubted_where_thousands_are_plausible():
    rows = "x;note\n2.000;a\n"

    assert train(two_by_two(1, 2), target="y").probabilities(rows) == pytest.approx([0.75])
    assert "decimal" in first_error(train(two_by_two(1, 2000), target="y").predict, rows).message


def test_a_level_that_only_held_out_rows_have_is_named():
    table = text(x=[*"aaaabbbbca"], y=[*OUTCOMES, 1, 0], later=[0] * 8 + [1] * 2)

    assert (
        "'c'" in train(table, target="y", validation="holdout", test_column="later").finding("unknown_level")["message"]
    )


def test_a_unit_is_recorded_and_another_is_refused():
    model = train(two_by_two("$1", "$2"), target="y")

    assert model["features"][0]["unit"] == "$"
    assert model.finding("unit")["columns"] == ["x"]
    assert first_error(model.predict, [{"x": "€1"}]).code == "not_a_number"
    assert first_error(train, two_by_two("0.5", "60%"), target="y").row == 0


@pytest.mark.parametrize("blank", ["", " ", "NA", "n/a", "NaN", "null", ".", "?", "#DIV/0!", "#N/A", "\\N", "-999.0"])
def test_spellings_of_a_missing_number(blank):
    table = text(x=[0] * 4 + [1] * 4 + [blank], y=[*OUTCOMES, 1])

    assert train(table, target="y", missing="drop", missing_values="-999").column()["x"] == pytest.approx(LOG_NINE)
    model = train(table, target="y", missing_values="-999")
    assert model["features"][0]["median"] == 0.5
    assert model.probabilities([{"x": blank}, {"x": -999}]) == model.probabilities([{"x": 0.5}]) * 2


def test_levels_merge_by_case_spaces_and_unicode_form():
    cells = ["Zu\u0308rich", "Zürich ", "Zürich", "ZÜRICH", "bern", " bern", "Bern", "bern"]
    model = train(text(x=cells, y=OUTCOMES), target="y")

    assert model.column()["x[Zürich]"] == pytest.approx(-LOG_NINE)
    assert model["features"][0]["levels"] == ["bern", "Zürich"]
    assert model.finding("merged_levels")["columns"] == ["x"]


def test_na_is_a_level_among_words_but_missing_among_numeric_levels():
    assert train(two_by_two("NA", "US"), target="y")["features"][0]["levels"] == ["NA", "US"]
    assert train(two_by_two("3", "NA"), target="y", categorical="x")["features"][0]["levels"] == ["3", "(missing)"]


def test_mixed_levels_are_not_stray_words():
    table = text(x=["0", "1", "2", "3+"] * 10, y=[0, 1, 1, 0, 1] * 8)

    assert train(table, target="y")["features"][0]["levels"] == ["0", "1", "2", "3+"]


@pytest.mark.parametrize("word", ["l2", "inf", "1e999"])
def test_a_stray_word_is_named(word):
    error = first_error(train, text(x=[*range(30, 0, -2), word], y=OUTCOMES * 2), target="y")

    assert (error.row, error.code) == (15, "not_a_number")


def test_measurements_with_many_damaged_cells_are_not_taken_for_an_identifier():
    cells = [f"{at}.5" + "kg" * (at % 2) for at in range(40)]

    assert first_error(train, text(x=cells, y=OUTCOMES * 5), target="y").row == 1


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("ID", [5, 9, 2, 7, 4, 1, 8, 3]),
        ("customer_id", [1, 1, 2, 2, 3, 3, 4, 5]),
        ("who", list("abcdefgh")),
        ("n", range(1, 9)),
        ("Unnamed: 0", range(10, 18)),
        ("when", ["2024-01-05", "2024-02-06"] * 4),
        ("when", ["5.1.2024 10:30", "Jan 5, 2024"] * 4),
        ("same", [7] * 8),
        ("none", [""] * 8),
    ],
)
def test_columns_that_are_no_features(name, cells):
    model = train(two_by_two(0, 1, **{name: cells}), target="y")

    assert list(model.column()) == ["Intercept", "x"]
    assert model.finding("ignored_column")["columns"] == [name]


def test_a_plain_number_is_never_a_date():
    assert train(two_by_two(20240101, 20240102), target="y").column()["x"] == pytest.approx(LOG_NINE)


def test_no_usable_feature_says_why():
    with pytest.raises(InvalidOption, match="one value"):
        train(two_by_two(1, 1), target="y")


@pytest.mark.parametrize(("yes", "no"), [("1.0", "0.0"), (1, -1), ("TRUE", "false"), ("Yes", "NO"), ("y", "n")])
def test_usual_outcome_pairs(yes, no):
    table = text(x=[0] * 4 + [1] * 5, y=[*(yes if y else no for y in OUTCOMES), "NA"])
    model = train(table, target="y")

    assert model.column()["x"] == pytest.approx(LOG_NINE)
    assert model.finding("dropped_rows")


def test_several_outcomes_need_both_sides():
    table = text(x=[0] * 4 + [1] * 4, y=["late", "paid", "early", "paid", "lost", "late", "lost", "paid"])

    with pytest.raises(AmbiguousPositive):
        train(table, target="y", positive="late,lost")
    assert first_error(train, table, target="y", positive="late,lost", negative="paid").row == 2
    assert train(table, target="y", positive="late,lost", negative="*").column()["x"] == pytest.approx(LOG_NINE)


def test_a_list_in_a_cell_is_out_of_domain():
    for table in (two_by_two(0, 1), two_by_two("a", "b")):
        assert first_error(train(table, target="y").predict, [{"x": [1]}]).code == "out_of_domain"
