"""The search for the best run: restarts, each with a second chance for its dead components."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from conefactor.arrays import Integers
from conefactor.fit.init.initialize import initialize
from conefactor.fit.loop import Progress, Run, iterate
from conefactor.fit.problem import Problem
from conefactor.fit.revival import dead_components, reseeded, without_spare
from conefactor.matrix.storage.base import Matrix
from conefactor.model import Factors

MOSTLY_FULL = 0.6  # leaving out empty rows and columns pays if less than this share remains


class _Nonempty(NamedTuple):
    """X without its empty rows and columns, whose factors are zero, and those that it keeps."""

    X: Matrix
    rows: Integers
    columns: Integers


def _nonempty(problem: Problem) -> _Nonempty | None:
    X = problem.data.matrix
    most = MOSTLY_FULL * X.shape[0] * X.shape[1]
    free = problem.model.plain and not (problem.fixed or problem.start)
    if not free or not X.complete or problem.data.stats.positives > most:
        return None
    rows, columns = X.nonempty()
    if len(rows) * len(columns) > most or min(len(rows), len(columns)) < problem.k:
        return None
    part = X.restrict(rows, columns)
    return None if part is None else _Nonempty(part, rows, columns)


def _second_start(problem: Problem, X: Matrix, run: Run) -> Factors | None:
    """The run's factors with new work for the idle components, if there are any."""
    factors = run.factors
    idle = [c for c in dead_components(factors) if c >= problem.model.fixed]
    if not idle and run.grams:
        allowance = problem.stopping.wanted(run.objective)
        factors, idle = without_spare(X, factors, run.grams, allowance, problem.model)
    return reseeded(X, factors, idle, problem.rules.need_positive_start) if idle else None


def _revived(problem: Problem, X: Matrix, run: Run, progress: Progress | None) -> Run:
    stopping = problem.stopping
    while run.reason in ("converged", "flat") and (left := stopping.max_iter - len(run.history)) > 0:
        if run.objective <= stopping.exact or not (start := _second_start(problem, X, run)):
            break
        rest = replace(stopping, max_iter=left)
        again = iterate(X, start, problem.rules, rest, problem.precisions, progress)
        if again.objective >= run.objective - stopping.wanted(run.objective):
            return run._replace(reason="interrupted") if again.reason == "interrupted" else run
        run = again._replace(history=run.history + [min(f, run.objective) for f in again.history])
    return run


def _best_run(
    problem: Problem, X: Matrix, restarts: int, rng: np.random.Generator, progress: Progress | None
) -> Run:
    rules, stopping, precisions = problem.rules, problem.stopping, problem.precisions
    best: Run | None = None
    try:
        for attempt in range(restarts):
            problem = problem.at_random() if attempt else problem
            run = iterate(X, initialize(problem, X, rng), rules, stopping, precisions, progress)
            best = best or run
            run = _revived(problem, X, run, progress)
            best = run if run.objective <= best.objective else best
            if run.reason in ("interrupted", "time_limit"):
                return best._replace(reason=run.reason)
    except KeyboardInterrupt:
        if best is None:
            raise
        return best._replace(reason="interrupted")
    assert best is not None
    return best


def _in_callers_units(problem: Problem, progress: Progress) -> Progress:
    """It counts the iterations of all runs together."""
    counter = itertools.count(1)
    unit = problem.units.objective(problem.model.loss)
    return lambda _, objective: progress(next(counter), objective * unit)


def search(
    problem: Problem, restarts: int, seed: int | Sequence[int], progress: Progress | None = None
) -> Run:
    """The best of several runs: the first from the problem's start, and the others at random."""
    whole, xp = problem.data.matrix, problem.data.matrix.device.xp
    if not problem.data.stats.positives and problem.model.plain:
        W, V = (xp.zeros((length, problem.k)) for length in whole.shape)
        return Run(W, V, [], "converged")
    part = _nonempty(problem)
    progress = progress and _in_callers_units(problem, progress)
    rng = np.random.default_rng(seed)
    best = _best_run(problem, part.X if part else whole, restarts, rng, progress)
    if part is None:
        return best
    W, V = (xp.zeros((problem.k, length), best.W.dtype).T for length in whole.shape)
    W[part.rows], V[part.columns] = best.W, best.V
    return best._replace(W=W, V=V)
