"""From a run to a result: exact weights, order, the caller's units, and what to report."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from conefactor.errors import ConefactorWarning
from conefactor.fit.loop import Run
from conefactor.fit.options import loss_name
from conefactor.fit.problem import Problem
from conefactor.fit.redundancy import even_grams, redundant_components
from conefactor.fit.revival import dead_components
from conefactor.fit.rules.mu import factor_floor
from conefactor.fit.solve_weights import best_weights
from conefactor.matrix.storage.base import Matrix, row_runs
from conefactor.results import Factorization

CANCELLED = 1e-9  # an error this far below ‖X‖² has too few digits left, and is summed directly


def frobenius_loss(
    X: Matrix, W: Any, V: Any, grams: tuple[Any, Any] | None = None, cross: float | None = None
) -> float:
    """Half the weighted squared error."""
    if X.complete and (error := X.divergence_by_grams(W, V, grams, cross)) > CANCELLED * X.squares:
        return error
    return X.divergence(W, V, 2)


def _components(problem: Problem, run: Run, dead: list[int]) -> Any:
    """V in float64, holding just the numbers that the caller will get."""
    xp, goal, V = problem.data.matrix.device.xp, problem.goal, run.V
    if problem.rule.needs_positive_start and goal.beta >= 1:
        V[factor_floor(V.dtype) >= V] = 0
        if V.itemsize == 8:  # its floor is far below what rounding leaves of a feature's sum
            V[1e-17 * V.max(axis=1, keepdims=True) >= V] = 0
    if dead:
        V[:, dead] = 0
    if goal.fixed:
        V = V.astype(np.float64)
        V[:, : goal.fixed] = xp.asarray(
            np.ldexp(problem.fixed, problem.units.V, dtype=np.float64)
        ).T
    V = V.astype(problem.data.dtype, copy=False) if V.itemsize == 8 else V
    return V.astype(np.float64, order=problem.data.matrix.order, copy=False)


def _in_order(F: Any, order: list[int], unit: float) -> Any:
    """F's columns in this order and times the unit, in place."""
    for run in row_runs(F):
        F[run] = F[run][:, order] * unit
    return F


def largest_first(fit: Factorization, fixed: int = 0) -> Factorization:
    """A fit from supplied factors, with all but its fixed components sorted as any other's are."""
    order = [*range(fixed), *(fixed + np.argsort(-fit.shares[fixed:], kind="stable")).tolist()]
    dead, spare = (tuple(sorted(map(order.index, cs))) for cs in (fit.dead, fit.redundant))
    return replace(fit, W=fit.W[:, order], H=fit.H[order], dead=dead, redundant=spare)


def finish(problem: Problem, run: Run, options: dict[str, Any]) -> Factorization:
    """The run's components, with the weights that ``solve_weights`` would give for them.

    If interrupted, before or now, it keeps the weights that it has. The run's arrays are used up,
    and freed early if the caller keeps no hold of them.
    """
    data, goal, units = problem.data, problem.goal, problem.units
    X = data.matrix
    dead = dead_components(X, run.W, run.V)
    V, run = _components(problem, run, dead), run._replace(V=None)
    if run.reason != "interrupted":
        try:
            W, cross = best_weights(X, V, goal.beta, goal.on_W, run.W)
        except KeyboardInterrupt:
            run = run._replace(reason="interrupted")
    if run.reason == "interrupted":
        W, cross = run.W.astype(np.float64), None
    run = run._replace(W=None)

    grams = X.gram(W), X.gram(V)
    error = frobenius_loss(X, W, V, grams, cross)
    whole = data.moments[2] / 2
    divergence = error if goal.beta == 2 else X.divergence(W, V, goal.beta)
    sizes = (grams[0].diagonal() * grams[1].diagonal()).tolist()
    dead = [c for c, size in enumerate(sizes) if size == 0]
    noise = 2 * divergence / data.coverage if goal.beta >= 1 else 0.0  # below 1 it is too uneven
    if 1 <= goal.beta != 2:
        grams = even_grams(X, W, V, goal.beta)
    redundant = redundant_components(*grams, noise, X.shape, dead)

    order = list(range(problem.k))
    if problem.given[0] is None and problem.given[1] is None:
        weights = (W.sum(axis=0) * V.sum(axis=0)).tolist()
        order[goal.fixed :] = sorted(order[goal.fixed :], key=weights.__getitem__, reverse=True)
    W = _in_order(W, order, 2.0**-units.W).astype(data.dtype, copy=False)
    H = _in_order(V, order, 2.0**-units.V).astype(data.dtype, copy=False).T

    if lost := sum(c >= goal.fixed for c in dead):
        cause = "using them did not lower the objective. Lower k"
        cause += ", or the penalties" if goal.on_W or goal.on_V else ""
        cause = cause if data.found.positives else "X is all zeros"
        warnings.warn(f"{lost} of {problem.k} components are zero: {cause}.", ConefactorWarning, 4)
    # A coarser precision's last values may lie a rounding error below a finer one's first.
    history = np.maximum.accumulate([0.0, *run.history[::-1]])[:0:-1] * units.loss(goal.beta)
    return Factorization(
        W=data.export(W),
        H=data.export(H),
        loss=loss_name(goal.beta),
        divergence=max(divergence, 0.0) * units.loss(goal.beta) if divergence and whole else 0.0,
        relative_error=math.sqrt(error / whole) if whole else 0.0,
        loss_history=history,
        stop_reason=run.reason,
        n_iter=len(history),
        dead=tuple(sorted(map(order.index, dead))),
        redundant=tuple(sorted(map(order.index, redundant))),
        options=options,
        row_names=data.row_names,
        column_names=data.column_names,
    )
