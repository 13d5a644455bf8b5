"""Cones in rationals: the nearest point, membership and extreme rays.

Floats guess which generators a point uses, and Lawson and Hanson's active sets settle it.
Without rounding the method always ends, and its answer is a proof either way: the weights rebuild
the point, or what they leave over is positive on the point and on no generator.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from flint import fmpq, fmpq_mat

from conefactor.arrays import Booleans, Floats, Integers
from conefactor.geometry import rational
from conefactor.geometry.nearest import Nearest, nearest
from conefactor.geometry.rational import Numbers

# Nonnegative generators cannot cancel, so no rounding moves a point this far from their cone.
FAR_OUTSIDE = 1e-6


def nearest_weights(generators: fmpq_mat, point: fmpq_mat, guess: Iterable[int] = ()) -> fmpq_mat:
    """The 1 x r weights >= 0 that bring ``weights * generators`` nearest to a 1 x d point.

    ``guess`` lists generators that are likely to be used; a right one leaves a single solve.
    """
    used = list(guess)
    used = [used[i] for i in rational.echelon(rational.take(generators, used).transpose())[1]]
    weights = dict.fromkeys(used, fmpq(0))
    while True:
        basis = rational.take(generators, weights)
        free = (basis * basis.transpose()).solve(basis * point.transpose()).transpose()
        moves = list(zip(weights, weights.values(), free.entries(), strict=True))
        if blocked := [(old / (old - new), i) for i, old, new in moves if new < 0]:
            share, first = min(blocked)
            weights = {i: old + share * (new - old) for i, old, new in moves if i != first}
            continue
        weights = {i: new for i, _, new in moves if new > 0}
        slopes = (generators * (point - free * basis).transpose()).entries()
        if not any(slope > 0 for slope in slopes):
            return rational.to_flint([[weights.get(i, 0) for i in range(len(slopes))]])
        weights[slopes.index(max(slopes))] = fmpq(0)


def supports(guess: Nearest) -> list[tuple[int, ...]]:
    """For each point, the generators that its float weights use."""
    columns, starts = guess.weights.indices.tolist(), guess.weights.indptr.tolist()
    return [tuple(sorted(columns[a:b])) for a, b in pairwise(starts)]


def contains(generators: fmpq_mat, points: Numbers | Integers, guess: Nearest) -> Booleans:
    """Which rows of an array of integers or rationals lie in the cone."""
    inside = np.zeros(len(points), bool)
    plain = rational.is_nonnegative(generators)
    groups = defaultdict(list)
    for i, support in enumerate(supports(guess)):
        if not (plain and guess.distances[i] > FAR_OUTSIDE):
            groups[support].append(i)
    for support, rows in groups.items():  # one solve for all the points that share a guess
        basis = rational.take(generators, support).transpose()
        solved = rational.solve(basis, rational.to_flint(points[rows].T))
        if solved is not None:
            inside[rows] = (rational.to_array(solved) >= 0).all(axis=0)
        for i in np.compress(~inside[rows], rows):
            point = rational.to_flint(points[[i]])
            inside[i] = nearest_weights(generators, point, support) * generators == point
    return inside


def extreme_rays(generators: Numbers | Integers, units: Floats, guess: list[int]) -> Integers:
    """The extreme rows, from a guess at them; of rows that point one way, the first."""
    directions = [rational.primitive(row) for row in generators.tolist()]
    first = {direction: i for i, direction in reversed(list(enumerate(directions)))}

    def within(rays: list[int], rows: list[int]) -> Booleans:
        floats = nearest(units[rays], units[rows])
        return contains(rational.to_flint(generators[rays]), generators[rows], floats)

    rays = sorted({first[directions[i]] for i in guess})
    rest = sorted(set(first.values()) - set(rays))
    rays = sorted(rays + np.compress(~within(rays, rest), rest).tolist())
    if rational.to_flint(generators[rays]).rank() == len(rays):
        return np.array(rays)
    doubtful = np.array(rays)
    if (generators[rays] >= 0).all():
        distances = nearest(units[rays], units[rays], np.arange(len(rays))).distances
        doubtful = doubtful[distances <= FAR_OUTSIDE]
    for ray in doubtful[::-1].tolist():
        others = [i for i in rays if i != ray]
        if within(others, [ray])[0]:
            rays = others
    return np.array(rays)
