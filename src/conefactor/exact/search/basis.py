"""Restarted local search, in floats, for nonnegative factors whose inner size is the rank.

Beside Levenberg-Marquardt steps, two descents move one vertex or one facet of the simplex at a
time, each by linear programs.

Vavasis (2009, section 4) updates Q to Q + f zᵀ. Moving vertex i is f = e_i. In terms of the present
factors, with zᵀ = yᵀ Q and D = 1 + y_i > 0, that is

    H[i] <- H[i] + yᵀ H,    W <- W - W[:, i] yᵀ / D.

Moving facet i is the same on the transposed product, and amounts to z = Qᵀ e_i. (The paper prints
Q⁻ᵀ e_i, which moves every facet.) The paper leaves scaling and stopping open: we balance the
factors after each move, and stop when a round of moves gains little.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy.linalg
import scipy.sparse

from conefactor.arrays import Floats
from conefactor.clock import Clock
from conefactor.fit.basis_change import Pair, descend, rotated_start
from conefactor.geometry.linear_program import LinearProgram

# The LPs cannot resolve a smaller violation; Newton's method supplies the last digits.
_NEARLY_SOLVED = 1e-15
_BISECTIONS = 10
_REACH = 10.0  # bounds y, and D from both sides, so that no move makes Q nearly singular


def truncated_svd(Y: Floats, k: int) -> Pair:
    U, values, Vt = np.linalg.svd(Y, full_matrices=False)
    roots = np.sqrt(np.maximum(values[:k], 1e-16 * values[0]))
    return Pair(U[:, :k] * roots, Vt[:k].T * roots)


def local_minima(svd: Pair, method: str, clock: Clock, seed: int) -> Iterator[Pair]:
    """The ends of descents from ever new starts, until the clock raises ``OutOfTime``."""
    rng = np.random.default_rng(seed)
    for attempt in itertools.count():
        clock.check()
        if attempt % 3 == 0:
            start = _inscribed_start(svd, rng)
        elif attempt % 3 == 1:
            start = _inscribed_start(svd.T, rng).T
        else:
            start = rotated_start(svd, rng)
        yield DESCENTS[method](start, clock)


def independent_rows(W: Floats) -> list[int]:
    """k rows far from dependent: the longest, then the longest across it, and so on."""
    order = scipy.linalg.qr(W.T, mode="r", pivoting=True, check_finite=False)[1]
    return [int(i) for i in order[: W.shape[1]]]


def _inscribed_start(svd: Pair, rng: np.random.Generator) -> Pair:
    """A large simplex of data points: it lies in the outer polytope, but misses some points."""
    weights = rng.random(len(svd.W))
    return svd.changed(svd.W[independent_rows(svd.W * weights[:, None])])


def _descend_by_moves(move: Callable[[Pair, int, Clock], Floats], pair: Pair, clock: Clock) -> Pair:
    k = pair.W.shape[1]
    history = [pair.violation()]
    while len(history) < 4 or history[-1] < 0.9 * history[-4]:
        for _ in ("vertices", "facets"):
            for i in range(k):
                if clock.left:
                    Q = np.eye(k)
                    Q[i] += move(pair, i, clock)
                    pair = pair.changed(Q)
            pair = pair.T
        history.append(pair.violation())
        if history[-1] < _NEARLY_SOLVED:
            return descend(pair, deadline=clock.deadline)
    return pair


def _changes(pair: Pair, i: int) -> tuple[Floats, scipy.sparse.csr_array]:
    """Row i of H and the other columns of W, and their slopes in y, leaving D aside."""
    W, V = pair.W, pair.V
    others = np.delete(np.eye(W.shape[1]), i, axis=0)
    values = np.concatenate([V[:, i], (W @ others.T).ravel()])
    in_w = scipy.sparse.kron(scipy.sparse.coo_array(-W[:, [i]]), others)
    return values, scipy.sparse.vstack([V, in_w], format="csr")


def _lift_lowest(pair: Pair, i: int, clock: Clock) -> Floats:
    """The paper's move: it lifts the lowest entry that it changes, by bisection."""
    n, k = pair.V.shape
    values, slopes = _changes(pair, i)
    A = np.vstack([slopes.toarray(), np.zeros((1, k))])
    values = np.append(values, pair.W[:, i].min())  # column i of W is only divided by D
    lower = np.where(np.arange(k) == i, 1 / _REACH - 1, -_REACH)
    best = np.zeros(k)
    low, high = 0.0, max(-values.min(), 0.0)
    for step in range(_BISECTIONS if high else 0):
        mu = (low + high) / 2 if step else 0.0
        A[n:-1, i] = values[n:-1] + mu  # W >= -mu, multiplied through by D
        A[-1, i] = mu
        found = LinearProgram(A, -mu - values, lower=lower, upper=_REACH).solve(clock.left)
        if found.status != "optimal":
            low = mu
        elif step:
            best = found.x
            high = mu
        else:
            return found.x
    return best


def _lift_sum(pair: Pair, i: int, clock: Clock) -> Floats:
    """The repaired move: it keeps D = 1 and minimises the sum of the negative entries.

    The lowest entry soon cannot be lifted by any one move, while the sum still can; and with D
    fixed a move is a single LP. Its dual has only k rows, and y is minus that one's multipliers.
    """
    values, slopes = _changes(pair, i)
    others = np.arange(slopes.shape[1]) != i
    found = LinearProgram(slopes.T[others], 0, 0, cost=values, upper=1).solve(clock.left)
    y = np.zeros(len(others))
    if found.status == "optimal":
        y[others] = -found.duals
    return y


DESCENTS: dict[str, Callable[[Pair, Clock], Pair]] = {
    "levenberg_marquardt": lambda pair, clock: descend(pair, deadline=clock.deadline),
    "vavasis": partial(_descend_by_moves, _lift_lowest),
    "shear": partial(_descend_by_moves, _lift_sum),
}
