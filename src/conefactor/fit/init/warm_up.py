"""The start for losses other than Frobenius: a rough least-squares fit, blurred.

Least squares is cheap, and gets the components' rough shapes in a few iterations; that saves over
half of the multiplicative ones. It attends too much to the largest entries, so it runs on a root of
X: on real counts and spectrograms that lowers the final KL loss by 2% on average. Where the fit is
close, all losses nearly agree and multiplicative updates would crawl, so it goes on with X itself.

A Frobenius fit of mostly missing data starts here too, which keeps it out of poor local minima.
"""

from typing import Any

from conefactor.fit.loop import iterate
from conefactor.fit.objective import Objective
from conefactor.fit.problem import Problem
from conefactor.fit.rules import rule_named
from conefactor.fit.rules.mu import factor_floor
from conefactor.fit.stopping import Stopping
from conefactor.matrix.storage.base import Matrix

ROUGH, THOROUGH = 6, 100  # iterations
CLOSE = 0.07  # the relative error below which the thorough fit follows the rough one


def softened(problem: Problem, X: Matrix) -> Matrix:
    """The matrix to start on and to fit roughly."""
    beta = problem.goal.beta
    if beta >= 2 or problem.goal.fixed or not X.complete:
        return X
    return X.root(0.75 if beta >= 1 else 0.5, problem.precisions[0].dtype) or X


def _least_squares(problem: Problem, X: Matrix, pair: list[Any], iterations: int) -> float:
    """Improve the pair; its relative error."""
    rule, goal = rule_named("hals")(X.device, 2.0), Objective(2.0, fixed=problem.goal.fixed)
    stopping = Stopping(1e-3, iterations, X.squares, problem.stopping.deadline)
    run = iterate(X, pair, rule, goal, stopping, problem.precisions[:1])
    if run.reason == "interrupted":
        raise KeyboardInterrupt
    pair += run.W, run.V
    return float((2 * max(run.objective, 0.0) / X.squares) ** 0.5)


def blurred(X: Matrix, F: Any, other_sums: Any, blur: float, fixed: int) -> None:
    """Add to each free column of F a share of the model's row sums, so that no entry is zero."""
    xp, tiny = X.device.xp, factor_floor(F.dtype)
    profile = F @ xp.asarray(other_sums / max(other_sums.sum(), tiny), F.dtype)
    profile += profile.mean() * 1e-3 + tiny
    profile *= blur / profile.sum()
    F[:, fixed:] += (xp.maximum(F[:, fixed:].sum(axis=0), tiny)[:, None] * profile).T
    F[:, fixed:] /= 1 + blur


def warm_up(problem: Problem, X: Matrix, soft: Matrix, pair: list[Any]) -> None:
    """Turn a start for ``soft`` into one for the problem's loss on X, in place."""
    error = _least_squares(problem, soft, pair, ROUGH)
    if error < CLOSE:
        error = _least_squares(problem, X, pair, THOROUGH)
    # A low beta cares more for the faint entries, which least squares has ignored.
    blur = min(3 * error + 1e-6, 0.5) * (1 if problem.goal.beta >= 1 else 3)
    W_sums, V_sums = (X.device.to_host(F.sum(axis=0)) for F in pair)
    blurred(X, pair[0], V_sums, blur, 0)
    blurred(X, pair[1], W_sums, blur, problem.goal.fixed)
    if soft is not X:
        pair[0] *= problem.data.found.total / max(float(W_sums @ V_sums), 1e-30)
