"""Logged rows of one version, as the objects of a page and the columns of an export."""

from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from app.media_types import CSV
from app.model.artifact import Feature
from app.numerics.arrays import Floats
from app.prediction_log.chunks import NUMBER, Chunk, from_lines
from app.prediction_log.reader import LogReader
from app.registry.served import Served
from app.scoring import encoders
from app.scoring.batch import ScoredBatch, score, score_outcomes
from app.scoring.outcome_encoders import outcome_columns
from app.scoring.schemas import PredictOptions
from app.tables import writing
from app.tables.cells import key, normalised
from app.tables.columns import Table
from app.tables.faults import Faults
from app.tables.frames import SeriesColumn
from app.tables.numbers import learn_style, read_numbers
from app.tables.outcomes import THE_REST, Target
from app.workflows.log_rescoring import by_question, decoded_rows
from app.workflows.log_schemas import ListingOptions

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
COPIES_IN_AN_EXPORT = 7  # As read, as columns, in order, and as text.
STATES = ["known", "pending", "unknown"]
NO_REASONS = "`reasons` need a yes/no question, and this row was scored without `positive`."


class VersionRows:
    """Logged rows of one version, decoded."""

    def __init__(self, reader: LogReader, served: Served, chunk: Chunk) -> None:
        self.served, self.chunk, self.decisions = served, chunk, chunk.decision_array()
        self.states = reader.outcome_states(chunk, served.artifact.target)
        self.labels = (self.decisions["probability"] >= self.decisions["threshold"]).astype(np.int8)
        self._state_codes = np.select([self.states.is_known, self.states.is_pending], [0, 1], 2)  # Among `STATES`.
        self._columns = served.logged_columns
        found = chunk.numbers_by_name(self._columns) | chunk.levels_by_name(self._columns)
        self.inputs = {feature.column: found[feature.column] for feature in served.artifact.features}

    def rescored(self, options: ListingOptions) -> tuple[ScoredBatch, PredictOptions]:
        """A version never changes, so its scores, warnings and explanations come out as they did then."""
        encoders.check_explainable(self.served, reasons=bool(options.reasons))
        wishes = PredictOptions(model=self.served.label, explain=options.explain, reasons=options.reasons)
        return self._as_told(self.served), wishes

    def _as_told(self, served: Served) -> ScoredBatch:
        batch = score(served, decoded_rows(served, self.chunk))
        batch.probability, batch.label = self.decisions["probability"], self.labels
        return batch

    def _terms_of_decision(self, row: int, options: ListingOptions) -> dict[str, Any]:
        return {"threshold": float(self.decisions["threshold"][row])}

    def _outcome(self, label: int | None) -> dict[str, Any]:
        return {"outcome": label}

    def as_objects(self, options: ListingOptions) -> list[dict[str, Any]]:
        inputs = {name: cells if isinstance(cells, list) else cells.tolist() for name, cells in self.inputs.items()}
        ids, groups = from_lines(self.chunk.ids), from_lines(self.chunk.groups)
        target = normalised(self.served.artifact.target.column)
        return [
            {
                "id": ids[row],
                "at": EPOCH + timedelta(microseconds=int(self.decisions["at"][row])),
                "version": self.served.version,
                "inputs": {name: cells[row] for name, cells in inputs.items()},
                "groups": {name: cell for name, cell in groups[row].items() if normalised(name) != target},
                **self._terms_of_decision(row, options),
                **prediction,
                **self._outcome(int(self.states.labels[row]) if self.states.is_known[row] else None),
                "outcome_state": STATES[self._state_codes[row]],
            }
            for row, prediction in enumerate(encoders.as_objects(*self.rescored(options)))
        ]

    def _target_cells(self, target: Target, texts: list[str | None] | None) -> Any:
        """As the version reads them. A silence that counts as negative is the highest number that is negative."""
        is_known, is_positive = self.states.is_known, self.states.labels == 1
        if target.positive_above is not None:
            posted: Floats = self.chunk.outcome_array()
            return np.where(is_known, np.where(np.isnan(posted), target.positive_above, posted), np.nan)
        negative = next((value for value in target.negative_values if value != THE_REST), target.negative)
        sides = [negative, target.positive_values[0], None]
        if texts is None:
            return np.where(is_known, is_positive, 2), sides
        # A text is out of date if a version that keeps none has since corrected the outcome to the other side.
        positives = set(map(key, target.positive_values))
        side_of = {text: key(text) in positives for text in set(texts) if text}
        return [
            (text if side_of.get(text or "") == side else sides[side]) if known else None
            for text, side, known in zip(texts, is_positive.tolist(), is_known.tolist(), strict=True)
        ]

    def _input_cells(self, feature: Feature) -> Any:
        """Percentages keep their sign, or a version that is trained on them would refuse the feed's."""
        cells = self.inputs[feature.column]
        if feature.unit != "%":
            return cells
        return (writing.as_series(cells).cast(pl.String) + "%").to_list()

    def _group_cells(self, name: str, texts: list[str | None]) -> Any:
        """Scoring takes any cell in a group column. In one that is cut into bands, all but numbers are blank."""
        artifact = self.served.artifact
        if normalised(name) not in map(normalised, artifact.grouping.cuts):
            return texts
        column = SeriesColumn(name, writing.as_series(texts))
        style = learn_style(column, Table([column], len(texts)), None)
        return read_numbers(column, style, Faults(), artifact.missing_codes.keys_in(name)).values

    def given_columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The inputs and the groups, and then the target."""
        artifact, logged = self.served.artifact, self.chunk.groups_by_name()
        texts = {normalised(name): cells for name, cells in logged.items()}
        columns = {feature.column: self._input_cells(feature) for feature in artifact.features}
        own = set(map(normalised, [*columns, *self._columns.groups, artifact.target.column]))
        for name in [*self._columns.groups, *(name for name in logged if normalised(name) not in own)]:
            columns[name] = self._group_cells(name, texts.get(normalised(name), [None] * self.chunk.height))
        target = artifact.target
        return columns, {target.column: self._target_cells(target, texts.get(normalised(target.column)))}

    def _decision_columns(self, reader: LogReader, options: ListingOptions) -> dict[str, Any]:
        probability, threshold = self.decisions["probability"].copy(), self.decisions["threshold"].copy()
        return {"probability": probability, "threshold": threshold, "label": self.labels}

    def own_columns(self, reader: LogReader, options: ListingOptions) -> dict[str, Any]:
        """What the service made of them."""
        columns = {
            "at": pl.Series(self.decisions["at"].copy()).cast(pl.Datetime("us", "UTC")),
            "version": np.full(self.chunk.height, self.served.version),
            **self._decision_columns(reader, options),
            "outcome_state": (self._state_codes, STATES),
        }
        if self.chunk.height and (options.explain or options.reasons):
            batch, wishes = self.rescored(options)
            reader.check_memory(encoders.estimated_bytes(batch, wishes, CSV))
            columns |= {name: own for name, own in encoders.as_columns(batch, wishes).items() if name not in columns}
        return columns


class _OutcomesRows(VersionRows):
    """Logged rows of a model of several outcomes that were all asked one question, or none."""

    def __init__(self, reader: LogReader, served: Served, asked: Served, chunk: Chunk) -> None:
        super().__init__(reader, served, chunk)
        self._asked, self._has_question = asked, not asked.has_several_outcomes

    def _why_not_explained(self, options: ListingOptions) -> str | None:
        """A listing mixes questions, so a row that cannot be explained says so, and refuses none of the others."""
        if self._has_question:
            return self._asked.scorer.why_no_parts if options.explain or options.reasons else None
        return NO_REASONS if options.reasons else None

    def rescored(self, options: ListingOptions) -> tuple[ScoredBatch, PredictOptions]:
        wishes = PredictOptions(model=self.served.label)
        if not self._has_question:
            wishes.explain = options.explain
            return score_outcomes(self.served, decoded_rows(self.served, self.chunk)), wishes
        if not self._asked.scorer.why_no_parts:
            wishes.explain, wishes.reasons = options.explain, options.reasons
        return self._as_told(self._asked), wishes

    def _terms_of_decision(self, row: int, options: ListingOptions) -> dict[str, Any]:
        terms = {"not_explained": why_not} if (why_not := self._why_not_explained(options)) else {}
        if not self._has_question:
            return terms
        return {"positive": self._asked.artifact.target.positive} | super()._terms_of_decision(row, options) | terms

    def _outcome(self, label: int | None) -> dict[str, Any]:
        return {"outcome": label, "outcome_name": None if label is None else self.served.outcomes[label]}

    def _target_cells(self, target: Target, texts: list[str | None] | None) -> Any:
        return np.where(self.states.is_known, self.states.labels, len(target.outcomes)), [*target.outcomes, None]

    def _decision_columns(self, reader: LogReader, options: ListingOptions) -> dict[str, Any]:
        """The probability of each outcome is given only where it was told."""
        if not self.chunk.height:
            return {}
        everywhere = np.zeros(self.chunk.height, np.intp)
        if self._has_question:
            columns = {"positive": (everywhere, [self._asked.artifact.target.positive])}
            columns |= super()._decision_columns(reader, options)
            labels = self.labels
        else:
            reader.check_memory(COPIES_IN_AN_EXPORT * NUMBER.itemsize * len(self.served.outcomes) * self.chunk.height)
            batch, _ = self.rescored(options)
            labels = batch.label.astype(np.int8)
            columns = outcome_columns(batch) | {"label": labels}
        columns["label_name"] = labels.astype(np.intp), list(self._asked.outcomes)
        why_not = self._why_not_explained(options)
        return columns | {"not_explained": (everywhere, [why_not])} if why_not else columns


def rows_of(reader: LogReader, served: Served, chunk: Chunk) -> list[VersionRows]:
    if not served.has_several_outcomes:
        return [VersionRows(reader, served, chunk)]
    parts = list(by_question(served, chunk)) or [(served, chunk)]
    return [_OutcomesRows(reader, served, asked, rows) for asked, rows in parts]
