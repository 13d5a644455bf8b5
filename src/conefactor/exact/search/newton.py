"""Newton's method on W H = X, for the last digits that coordinate descent gains too slowly.

Exact factorizations are often singular solutions, where descent creeps like a power of the time
and Levenberg-Marquardt still gains a constant factor a step. The unknowns are entries of the
stacked factors F = [W; H.T], which is (m + n) x k.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from conefactor.arrays import Booleans, Floats
from conefactor.clock import Clock
from conefactor.geometry.exact_input import equilibrate

MAX_UNKNOWNS = 2500  # the normal equations are dense: 50 MB, and a quarter second a step
SOLVED = 1e-10  # the weighted relative error under which factors count as exact
ROUNDING = 2e-15  # a weighted relative error that float64 cannot lower


@dataclass(frozen=True)
class Equations:
    """W H = X, with weights on the squared errors that make the error of W H = 0 equal to 1."""

    X: Floats
    weights: Floats

    @classmethod
    def of(cls, X: Floats, gaps: Booleans | bool = False) -> "Equations":
        """Weigh the zeros and the small entries most, since they decide what terms are possible.

        The weights are (X + d)^-1.5 d^-0.5, where d is the geometric mean of the least positive
        entries in the row and in the column. One d for the whole matrix took ten times as long
        on distance matrices with rescaled rows and columns. The ``gaps`` of X weigh nothing.
        """
        Y, rows, columns = equilibrate(X)
        positive = np.where(Y > 0, Y, Y.max())
        least = np.outer(np.sqrt(positive.min(axis=1)), np.sqrt(positive.min(axis=0)))
        least = np.maximum(least, 1e-4 * Y.mean())
        weights = np.where(gaps, 0, (Y + least) ** -1.5 * least**-0.5)
        return cls(X, weights / np.sum(weights * Y**2) / np.outer(rows, columns) ** 2)

    def tolerance(self, noise: Floats | None) -> float:
        """The error under which factors count as exact, if X's entries may be off by so much."""
        return max(SOLVED, 0 if noise is None else float(np.sqrt(np.sum(self.weights * noise**2))))

    def residual(self, F: Floats) -> Floats:
        return self.X - F[: len(self.X)] @ F[len(self.X) :].T

    def error(self, F: Floats) -> float:
        return float(np.sqrt(np.sum(self.weights * self.residual(F) ** 2)))

    def shares(self, F: Floats) -> Floats:
        """For each entry of F, the largest part of an entry of X that it helps to make."""
        m = len(self.X)
        inverse = np.divide(1, self.X, out=np.zeros_like(self.X), where=self.X > 0)
        terms = (np.outer(f[:m], f[m:]) * inverse for f in F.T)
        return np.column_stack([np.r_[term.max(axis=1), term.max(axis=0)] for term in terms])

    def finish(self, F: Floats, clock: Clock) -> tuple[Floats, float]:
        """Polish factors that are nearly exact, first without the entries that are fading out.

        Those fade only like the root of the error, and hold Newton's method back too.
        """
        keep = self.shares(F) > np.sqrt(self.error(F))
        pruned, error = self.polish(F * keep, keep, clock)
        return (pruned, error) if error < SOLVED else self.polish(F, True, clock)

    def downhill(self, F: Floats, residual: Floats) -> Floats:
        """J.T times the weighted residual, in the shape of F."""
        weighted = self.weights * residual
        return np.vstack([weighted @ F[len(self.X) :], weighted.T @ F[: len(self.X)]])

    def normal_matrix(self, F: Floats, free: Booleans) -> Floats:
        """J.T weights J, for the Jacobian J of W H in the entries ``F[free]``."""
        m = len(self.X)
        k = F.shape[1]
        lines, terms = np.nonzero(free)
        pairs = (F[:, :, None] * F[:, None, :]).reshape(-1, k * k)
        grams = np.vstack([self.weights @ pairs[m:], self.weights.T @ pairs[:m]]).reshape(-1, k, k)
        normal = np.zeros((len(lines), len(lines)))
        a, b = np.nonzero(lines[:, None] == lines)
        normal[a, b] = grams[lines[a], terms[a], terms[b]]
        split = np.count_nonzero(free[:m])
        i, j = np.split(lines, [split])
        t, s = np.split(terms, [split])
        normal[:split, split:] = self.weights[i][:, j - m] * F[j][:, t].T * F[i][:, s]
        normal[split:, :split] = normal[:split, split:].T
        return normal

    def polish(self, F: Floats, allowed: Booleans | bool, clock: Clock) -> tuple[Floats, float]:
        """Better nonnegative factors that differ from F only where `allowed`, and their error."""
        error = self.error(F)
        damping = 0.1
        history = [error]
        while error > ROUNDING and clock.left:
            downhill = self.downhill(F, self.residual(F))
            free = allowed & ((F > 0) | (downhill > 0))
            if not 0 < free.sum() <= MAX_UNKNOWNS:
                break
            trial = self._step(F, free, downhill, max(damping * error, 1e-14))
            if (new := self.error(trial)) < error:
                F, error = trial, new
                damping /= 5
            else:
                damping *= 10
            history.append(error)
            if len(history) > 6 and error > 0.7 * history[-7]:
                break
        return F, error

    def _step(self, F: Floats, free: Booleans, downhill: Floats, damping: float) -> Floats:
        """A damped step. Entries that would go negative stop at 0, and the rest solve again."""
        normal = self.normal_matrix(F, free)
        normal.flat[:: len(normal) + 1] += damping * normal.diagonal() + 1e-300
        x = F[free]
        slope = downhill[free]
        step = np.zeros(len(x))
        moving = np.arange(len(x))
        for _ in range(4):
            step[moving] = 0
            block, wanted = normal[moving][:, moving], (slope - normal @ step)[moving]
            _, solution, failed = lapack.dposv(block.T, wanted, overwrite_a=True)
            if failed:
                return F
            step[moving] = np.maximum(solution, -x[moving])
            inside = solution >= -x[moving]
            if inside.all() or not inside.any():
                break
            moving = moving[inside]
        moved = F.copy()
        moved[free] = x + step
        return moved
