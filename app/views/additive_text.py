"""The text answer's account of a `gam` or a scorecard, and of a scale of points."""

from app.fitting.schemas import Scorecard
from app.registry.summary import Version
from app.views import cards, figures, prose, shapes
from app.views.terminal import paragraph, paragraphs, table


def _if_known(value: float | None) -> str:
    return "" if value is None else figures.thousandths(value)


def _columns(version: Version) -> list[str]:
    if not version.shapes:
        return []
    rows = [
        [shape.column, _if_known(shape.importance), str(shapes.range_of(shape.curve)), shapes.direction(shape)]
        for shape in version.shapes
    ]
    return table([["Column", "Importance", "Effect", "Risk along the column"], *rows], "<>><")


def _pairs(version: Version) -> list[str]:
    if not version.pairs:
        return []
    rows = [
        [" with ".join(pair.columns), _if_known(pair.importance), str(shapes.pair_range(pair))]
        for pair in version.pairs
    ]
    return table([["Pair", "Importance", "Added effect"], *rows], "<>>")


def of_gam(version: Version) -> list[list[str]]:
    notes = [shapes.SCALE]
    if version.data:
        notes.append(shapes.importance_note(version))
    if version.pairs:
        notes.append(shapes.PAIRS_ASIDE)
    return [_columns(version), _pairs(version), paragraphs([" ".join(notes), prose.fit_statistics(version)])]


def _card(card: Scorecard) -> list[str]:
    rows = [["Base", "", "", "", "", "", str(card.base)]]
    for feature in card.features:
        first, *rest = map(cards.line, feature.bins)
        rows += [[feature.column, _if_known(feature.information_value), *first], *(["", "", *line] for line in rest)]
    return table([["Column", "IV", "Bin", "Rows", "Event rate", "WoE", "Points"], *rows], "<><>>>>")


def _card_notes(version: Version, card: Scorecard) -> list[str]:
    notes = [f"Add the points of one bin from each column to the base. {cards.BINS}"]
    notes += [cards.pooled_note(version, feature.column) for feature in card.features]
    if version.data:
        notes.append("IV is the information value, and WoE the weight of evidence: more is safer.")
    if cards.withholds_rates(card):
        notes.append(cards.WITHHELD)
    notes.append(prose.fit_statistics(version))
    return paragraphs(notes)


def of_scorecard(version: Version, card: Scorecard) -> list[list[str]]:
    rungs = [[str(rung.points), rung.probability, "yes" if rung.is_flagged else "no"] for rung in cards.ladder(version)]
    return [_card(card) + _card_notes(version, card), table([["Total", "Probability", "Flagged"], *rungs], ">>>")]


def points(version: Version) -> list[str]:
    if version.points is None:
        return []
    return paragraph(f"{cards.scale_sentence(version.points)} {cards.cut_off(version)}")
