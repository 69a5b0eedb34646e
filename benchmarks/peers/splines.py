"""A natural cubic spline, in the truncated power basis of Hastie, Tibshirani and Friedman."""


def natural_spline(x, knots):
    """The columns beyond x itself, for one number."""
    last, span = knots[-1], (knots[-1] - knots[0]) ** 2
    tail = max(x - last, 0) ** 3
    cubes = [(max(x - knot, 0) ** 3 - tail) / (last - knot) for knot in knots[:-1]]
    return [(cube - cubes[-1]) / span for cube in cubes[:-1]]
