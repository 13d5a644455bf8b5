"""The search for the best run: restarts, each followed by moves out of its local minimum."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from conefactor.arrays import Integers
from conefactor.fit.init.initialize import initialize
from conefactor.fit.loop import Progress, Run, iterate
from conefactor.fit.moves import Splits, dead_components, freed, lacks_rank, reseeded
from conefactor.fit.problem import Problem
from conefactor.fit.solve_weights import best_weights
from conefactor.fit.stopping import CLOSE_FIT
from conefactor.fit.trajectory import WINDOW
from conefactor.matrix.storage.base import Matrix
from conefactor.model import Factor, Factors

SETTLED = "converged", "flat"
CUT_SHORT = "interrupted", "time_limit"
AHEAD = 10  # iterations' gain by which a move must beat a run that is still falling
SEARCH_TOL = 1e-4
JUMP = 0.1  # of the least gain that matters: more than is left to a settled W in its own minimum
SMALL = 100_000  # with fewer nonzeros, another move costs about a millisecond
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


def _proposals(
    problem: Problem, X: Matrix, run: Run, rng: np.random.Generator, tries: int
) -> Iterator[Factors]:
    """Starts near the run's end, the most promising first."""
    model, positive = problem.model, problem.rules.need_positive_start
    if dead := [c for c in dead_components(run.factors) if c >= model.fixed]:
        yield reseeded(X, run.factors, dead, positive)
        return
    # With rank to spare and error left, a fit is most often at a saddle point.
    idle = run.grams is not None and lacks_rank(run.grams, problem.stopping.wanted(run.objective))
    if idle and (free := freed(X, run.factors, model, 0)):
        yield reseeded(X, free[0], [free[1]], positive)
    if not tries or problem.k < model.fixed + 2:
        return
    splits = Splits(X, run.factors, model, rng)
    for attempt in range(tries):
        if not (free := freed(X, run.factors, model, attempt // 3)):
            return
        factors, spare = free
        if attempt % 3 == 1:
            yield reseeded(X, factors, [spare], positive)
        else:
            wholes = [c for c in splits.order if c != spare]
            yield splits.split(factors, wholes[min(attempt % 3 // 2, len(wholes) - 1)], spare)


def _moved(
    problem: Problem, X: Matrix, run: Run, starts: Iterator[Factors], progress: Progress | None
) -> Run | None:
    """The first run from these starts that gets clearly below where this one is heading."""
    stopping = problem.stopping
    recent = run.history[-1 - WINDOW :]
    margin = 2 * stopping.wanted(run.objective) + AHEAD * (recent[0] - recent[-1]) / WINDOW
    left = stopping.max_iter - len(run.history)
    trial = replace(stopping, max_iter=left, bar=run.objective - margin)
    while left > 0 and trial.bar > stopping.exact and (start := next(starts, None)):
        again = iterate(X, start, problem.rules, trial, problem.precisions, progress)
        if again.reason == "interrupted":
            raise KeyboardInterrupt
        if again.objective < trial.bar and again.reason in SETTLED:
            history = run.history + [min(objective, run.objective) for objective in again.history]
            return again._replace(history=history)
    return None


def _tries(problem: Problem, run: Run, thorough: bool) -> int:
    """How many moves in a row may fail. Each costs about six iterations."""
    if not problem.stopping.pauses:
        return 0
    if thorough:
        return 6
    if not problem.model.loss.quadratic and run.objective > CLOSE_FIT * problem.stopping.size:
        return 4  # such a fit goes on for a hundred iterations, and has many local minima
    return 2 if problem.data.stats.positives < SMALL else 1


def _with_other_weights(problem: Problem, X: Matrix, run: Run) -> Factors | None:
    """Where the loss is not convex, a row solved afresh may find a lower minimum than the loop's.

    The final weights are solved so, and V would not be settled for them.
    """
    model, stopping = problem.model, problem.stopping
    may_go_on = run.reason in SETTLED and len(run.history) < stopping.max_iter
    if 1 <= model.loss.degree <= 2 or not (model.plain and may_go_on):
        return None
    V = Factor(run.V.astype(np.float64))
    W = best_weights(X, V.values, model.loss, model.W, run.W)
    objective = X.divergence(W.values, V.values, model.loss) + model.W.penalty(W)
    gain = run.objective - objective - model.V.penalty(V)
    return Factors(W.values, run.V) if gain > JUMP * stopping.wanted(run.objective) else None


def _attempt(
    problem: Problem, X: Matrix, rng: np.random.Generator, progress: Progress | None, thorough: bool
) -> Run:
    """One run: a rough fit, moves while they help, and then the rest of the way.

    A caller's own start is only refined, though idle components get new work there too.
    """
    rules, final, precisions = problem.rules, problem.stopping, problem.precisions
    if problem.model.plain and not (problem.start or final.rough):
        # A smaller tol then refines the same minimum.
        pausing = replace(final, tol=max(final.tol, SEARCH_TOL), pauses=True)
        problem = replace(problem, stopping=pausing)
    run = iterate(X, initialize(problem, X, rng), rules, problem.stopping, precisions, progress)
    try:
        while run.reason in SETTLED and not final.out_of_time():
            starts = _proposals(problem, X, run, rng, _tries(problem, run, thorough))
            if not (better := _moved(problem, X, run, starts, progress)):
                break
            run = better
    except KeyboardInterrupt:
        return run._replace(reason="interrupted")
    precisions = [p for p in precisions if p.dtype.itemsize >= run.W.itemsize]
    if problem.stopping.pauses and run.reason in SETTLED:
        history, start = run.history, [run.factors]
        del run  # so that the loop frees its start
        run = iterate(X, start.pop(), rules, final, precisions, progress, history)
    try:
        while not final.rough and (jumped := _with_other_weights(problem, X, run)):
            run = iterate(X, jumped, rules, final, precisions, progress, run.history)
    except KeyboardInterrupt:
        return run._replace(reason="interrupted")
    return run


def _best(
    problem: Problem, X: Matrix, restarts: int, rng: np.random.Generator, progress: Progress | None
) -> Run:
    best = run = _attempt(problem, X, rng, progress, False)
    try:
        for _ in range(restarts - 1):
            if run.reason in CUT_SHORT:
                break
            run = _attempt(problem.at_random(), X, rng, progress, True)
            best = run if run.objective < best.objective else best
    except KeyboardInterrupt:
        return best._replace(reason="interrupted")
    return best._replace(reason=run.reason) if run.reason in CUT_SHORT else best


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
    best = _best(problem, part.X if part else whole, restarts, rng, progress)
    if part is None:
        return best
    W, V = (xp.zeros((problem.k, length), best.W.dtype).T for length in whole.shape)
    W[part.rows], V[part.columns] = best.W, best.V
    return best._replace(W=W, V=V)
