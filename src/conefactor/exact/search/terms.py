"""The search for X = W H in floats, for any number of terms k.

Each chain descends, redraws 1 to 3 of its terms and descends again. It accepts a worse error with
probability (old / new)^20, and starts afresh after 100 redraws without a gain. Newton's method
finishes a descent that comes close. ``benchmarks/rank.py`` sets this beside plain restarts.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from conefactor.arrays import Floats
from conefactor.clock import Clock
from conefactor.exact.search.newton import Equations
from conefactor.geometry.exact_input import Entries, equilibrate
from conefactor.kernels.runtime.threads import all_cores, parallel_map

Pair = tuple[Floats, Floats]

GOAL = 1e-13  # the weighted relative error at which a descent stops
CLOSE = 1e-3  # and the one under which Newton's method takes over from a stalled one
TURN = 5e7  # the work, in sweeps times k m n, between two yields: about 40 ms
PATIENCE = 100


class _Chain:
    """One walk from local minimum to local minimum. U is W transposed."""

    def __init__(
        self, equations: Equations, k: int, seed: tuple[int, int], clock: Clock, solved: float
    ) -> None:
        from conefactor.kernels.cones.descent import descend  # it loads Numba

        X, weights = equations.X, equations.weights
        self.descend = partial(descend, X, X.T.copy(), weights, weights.T.copy())
        self.equations = equations
        self.clock = clock
        self.solved = solved
        self.random = np.random.default_rng(seed)
        self.sweeps_a_turn = int(TURN / (k * X.size + 2000)) + 1
        self.U, self.H = np.zeros((k, X.shape[0])), np.zeros((k, X.shape[1]))
        self.error = self.best = np.inf
        self.idle = 0
        self.unfinished: tuple[Floats, Floats, float] | None = None

    def walk(self) -> Pair | None:
        """Walk on for one turn; returns W and H if they are exact."""
        left = self.sweeps_a_turn
        longest = 4 * self.sweeps_a_turn
        while left > 0 and self.clock.left:
            U, H, before = self.unfinished or (*self._redrawn(), np.inf)
            error, used = self.descend(U, H, self.best, GOAL, longest)
            left -= used
            cut_short = used == longest and GOAL < error < 0.999 * before
            self.unfinished = (U, H, error) if cut_short else None
            if cut_short:
                break
            if self.solved < error < min(CLOSE, self.best / 2):
                F, error = self.equations.finish(np.vstack([U.T, H.T]), self.clock)
                U[:], H[:] = np.hsplit(F.T, [U.shape[1]])
            if error < self.solved:
                self.error = self.best = np.inf
                return U.T, H
            self._judge(U, H, error)
        return None

    def _redrawn(self) -> Pair:
        U, H = self.U.copy(), self.H.copy()
        random = self.random
        count = len(H) if self.error == np.inf else random.integers(1, 4)
        terms = random.permutation(len(H))[:count]
        for F in (U, H):
            shape = len(terms), F.shape[1]
            F[terms] = 0.2 * random.random(shape) * (random.random(shape) < 0.3)
            F[terms, random.integers(F.shape[1], size=len(terms))] = 0.2  # so that none is empty
        return U, H

    def _judge(self, U: Floats, H: Floats, error: float) -> None:
        if error < self.error or self.random.random() < (self.error / error) ** 20:
            balance = np.sqrt((H.max(axis=1) + 1e-30) / (U.max(axis=1) + 1e-30))[:, None]
            self.U, self.H = U * balance, H / balance
            self.error = error
        self.idle = 0 if error < 0.99 * self.best else self.idle + 1
        self.best = min(self.best, error)
        if self.idle > PATIENCE:
            self.error = self.best = np.inf


def search(X: Entries, k: int, clock: Clock, seed: int = 0) -> Iterator[Pair | None]:
    """Yield exact W and H as they are found, and None after each turn that found none.

    X has no zero rows or columns. One chain runs on each core, until time is up.
    """
    Y, rows, columns = equilibrate(X.floats)
    equations = Equations.of(np.ascontiguousarray(Y / Y.mean()), X.gaps)
    noise = X.noise if X.noise is None else X.noise / rows[:, None] / columns / Y.mean()
    solved = equations.tolerance(noise)
    with all_cores() as cores:
        chains = [_Chain(equations, k, (seed, index), clock, solved) for index in range(cores)]
    while clock.left:
        found = [pair for pair in parallel_map(_Chain.walk, chains) if pair]
        for W, H in found:
            yield rows[:, None] * W, H * (columns * Y.mean())
        if not found:
            yield None
