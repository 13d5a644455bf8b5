"""Where a run begins: a named start or the caller's own, made to suit the model."""

import numpy as np

from conefactor.arrays import Array, FloatType, Integers
from conefactor.errors import InputError
from conefactor.fit.init import STARTS, Start, default_start, weights_for
from conefactor.fit.init.low_rank import low_rank
from conefactor.fit.init.robust import robust_start
from conefactor.fit.init.warm_up import (
    BLUR,
    blur_in_place,
    on_low_rank,
    through_tempered,
    unconstrained,
    warm_up,
)
from conefactor.fit.moves import reseeded
from conefactor.fit.problem import UNEVEN, WELL_COVERED, Problem
from conefactor.fit.rules import Rules
from conefactor.fit.rules.mu import factor_floor
from conefactor.fit.rules.projected import Projected
from conefactor.kernels.device import gram, to_host
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.filled import filled
from conefactor.model import Factor, Factors, Model
from conefactor.model.losses import Huber

FAR_OFF = 30  # powers of two: a caller's start this far from X's scale would overflow float32


def _converted(X: Matrix, F: Array, power: int | Integers, dtype: FloatType) -> Array:
    return X.device.xp.asarray(np.ldexp(F, power, dtype=np.float64), dtype)


def _from_W(X: Matrix, W: Array, dtype: FloatType) -> Factors:
    """The loop moves W first, so V has to be good for it already; and positive, for some rules."""
    rough, W = weights_for(X.T, _converted(X, W, -np.frexp(W.max())[1], dtype))
    P = filled(X, dtype).T.matmul(W).astype(np.float64)
    V = 0.99 * X.device.least_squares(P, gram(W))[0] + 0.01 * rough
    return Factors(W, V.astype(dtype))


def _own(problem: Problem, X: Matrix, dtype: FloatType) -> Factors:
    W, H, units = problem.start.W, problem.start.H, problem.units
    if H is None:
        assert W is not None
        return _from_W(X, W, dtype)
    if W is None:
        V = _converted(X, H, units.V, dtype).T
        W, balanced = weights_for(X, V)
        W *= balanced.sum(axis=0) / X.device.xp.maximum(V.sum(axis=0), np.finfo(dtype).tiny)
        return Factors(W, V)
    of_W, of_V = np.frexp(W.max(axis=0))[1] + units.W, np.frexp(H.max(axis=1))[1] + units.V
    size = max((of_W + of_V)[W.any(axis=0) & H.any(axis=1)], default=0)
    excess = size if abs(size) > FAR_OFF else 0  # of all W H
    moved = np.where(of_W - excess > FAR_OFF, of_W - excess, 0)  # from a component's W to its V
    W = _converted(X, W, units.W - excess - moved, dtype)
    return Factors(W, _converted(X, H.T, units.V + moved, dtype))


def _placed(X: Matrix, F: Array, other: Array, known: Array, in_place: bool) -> tuple[Array, Array]:
    """Each known column takes the place of F's most similar one, or else of the first ones."""
    xp, count = X.device.xp, known.shape[1]
    G = gram(xp.hstack((known, F)))
    norms = np.sqrt(G.diagonal()) + 1e-150
    order = list(range(F.shape[1]))
    if not in_place:
        likeness = (G / np.outer(norms, norms))[:count, count:]
        places = [0] * count
        for _ in range(count):
            row, place = np.unravel_index(likeness.argmax(), likeness.shape)
            places[row] = int(place)
            likeness[row] = likeness[:, place] = -1
        order = places + sorted(set(order) - set(places))
    F, other = F[:, order], other[:, order]
    ratios = np.where(G.diagonal()[:count] > 0, norms[count:][order[:count]] / norms[:count], 0)
    other[:, :count] *= xp.asarray(ratios, F.dtype)
    F[:, :count] = known
    return F, other


def _with_fixed(problem: Problem, X: Matrix, start: Factors, in_place: bool) -> Factors:
    W, V = start
    fixed, units = problem.fixed, problem.units
    if fixed.H is not None:
        V, W = _placed(X, V, W, _converted(X, fixed.H, units.V, V.dtype).T, in_place)
    if fixed.W is not None:
        known_V = V[:, : problem.model.V.fixed]
        known_W = _converted(X, fixed.W, units.W, W.dtype)
        W, V = _placed(X, W, V, known_W, in_place or fixed.H is not None)
        V[:, : known_V.shape[1]] = known_V
    return Factors(W, V)


def _positive(X: Matrix, start: Factors, rules: Rules) -> Factors:
    """A caller's start, without the zeros that a multiplicative rule could not leave."""
    model = rules.model
    # It would take too long to raise a zero component. But a penalty may want it at zero.
    free = () if model.penalised else range(model.fixed, start.V.shape[1])
    if zero := [c for c in free if not start.V[:, c].any()]:
        start = reseeded(X, start, zero, True)
    # The rule moves a zero as if it were at the floor, so the model has to see it there too.
    for F, rule in zip(start, rules, strict=True):
        free_part = F[:, rule.model.fixed :]
        free_part[:] = X.device.xp.maximum(free_part, factor_floor(F.dtype))
    return start


def _covering(X: Matrix, start: Factors, model: Model) -> Factors:
    """A caller's start, blurred if its zeros leave entries of X with a loss beyond all bounds."""
    blurred = Factors(start.W.copy(), start.V.copy())
    blur_in_place(X, blurred, BLUR / 10, model)
    as_given, with_blur = (X.divergence(W, V, model.loss) for W, V in (start, blurred))
    return start if as_given <= 2 * with_blur else blurred


def _balance(X: Matrix, start: Factors, model: Model) -> None:
    """Rescale each free component to its least l1 and l2, which the rules would do only slowly."""
    t = np.exp2(np.linspace(-12, 12, 385))[:, None]
    costs = []
    for F, own, scale in (start.W, model.W, t), (start.V, model.V, 1 / t):
        l1, l2 = own.bound(Factor(F))[:2]
        sums, squares = to_host(F.sum(axis=0)), to_host((F * F).sum(axis=0))
        costs.append(l1 * sums * scale + l2 * squares * scale * scale / 2)
    best = t[(costs[0] + costs[1]).argmin(axis=0), 0]
    best[(costs[0][0] == 0) | (costs[1][0] == 0)] = 1
    best[: model.fixed] = 1
    W, V = start
    W *= X.device.xp.asarray(best, W.dtype)
    V /= X.device.xp.asarray(best, W.dtype)


def _meet_constraints(X: Matrix, start: Factors, rules: Rules) -> None:
    """Project each constrained factor, and rescale the other so that components keep their size."""
    for F, other, rule in zip(start, start[::-1], rules, strict=True):
        if rule.model.constraint:
            before = F.sum(axis=0)
            F[:] = rule.begin(X, F).values
            after = F.sum(axis=0)
            ratios = np.divide(before, after, out=np.ones_like(after), where=before * after > 0)
            other[:, rules.model.fixed :] *= ratios[rules.model.fixed :]


def _start(problem: Problem, X: Matrix) -> Start:
    name = problem.settings.init
    usual = problem.data.least_weight >= UNEVEN and not isinstance(problem.model.loss, Huber)
    if name is None and problem.shrinks and usual and 1 < problem.k <= min(X.shape):
        return STARTS["basis_change"]  # the priors are learnt best away from the boundary
    if name is None:
        positive = problem.rules.need_positive_start and problem.model.loss.quadratic
        return STARTS["nndsvda"] if positive and problem.k <= min(X.shape) else default_start
    if not isinstance(name, str) or name not in STARTS:
        raise InputError(f"init is {name!r}; it must be one of {', '.join(STARTS)}, or (W, H).")
    return STARTS[name]


def _named(problem: Problem, X: Matrix, rng: np.random.Generator) -> Factors:
    model = problem.model
    make = _start(problem, X)

    def plain_start(Y: Matrix) -> Factors:
        start = make(Y.tf32() or Y, problem.k, problem.precisions[0].dtype, rng)
        return _with_fixed(problem, X, start, False)

    def balanced(start: Factors) -> Factors:
        if model.W.penalties and model.V.penalties and model.plain:
            _balance(X, start, model)
        return start

    if isinstance(model.loss, Huber) and make is default_start and problem.k <= min(X.shape):
        return balanced(_with_fixed(problem, X, robust_start(problem, X, rng), False))
    direct = model.loss.quadratic and (problem.shrinks or problem.data.coverage >= WELL_COVERED)
    if X.squares and not direct:
        return balanced(warm_up(problem, X, plain_start, rng))
    free = problem.by_products and model.plain and problem.settings.init is None
    if free and (small := low_rank(problem, X, rng)):
        return on_low_rank(problem, small, lambda: balanced(plain_start(small)))
    return balanced(plain_start(X))


def initialize(problem: Problem, X: Matrix, rng: np.random.Generator) -> Factors:
    """A start for X, which is the problem's matrix or the nonempty part of it."""
    if not problem.start and problem.data.least_weight < UNEVEN**2:
        start = through_tempered(problem, X, lambda mild: _named(problem, mild, rng))
    elif not problem.start:
        start = _named(problem, X, rng)
    else:
        start = _with_fixed(problem, X, _own(problem, X, problem.precisions[0].dtype), True)
        if problem.model.loss.steep and any(F.min() == 0 for F in start):
            start = _covering(X, start, problem.model)
        if problem.rules.need_positive_start:
            start = _positive(X, start, problem.rules)
    if not problem.start and any(isinstance(rule, Projected) for rule in problem.rules):
        start = unconstrained(problem, X, start)
    _meet_constraints(X, start, problem.rules)
    return start
