"""The best W for given components, for all rows at once.

With no penalty but l1 and l2, one call of an exact solver gives it: nonnegative least squares, or
Newton's method on each row. Any other model is bounded at the present W, the bound is solved in the
same way, and that is repeated until W stands still.
"""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from conefactor.arrays import FLOAT64, Array
from conefactor.errors import ConefactorWarning, InputError
from conefactor.fit import options
from conefactor.fit.learning.parameter import estimated, first_guess, sample_of, share_spent
from conefactor.fit.learning.shrinkage import Shrinkage
from conefactor.fit.learning.volume import has_volume
from conefactor.fit.options import Terms
from conefactor.fit.problem import units_for
from conefactor.fit.rough_weights import rough_weights
from conefactor.fit.rules import rule_for
from conefactor.fit.rules.anls import ANLS
from conefactor.fit.rules.newton import Newton
from conefactor.fit.rules.projected import Projected
from conefactor.kernels.device import gram, independent
from conefactor.kernels.runtime.threads import all_cores
from conefactor.matrix.input.checks import measured_factor
from conefactor.matrix.prepare import Prepared, prepare
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.filled import filled
from conefactor.matrix.storage.support import Needs
from conefactor.model import Factor, FactorModel, Factors, Loss, Model

NEWTON_STEPS = 1000  # ten are usual; a non-convex row can take hundreds
ROUNDS = 10_000  # of bounds
STILL = 1e-10  # of W's length: a next move that is expected to be shorter is not made
POLISH = 10  # scaled gradient steps after a fit
NEARLY_STILL = 1e-6  # for scaled gradient steps, which would take thousands more
EM_ROUNDS, EM_STILL = 30, 0.03  # for W's prior: at most, and the change of noise that ends them

Solver = Callable[[Factor], tuple[Array, int]]  # the bound's minimum, and the rows that failed


def _settled(
    solve: Solver, W: Array, still: float = STILL, rounds: int = ROUNDS
) -> tuple[Array, int]:
    """Solve bound after bound, with Nesterov's momentum, which restarts whenever W turns back."""
    ahead = W
    run = last_length = 0.0
    for _ in range(rounds):
        moved, failures = solve(Factor(ahead))
        step = moved - ahead
        length = float(np.linalg.norm(step))
        if length * length <= still * last_length * np.linalg.norm(moved):
            return moved, failures
        run = run + 1 if last_length and np.vdot(step, moved - W) > 0 else 0
        ahead = np.maximum(moved + run / (run + 3) * (moved - W), moved / 2)
        W = moved
        last_length = length
    return W, len(W)


def _by_least_squares(X: Matrix, V: Factor, rule: ANLS, start: Array | None) -> tuple[Factor, int]:
    xp = X.device.xp
    W = xp.zeros((X.shape[0], V.values.shape[1])) if start is None else start
    if not (X.complete and rule.loss.quadratic):
        W, failures = _settled(lambda F: rule.solve(F, rule.parts(X, F, V, False)), W)
        return Factor(W), failures
    parts = rule.parts(X, Factor(W), V, False)
    if rule.model.plain:
        W, failures = rule.solve(Factor(W), parts)
    else:
        W, failures = _settled(lambda F: rule.solve(F, parts), W)
    return Factor(W, cross=float(xp.einsum("ic,ic->", parts.P, W))), failures


def _objective(X: Matrix, W: Array, V: Array, rule: Newton) -> float:
    return X.divergence(W, V, rule.loss) + rule.model.penalty(Factor(W))


def _by_newton(X: Matrix, V: Array, rule: Newton, start: Array | None) -> tuple[Factor, int]:
    def solve(F: Factor) -> tuple[Array, int]:
        return X.solve_rows(F.values, V, rule.row_problem(F, NEWTON_STEPS))

    if not rule.model.plain:
        if start is None:
            start = best_weights(X, V, rule.loss, FactorModel()).values
        once = all(penalty.is_own_bound for penalty in rule.model.penalties)
        W, failures = solve(Factor(start)) if once else _settled(solve, start)
        return Factor(W), failures
    unique = start is not None and rule.loss.strictly_convex and X.complete and independent(gram(V))
    problem = rule.row_problem(Factor(V), NEWTON_STEPS)  # l1 and l2 are the same at any factor
    W, failures = X.solve_rows(start if unique or rule.model.fixed else None, V, problem)
    if start is not None and not rule.loss.strictly_convex:
        # The local minimum that is reached from scratch may be the worse one.
        before, after = (_objective(X, F, V, rule) for F in (start.astype(np.float64), W))
        if not after <= before * (1 + 1e-9):
            W, failures = X.solve_rows(start, V, problem)
    return Factor(W), failures


def _by_projection(X: Matrix, V: Array, rule: Projected, start: Array | None) -> tuple[Factor, int]:
    def solve(F: Factor) -> tuple[Array, int]:
        F = rule.begin(X, F.values)
        return rule.improve(F, rule.parts(X, F, Factor(V), False), 0.0).values, 0

    if start is not None:  # the loop has taken these same steps until they gained nothing
        return Factor(_settled(solve, start, NEARLY_STILL, POLISH)[0]), 0
    start = best_weights(X, V, rule.loss, FactorModel()).values
    start += 1e-3 * start.mean(axis=1, keepdims=True)
    W, failures = _settled(solve, start, NEARLY_STILL, ROUNDS // 5)
    return Factor(W), failures


def best_weights(
    X: Matrix, V: Array, loss: Loss, model: FactorModel, start: Array | None = None
) -> Factor:
    """The optimal W for V, both float64.

    A start holds any fixed columns. Otherwise it only saves time, and a plain model does not use it
    where it could change the answer, unless that would leave W worse than the start.
    """
    if start is not None and not model.plain:
        start = start.astype(np.float64, copy=False)
    if model.constraint and not loss.smooth:
        W, failures = _by_projection(X, V, Projected(X.device, loss, model), start)
    elif model.constraint or (loss.quadratic and X.complete):
        W, failures = _by_least_squares(X, Factor(V), ANLS(X.device, loss, model), start)
    else:
        W, failures = _by_newton(X, V, Newton(X.device, loss, model), start)
    if failures:
        warnings.warn(
            f"{failures:,} rows of W did not meet the conditions for a minimum; they hold the best "
            "weights found. Nearly equal components are the usual cause.",
            ConefactorWarning,
            stacklevel=3,
        )
    return W


def shrunk_weights(data: Prepared, V: Array, model: Model) -> Array:
    """The best W under a prior that is learnt from X's own rows. The model is in X's units."""
    X, loss = data.matrix, model.loss
    W = X.device.least_squares(filled(X, FLOAT64).matmul(V), gram(V))[0]
    W += 0.01 * W.mean(axis=0)
    shrinkage = Shrinkage(X, loss, Factors(W, V), data, given=True)
    for done in range(EM_ROUNDS):
        W = best_weights(X, V, loss, model.W.plus(shrinkage.priors[0]), W).values
        if shrinkage.relearn(Factors(W, V), X.divergence(W, V, loss)) < EM_STILL and done >= 3:
            break
    return W


def weights_in(data: Prepared, V: Array, model: Model, shrink: bool) -> Array:
    """W for V, under a model in the matrix's units whose loss may lack its parameter."""

    def solved(loss: Loss) -> Array:
        if shrink and data.has_gaps and data.stats.positives:
            return shrunk_weights(data, V, model._replace(loss=loss))
        start = rough_weights(data, V, loss, model.W)
        return best_weights(data.matrix, V, loss, model.W, start).values

    loss = first_guess(model.loss, data)
    W = solved(loss)
    if not model.loss.unknown:
        return W
    cells = sample_of(data, data.matrix)
    for _ in range(EM_ROUNDS):
        earlier, loss = loss, estimated(loss, data, cells, Factors(W, V), share_spent(data, W))
        if abs(loss.parameter / earlier.parameter - 1) < EM_STILL:
            break
        W = solved(loss)
    return W


def solve_weights(
    X: object,
    H: ArrayLike,
    *,
    loss: str | float | Loss = "frobenius",
    loss_parameter: float | None = None,
    missing: str | None = None,
    shrink: bool = True,
    weights: object = None,
    uncertainty: object = None,
    negatives: str | None = None,
    l1: float = 0.0,
    l2: float = 0.0,
    on_W: Terms = None,
    device: str | None = None,
) -> Array:
    """The W >= 0 that fits X ≈ W H best, for components H that are given.

    Every row is solved until its optimality conditions hold. It is solved apart from the others,
    unless ``on_W`` couples them or something is learnt from them all: the shrinkage of incomplete
    data, or a loss's parameter. Where the loss is not convex, the answer is a local minimum.

    Args:
        X: samples x features, in any form that ``factorize`` takes.
        H: k x features.
        loss, loss_parameter, missing, shrink, weights, uncertainty, negatives, on_W, device: as for
            ``factorize``.
        l1, l2: add ``l1 * W.sum() + l2 * (W**2).sum() / 2`` to the loss.

    Returns:
        W, samples x k; float32 if X is, and otherwise float64.

    Example:
        >>> solve_weights([[2.0, 3.0, 5.0]], [[1, 0, 1], [0, 1, 1]]).round(6)
        array([[2., 3.]])
    """
    l1, l2 = options.amount(l1, "l1"), options.amount(l2, "l2")
    model = Model(options.loss(loss, loss_parameter), options.factor_model(on_W, "on_W", l1, l2))
    if has_volume(model):
        raise InputError("MinVolume chooses among components, but H is given here. Leave it out.")
    if model.W.constraint:
        rule_for(model.loss, model.W, None, "W")  # it refuses if no rule can keep the constraint
    with all_cores():
        data = prepare(
            X,
            missing=missing,
            weights=options.weights(weights, uncertainty, model.loss),
            negatives=negatives,
            repeated=False,
            device=device,
            streamed=True,
            needs=Needs(model),
        )
        options.check_zeros(data, model.loss)
        H, largest = measured_factor(H, "H", (None, data.matrix.shape[1]), data.column_names)
        data.matrix.check_room(options.count(len(H), "The number of rows of H", options.MAX_K))
        options.check_l1_selects(l1, model.loss, H, data)
        units = units_for(data, model, largest)
        if abs(units.V) < 10 and not model.W.holds_scale:  # near enough; a copy is saved
            units = units._replace(V=0)
        xp = data.matrix.device.xp
        V = xp.asarray(np.ldexp(H, units.V, dtype=float) if units.V else H, np.float64).T
        W = weights_in(data, V, model.in_units(units), options.flag(shrink, "shrink"))
        return data.export(xp.ldexp(W, -units.W, out=W).astype(data.dtype, copy=False))
