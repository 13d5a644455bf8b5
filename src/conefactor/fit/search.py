"""The search for the best run: restarts, each with a second chance for its dead components."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from conefactor.fit.init.initialize import beginning
from conefactor.fit.loop import Progress, Run, iterate
from conefactor.fit.problem import Problem
from conefactor.fit.revival import dead_components, reseeded, without_spare
from conefactor.matrix.storage.base import Matrix

MOSTLY_FULL = 0.6  # leaving out empty rows and columns pays if less than this share remains


def _nonempty(problem: Problem, init: Any) -> tuple[Matrix, Any, Any] | None:
    """X without its empty rows and columns, whose factors are zero, and those that it keeps."""
    X, found = problem.data.matrix, problem.data.found
    m, n = X.shape
    supplied = problem.fixed is not None or isinstance(init, tuple | list)
    if supplied or not X.complete or found.positives > MOSTLY_FULL * m * n:
        return None
    rows, columns = X.nonempty()
    sparse_enough = len(rows) * len(columns) <= MOSTLY_FULL * m * n
    if not sparse_enough or min(len(rows), len(columns)) < problem.k:
        return None
    part = X.restrict(rows, columns)
    return None if part is None else (part, rows, columns)


def _revived(problem: Problem, X: Matrix, run: Run, progress: Progress | None) -> Run:
    stopping, goal = problem.stopping, problem.goal
    while run.reason == "converged" and len(run.history) < stopping.max_iter:
        if run.objective <= stopping.wanted(0):
            break
        pair = [run.W, run.V]
        idle = [c for c in dead_components(X, *pair) if c >= goal.fixed]
        if not idle and run.grams[0] is not None:
            idle = without_spare(X, pair, run.grams, stopping.wanted(run.objective), goal.fixed)
        if not idle:
            break
        start = reseeded(X, pair[0], pair[1], idle, problem.rule.needs_positive_start)
        rest = dataclasses.replace(stopping, max_iter=stopping.max_iter - len(run.history))
        again = iterate(X, start, problem.rule, goal, rest, problem.precisions, progress)
        if again.objective >= run.objective - stopping.wanted(run.objective):
            return run._replace(reason="interrupted") if again.reason == "interrupted" else run
        run = again._replace(history=run.history + [min(f, run.objective) for f in again.history])
    return run


def search(problem: Problem, init: Any, restarts: int, seed: Any, progress: Progress | None) -> Run:
    """The best of several runs: the first from ``init``, and the others from random starts."""
    whole = problem.data.matrix
    if not problem.data.found.positives:
        W, V = (whole.device.xp.zeros((length, problem.k)) for length in whole.shape)
        return Run(W, V, [], "converged")
    part = _nonempty(problem, init)
    X, rng = whole if part is None else part[0], np.random.default_rng(seed)
    report = None
    if progress is not None:
        counter, unit = itertools.count(1), problem.units.loss(problem.goal.beta)

        def report(_: int, objective: float) -> None:
            progress(next(counter), objective * unit)

    best = None
    try:
        for attempt in range(restarts):
            start = beginning(problem, X, "random" if attempt else init, rng)
            run = iterate(
                X, start, problem.rule, problem.goal, problem.stopping, problem.precisions, report
            )
            best = run if best is None else best
            run = _revived(problem, X, run, report)
            best = run if run.objective <= best.objective else best
            if run.reason in ("interrupted", "time_limit"):
                best = best._replace(reason=run.reason)
                break
    except KeyboardInterrupt:
        if best is None:
            raise
        best = best._replace(reason="interrupted")
    assert best is not None
    if part is None:
        return best
    W, V = (X.device.xp.zeros((problem.k, length), best.W.dtype).T for length in whole.shape)
    W[part[1]], V[part[2]] = best.W, best.V
    return best._replace(W=W, V=V)
