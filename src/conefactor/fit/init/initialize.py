"""Where a search begins: a named start or the caller's own, with any fixed components put in."""

from typing import Any

import numpy as np

from conefactor.errors import InputError
from conefactor.fit.init import STARTS, weights_for
from conefactor.fit.init.warm_up import softened, warm_up
from conefactor.fit.objective import Objective
from conefactor.fit.problem import WELL_COVERED, Problem
from conefactor.fit.revival import reseeded
from conefactor.fit.rules.mu import factor_floor
from conefactor.fit.solve_weights import least_squares
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.filled import filled

FAR_OFF = 2.0**30  # a caller's W this far from X's scale would overflow float32


def _own(problem: Problem, X: Matrix, dtype: Any) -> list[Any]:
    (W, H), units, xp = problem.given, problem.units, X.device.xp
    if H is not None:
        V = xp.asarray(np.ldexp(H, units.V, dtype=np.float64), dtype).T
    if W is not None:
        largest = np.ldexp(float(W.max()), units.W) if H is not None else 0
        power = units.W if 1 / FAR_OFF < largest < FAR_OFF else -np.frexp(W.max())[1]
        W = xp.asarray(np.ldexp(W, power, dtype=np.float64), dtype)
    if H is None:
        # The loop moves W first, so V has to be good for it already; and positive, for some rules.
        rough, W = weights_for(X.T, W)
        P = filled(X, dtype).T.matmul(W).astype(np.float64)
        return [W, (0.99 * least_squares(X.device, P, X.gram(W))[0] + 0.01 * rough).astype(dtype)]
    if W is None:
        W, balanced = weights_for(X, V)
        W *= balanced.sum(axis=0) / xp.maximum(V.sum(axis=0), np.finfo(dtype).tiny)
    return [W, V]


def _with_fixed(X: Matrix, W: Any, V: Any, known: Any, in_place: bool) -> list[Any]:
    """Each known component takes the place of the most similar one, or else of the first ones."""
    xp, count = X.device.xp, known.shape[1]
    G = X.gram(xp.hstack((known, V)))
    norms = np.sqrt(G.diagonal()) + 1e-150
    order = list(range(V.shape[1]))
    if not in_place:
        likeness = (G / np.outer(norms, norms))[:count, count:]
        places = [0] * count
        for _ in range(count):
            row, place = np.unravel_index(likeness.argmax(), likeness.shape)
            places[row], likeness[row], likeness[:, place] = int(place), -1, -1
        order = places + sorted(set(order) - set(places))
    W, V = W[:, order], V[:, order]
    ratios = np.where(G.diagonal()[:count] > 0, norms[count:][order[:count]] / norms[:count], 0)
    W[:, :count] *= xp.asarray(ratios, W.dtype)
    V[:, :count] = known
    return [W, V]


def _balance(W: Any, V: Any, goal: Objective, device: Any) -> None:
    """Rescale each free component to its least penalty, which the rules would do only slowly."""
    (a, b), (c, d) = (
        (
            penalty.l1 * device.to_host(F.sum(axis=0)),
            penalty.l2 * device.to_host((F * F).sum(axis=0)),
        )
        for F, penalty in ((W, goal.on_W), (V, goal.on_V))
    )
    t = np.exp2(np.linspace(-12, 12, 385))[:, None]
    best = t[(a * t + b * t * t / 2 + c / t + d / (t * t) / 2).argmin(axis=0), 0]
    best[((a + b) * (c + d) == 0) | (np.arange(len(best)) < goal.fixed)] = 1
    W *= device.xp.asarray(best, W.dtype)
    V /= device.xp.asarray(best, W.dtype)


def beginning(problem: Problem, X: Matrix, init: Any, rng: np.random.Generator) -> list[Any]:
    """[W, V] for X, which is the problem's matrix or the nonempty part of it."""
    dtype, goal = problem.precisions[0].dtype, problem.goal
    own = isinstance(init, tuple | list)
    if init is None:
        spectral = "nndsvda" if problem.rule.needs_positive_start and goal.beta == 2 else "nndsvd"
        init = spectral if problem.k <= min(X.shape) else "random"
    elif not own and init not in STARTS:
        raise InputError(f"init is {init!r}; it must be one of {', '.join(STARTS)}, or (W, H).")
    soft = X if own else softened(problem, X.rough() or X)
    pair = _own(problem, X, dtype) if own else STARTS[init](soft, problem.k, dtype, rng)
    if problem.fixed is not None:
        known = np.ldexp(problem.fixed, problem.units.V, dtype=np.float64)
        pair = _with_fixed(X, pair[0], pair[1], X.device.xp.asarray(known, dtype).T, own)
    # A multiplicative rule would take too long to raise a zero component. A penalty may want it.
    revive = own and problem.rule.needs_positive_start and not (goal.on_W or goal.on_V)
    stuck = range(goal.fixed, problem.k) if revive else ()
    if zero := [c for c in stuck if not pair[1][:, c].any()]:
        pair = reseeded(X, pair[0], pair[1], zero, True)
    if own and problem.rule.needs_positive_start:
        # The rule moves a zero as if it were at the floor, so the model has to see it there too.
        for F, held in zip(pair, (0, goal.fixed), strict=True):
            F[:, held:] = X.device.xp.maximum(F[:, held:], factor_floor(dtype))
    if not own and (goal.beta != 2 or problem.data.coverage < WELL_COVERED):
        warm_up(problem, X, soft, pair)
    if goal.on_W and goal.on_V and not own:
        _balance(pair[0], pair[1], goal, X.device)
    return pair
