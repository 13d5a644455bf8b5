"""The nearest point of a cone, in rationals, by Lawson and Hanson's active sets.

Without rounding the method always ends, and its answer is a proof either way: the weights rebuild
the point, or what they leave over is positive on the point and on no generator.
"""

from collections.abc import Iterable

from flint import fmpq, fmpq_mat

from conefactor.geometry import rational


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
