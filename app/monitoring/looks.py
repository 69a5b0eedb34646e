"""How much chance an alarm may take, given that it is looked at every week."""

LOOKS_A_YEAR = 52
FALSE_YEARS = 0.01  # For each kind of alarm: the share of quiet years in which it may be raised.
ENOUGH_OUTCOMES = 750  # With fewer, a doubling of the odds could well raise no alarm.


def alpha_for(tests: int) -> float:
    """The level of each of the tests that one look makes for one kind of alarm."""
    return FALSE_YEARS / (LOOKS_A_YEAR * max(tests, 1))
