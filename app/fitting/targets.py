"""The outcomes that a training models: which they are, and that the rows have each."""

from app.errors import OneClass, listing, quote
from app.evaluation.observations import target_from
from app.fitting.options import TrainOptions
from app.numerics.arrays import Bools, Ints, sum_by
from app.tables.columns import Table
from app.tables.missing import MissingCodes
from app.tables.outcomes import Target
from app.tables.several_outcomes import learn_outcomes


def learn_target_of(table: Table, options: TrainOptions, missing: MissingCodes) -> Target:
    name, kind = options.outcome_column, options.fit_method.outcomes
    if kind == "yes/no":
        return target_from(table, name, options, missing)
    return learn_outcomes(table[name], options.order, missing.keys_in(name), are_ordered=kind == "ordered")


def baseline_outcome(target: Target, options: TrainOptions) -> str | None:
    """Only unordered outcomes have one."""
    if options.fit_method.outcomes != "unordered":
        return None
    asked = options.reference_outcome
    return target.outcomes[0 if asked is None else target.positions_of([asked], "reference")[0]]


def check_every_outcome(labels: Bools | Ints, target: Target) -> None:
    """`labels` are those of the usable rows."""
    names = target.outcomes or [target.negative, target.positive]
    sizes = dict(zip(names, sum_by(labels.astype(int), None, len(names)), strict=True))
    present, absent = [name for name in names if sizes[name]], [name for name in names if not sizes[name]]
    if len(present) == 1:
        raise OneClass(f"Every usable row of {quote(target.column)} is {quote(present[0])}; none is {listing(absent)}.")
    if absent:
        raise OneClass(
            f"No usable row of {quote(target.column)} is {listing(absent)}, so its chance cannot be estimated. Name it "
            "in `missing_values`, and leave it out of any `order`."
        )
