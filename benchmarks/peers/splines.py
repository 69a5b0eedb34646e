"""A natural cubic spline, in the truncated power basis of Hastie, Tibshirani and Friedman.

Both functions give its columns beyond x itself. For one number, plain Python is quicker than numpy.
"""

import numpy as np


def spline_of_number(x, knots):
    last, span = knots[-1], (knots[-1] - knots[0]) ** 2
    tail = (x - last) ** 3 if x > last else 0.0
    cubes = [((x - knot) ** 3 - tail) / (last - knot) if x > knot else 0.0 for knot in knots[:-1]]
    return [(cube - cubes[-1]) / span for cube in cubes[:-1]]


def spline_of_array(x, knots):
    knots = np.array(knots)[:, None]
    beyond = np.maximum(x - knots, 0)
    cubes = beyond * beyond * beyond
    cubes = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1])
    return ((cubes[:-1] - cubes[-1]) / (knots[-1] - knots[0]) ** 2).T
