"""Online NMF: components learnt from one batch of rows at a time, in memory that does not grow.

Given its weights W, a batch's objective is bounded above by a simple function of V. A step solves
the batch's W, adds that bound to a fading sum of the earlier ones, and moves V down the sum.

- Least squares (Mairal, Bach, Ponce and Sapiro 2009): the sum is a quadratic, held as Σ Xᵀ W and
  Σ Wᵀ W, and V's move is a step of HALS.
- Any other beta (Lefèvre, Bach and Févotte 2011): the bounds are those of multiplicative updates.
  V is the minimum of their sum, so the past pulls on V exactly as hard as it pushes, and one array
  holds both.

Every batch has units of its own. V keeps those of the start, and the sum is kept near 1.
"""

import itertools
import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from conefactor.fit.objective import Factor, Penalty, Units
from conefactor.fit.problem import WELL_COVERED, Problem, pose
from conefactor.fit.revival import dead_components, reseeded
from conefactor.fit.rules import Rule, rule_named
from conefactor.fit.search import search
from conefactor.fit.solve_weights import best_weights
from conefactor.matrix.prepare import Prepared
from conefactor.matrix.storage.base import Matrix, Parts

Pair = tuple[float, float]

FIRST_ITERATIONS = 10  # of the ordinary loop, on the first batch
ROWS_A_COMPONENT = 5  # with fewer, a fit of the first batch would only memorise it
BLUR = 0.02  # of even weights, mixed in so that none starts at zero
WEIGHT_MOMENTUM, SETTLED = 0.6, 0.002  # a batch's W is done when a step moves it by this share
LIFT, SPARSE_LIFT = 0.01, 0.3  # of a feature's typical entry in V
SMOOTHING = 0.1  # the newest batch's share in the running loss
FADED = 1e-14  # a component this small, in units where the largest began near 1, is zero
UNUSED = 1e-12  # of the most used component's part in the sum


def _posed(data: Prepared, k: int, beta: float, init: Any = None, **more: Any) -> Problem:
    plain: dict[str, Any] = {"l1": 0.0, "l2": 0.0, "tol": 1e-3, "max_iter": 1} | more
    return pose(data, k, loss=beta, method=None, init=init, fixed=None, time_limit=None, **plain)


class Stream:
    """V, and the sum of the bounds so far. It begins from data and factors that fit them.

    Penalties are in the caller's units, and are those of the batch at hand: for W, and for H.
    """

    def __init__(self, data: Prepared, W: Any, H: Any, beta: float, l1: Pair, l2: Pair) -> None:
        X, xp = data.matrix, data.matrix.device.xp
        self._beta, self._least_squares = beta, beta == 2 and data.coverage >= WELL_COVERED
        units = Units.of(data, H)
        self._power, self._log_size = units.V, -beta * units.X
        dtype, rule = _posed(data, len(H), beta).precisions[0].dtype, self._rule(data)
        W, V = xp.ldexp(W, units.W).astype(dtype), xp.ldexp(H, units.V).astype(dtype).T
        self._V = rule.begin(X, V if self._least_squares else _lifted(V, data))
        parts = rule.parts(X.T, self._V, rule.begin(X, W), False)
        self._remember(parts, units.penalty(l1[1], l2[1], beta, units.V))

    @classmethod
    def started(
        cls, data: Prepared, k: int, beta: float, init: Any, l1: Pair, l2: Pair, seed: int
    ) -> Self:
        """A stream from a short fit of its first batch, or from the factors in ``init``."""
        enough = data.matrix.shape[0] >= ROWS_A_COMPONENT * k and not isinstance(init, tuple)
        problem = _posed(data, k, beta, init, l1=l1, l2=l2)
        # With no iterations, the loop only fits W to the start.
        stopping = replace(problem.stopping, max_iter=FIRST_ITERATIONS * enough)
        problem = replace(problem, stopping=stopping)
        run, units = search(problem, init, 1, seed, None), problem.units
        W, H = run.W * np.float64(2.0**-units.W), run.V.T * np.float64(2.0**-units.V)
        return cls(data, W, H, beta, l1, l2)

    @property
    def H(self) -> Any:
        """The components, in the caller's units and in float64."""
        V = self._V.values
        return V.T * ((V.max(axis=0) > FADED) * np.float64(2.0**-self._power))[:, None]

    def start_for(self, data: Prepared) -> Any:
        """The components, for the ordinary loop to go on from; None if some have died."""
        H = self.H
        if not H.any(axis=1).all():
            return None
        return H if self._least_squares else _lifted(H.T, data).T

    def step(self, data: Prepared, l1: Pair, l2: Pair, forget: float, steps: int) -> float:
        """Learn from a batch, with the past weighed by ``forget`` and at most ``steps`` for its W.

        Gives the loss that the batch had before V moved, as a share of the data's size.
        """
        X, beta, rule = data.matrix, self._beta, self._rule(data)
        problem = _posed(data, self._V.values.shape[1], beta)
        if not X.squares:
            return 0.0
        if problem.precisions[0].dtype.itemsize > self._V.values.itemsize:
            self._V = rule.begin(X, self._V.values.astype(np.float64))
        units = problem.units._replace(V=self._power)
        on_W = units.penalty(l1[0], l2[0], beta, units.W)
        W = self._weights(data, rule, on_W, steps)
        if not (any(l1) or any(l2)):
            W = self._revived(X, rule, W)
        first, second, loss = rule.parts(X.T, self._V, W, True)

        past = self._log_size + math.log2(forget) if forget else -math.inf
        present = -beta * units.X
        self._log_size = max(past, present)
        old, new = 2.0 ** (past - self._log_size), 2.0 ** (present - self._log_size)
        if new != 1:
            first, second = first * new, second * new
        pushed = old * self._second
        first += old * self._first if self._least_squares else pushed
        second = pushed + second
        if not (self._least_squares or X.complete):  # a feature that was never seen stays put
            unseen = (second == 0) * np.finfo(second.dtype).tiny
            first, second = first + unseen, second + unseen
        parts = Parts(first, second)
        on_V = units.penalty(new * l1[1], new * l2[1], beta, units.V)
        self._remember(parts, on_V)
        self._V = rule.improve(self._V, parts, on_V, 0, 0.0).at_rest()
        return loss / problem.stopping.size

    def _rule(self, data: Prepared) -> Rule:
        return rule_named("hals" if self._least_squares else "mu")(data.matrix.device, self._beta)

    def _remember(self, parts: Parts, penalty: Penalty) -> None:
        if self._least_squares:
            self._first = parts.first - penalty.l1
            self._second = penalty.added_to(parts.second, self._V)
        else:
            self._second = parts.second + penalty.l1
            if penalty.l2:
                self._second = self._second + penalty.l2 * self._V.values

    def _weights(self, data: Prepared, rule: Rule, penalty: Penalty, steps: int) -> Factor:
        """Least squares, which for another loss is the start of multiplicative steps."""
        X, V, xp = data.matrix, self._V.values, data.matrix.device.xp
        exact = penalty if self._beta == 2 else Penalty()
        W = best_weights(X, V.astype(np.float64, copy=False), 2, exact)[0]
        if self._beta == 2:
            return rule.begin(X, W.astype(V.dtype, copy=False))
        sums = V.sum(axis=0, dtype=float)
        even = xp.outer(X.row_sums(1), 1 / xp.where(sums > 1e-6, len(sums) * sums, np.inf))
        F = rule.begin(X, (W + BLUR * (even - W)).astype(V.dtype))
        for step in range(steps):
            last, momentum = F.values, min(step / (step + 2), WEIGHT_MOMENTUM)
            F = rule.improve(F, rule.parts(X, F, self._V, False), penalty, 0, momentum)
            if abs(F.values - last).sum() <= SETTLED * last.sum():
                break
        return F

    def _revived(self, X: Matrix, rule: Rule, W: Factor) -> Factor:
        """W, once components that are zero or long unused have been given new work."""
        V, second = self._V.values, self._second
        use = second.diagonal() if self._least_squares else second.sum(axis=0)
        unused = X.device.to_host(use) <= UNUSED * float(use.max())
        faded = np.flatnonzero(X.device.to_host(V.max(axis=0)) <= FADED).tolist()
        dead = sorted({*faded, *(c for c in dead_components(X, W.values, V) if unused[c])})
        if not dead:
            return W
        second[:, dead] = 0
        if self._least_squares:
            second[dead] = self._first[:, dead] = 0
        pair = reseeded(X, W.values, V, dead, rule.needs_positive_start)
        W, self._V = (rule.begin(X, F.astype(V.dtype)) for F in pair)
        return W


def _lifted(V: Any, data: Prepared) -> Any:
    """V without the zeros that a multiplicative update could never leave.

    A sparse batch says little about most features, so their entries are lifted further.
    """
    lift = LIFT + SPARSE_LIFT * (1 - data.found.positives / data.observed)
    if not data.matrix.complete:  # a feature that was not seen is likelier typical than zero
        V = data.matrix.device.xp.where(V.max(axis=1, keepdims=True) <= FADED, V.mean(axis=0), V)
    sums = V.sum(axis=0)
    shares = sums / max(float(sums.sum()), 1e-30)
    profile = V.sum(axis=1, keepdims=True)
    profile += profile.mean() * (profile == 0)
    return data.matrix.device.xp.maximum(V, profile * (lift * shares))


def _as_batch(data: Prepared, part: Matrix) -> Prepared:
    """Random rows of the data, described by their share of its survey."""
    found, share = data.found, part.shape[0] / data.matrix.shape[0]
    observed = math.ceil(share * data.observed)
    found = found._replace(
        total=share * found.total,
        squares=share * found.squares,
        positives=observed - int(share * (data.observed - found.positives)),
    )
    coverage = observed / math.prod(part.shape)
    return replace(data, matrix=part, found=found, observed=observed, coverage=coverage)


def one_pass(
    data: Prepared, asked: dict[str, Any], size: int, forget: float, patience: float, steps: int
) -> tuple[Any, int]:
    """H from shuffled batches of ``size`` rows, or None if they give none; and how many it read.

    Batches bring H close in less than one pass, but leave it with their noise. So the pass ends
    once the smoothed loss has not fallen for ``patience`` batches. ``asked`` holds the arguments of
    ``factorize``.
    """
    X, k, beta, init = data.matrix, asked["k"], asked["loss"], asked["init"]
    m, first = X.shape[0], -(-ROWS_A_COMPONENT * k // size) * size
    if first >= m or k > X.shape[1]:
        return None, 0
    order = np.random.default_rng(asked["seed"]).permutation(m)
    stream, level, least, stalled, read = None, None, math.inf, 0, 0
    for start, stop in itertools.pairwise([0, *range(first, m, size), m]):
        rows = np.sort(order[start:stop])
        if (part := X.batch(rows)) is None:
            break
        batch, read = _as_batch(data, part), stop
        if not part.squares:
            continue
        l1, l2 = ((on_W, on_H * len(rows) / m) for on_W, on_H in (asked["l1"], asked["l2"]))
        if stream is None:
            if len(rows) < k:
                break
            own = (init[0][rows], init[1]) if isinstance(init, tuple) else init
            stream = Stream.started(batch, k, beta, own, l1, l2, asked["seed"])
            if not isinstance(init, tuple):
                continue
        loss = stream.step(batch, l1, l2, forget, steps)
        level = loss if level is None else level + SMOOTHING * (loss - level)
        least, stalled = (level, 0) if level < least else (least, stalled + 1)
        if stalled >= patience:
            break
    return None if stream is None else stream.start_for(data), -(-read // size)
