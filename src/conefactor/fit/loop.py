"""The one alternating loop. It owns extrapolation, precision, history, progress and stopping.

An iteration moves V, then makes one pass over X that moves W and gathers both the objective and
what V's next move needs. Rules overshoot each move by a momentum between 0 and 1. An iteration that
raises the objective is taken back, so the best fit so far is always at hand. After two such in a
row, V makes a plain move, which cannot fail; or a V that stood still would pass for converged.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from conefactor.fit.objective import Factor, Objective
from conefactor.fit.rules import Rule
from conefactor.fit.stopping import Precision, Stopping
from conefactor.matrix.storage.base import Matrix, Parts
from conefactor.results import StopReason

Progress = Callable[[int, float], object]

FIRST_MOMENTUM, LEAST_MOMENTUM, MOST_MOMENTUM = 0.4, 0.2, 0.95


class Run(NamedTuple):
    """Where the loop ended. The history is empty if it was stopped in its first pass."""

    W: Any
    V: Any
    history: list[float]
    reason: StopReason
    grams: tuple[Any, Any] = (None, None)  # of W and V, if the rule keeps them

    @property
    def objective(self) -> float:
        return self.history[-1] if self.history else np.inf


def _raised(momentum: float, history: list[float]) -> float:
    """The momentum after a good iteration.

    It climbs like Nesterov's, but not past the rate at which the gains are shrinking: a fit that
    converges fast by itself is only slowed by overshooting.
    """
    raised = min(MOST_MOMENTUM, 1 - 1 / (1 / (1 - momentum) + 0.4))
    if len(history) > 2:
        gain, earlier = history[-2] - history[-1], history[-3] - history[-2]
        if 0 < gain < earlier:
            return min(raised, max(gain / earlier, momentum / 1.3))
    return raised


def _pass(
    X: Matrix, W: Factor, V: Factor, rule: Rule, goal: Objective, momentum: float, direct: bool
) -> tuple[Factor, Parts]:
    """Move a block's rows of W; then its parts for V, with its share of the objective."""
    W = rule.improve(W, rule.parts(X, W, V, False), goal.on_W, 0, momentum)
    parts = rule.parts(X.T, V, W, not direct)
    if direct or goal.on_W:
        lost = X.divergence(W.values, V.values, goal.beta) if direct else parts.divergence
        parts = parts._replace(divergence=lost + goal.on_W.value(W))
    return W, parts


def iterate(
    X: Matrix,
    start: list[Any],
    rule: Rule,
    goal: Objective,
    stopping: Stopping,
    precisions: list[Precision],
    progress: Progress | None = None,
) -> Run:
    """Improve the start, [W, V], moving on to the next precision when one is used up.

    The list is emptied, so that the start's memory is free as soon as the loop has moved on.
    """
    precision, *finer = precisions
    kept = W, V = [rule.begin(X, F.astype(precision.dtype, copy=False)) for F in start]
    start.clear()
    parts, momentum = None, FIRST_MOMENTUM
    history: list[float] = []  # it opens with a pass that only fits W, and is no iteration
    since = 0  # the first iteration in this precision
    failures, plain = 0, False  # overshoots in a row that rose by more than could be chance
    reason: StopReason = "max_iter"
    try:
        while len(history) <= stopping.max_iter:
            step = 0.0 if parts is None or plain else momentum
            if parts is not None:
                V, parts, plain = rule.improve(V, parts, goal.on_V, goal.fixed, step), None, False
            read = (X.rough() or X) if precision.rough else X
            W, parts = read.map_rows(_pass, W, V, rule, goal, step, precision.direct)
            objective = parts.divergence + goal.on_V.value(V) if goal.on_V else parts.divergence
            if not step or objective <= history[-1]:
                kept = [W.at_rest(), V.at_rest()]
                history.append(objective)
                momentum, failures = _raised(momentum, history), 0 if step else failures
            else:
                (W, V), parts = kept, None
                history.append(history[-1])
                momentum = max(LEAST_MOMENTUM, 2 * momentum - 1)
                slight = stopping.wanted(history[-1]) + 10 * precision.noise * stopping.size
                failures = 0 if objective - history[-1] <= slight else failures + 1
                plain = failures > 1
            if progress and len(history) > 1:
                progress(len(history) - 1, history[-1])
            verdict = "go on" if plain else stopping.verdict(history, since, precision)
            if verdict == "converged" or (verdict == "too coarse" and not finer):
                reason = "converged"
                break
            if verdict == "too coarse":
                (precision, *finer), since, parts = finer, len(history), None
                W, V = (rule.begin(X, F.values.astype(precision.dtype)) for F in kept)
            if len(history) > 1 and stopping.out_of_time():
                reason = "time_limit"
                break
    except KeyboardInterrupt:
        reason = "interrupted"
    W, V = kept
    return Run(W.values, V.values, history[1:] or history, reason, (W.gram, V.gram))
