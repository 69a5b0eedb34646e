"""Whether a decision settled which rows got an outcome, as when only accepted loans can default."""

from app.findings import percent
from app.numerics.arrays import Bools, Floats, sum_by
from app.numerics.intervals import Proportion, critical_value, wilson

FAR_MORE_OFTEN = 2  # Times, between the nearer ends of the two shares' intervals.
CONFIDENCE = 0.95


def selective_outcomes(is_flagged: Bools, is_known: Bools, counts: Floats | None) -> str | None:
    """A sentence that gives both shares, if outcomes are known far more often on one side of the threshold."""
    unknown, known = sum_by(2 * is_flagged + is_known, counts, 4).reshape(2, 2).T
    sizes = known + unknown
    if not sizes.all():
        return None
    others, flagged = (Proportion(float(known[side] / sizes[side]), float(sizes[side])) for side in (0, 1))
    less, more = (wilson(share, critical_value(CONFIDENCE)) for share in sorted([others, flagged]))
    if (more.low or 0) <= FAR_MORE_OFTEN * (less.high or 0):
        return None
    shares = f"{percent(flagged.value)} of the flagged rows, but {percent(others.value)} of the rest"
    return f"The outcome is known for {shares}."
