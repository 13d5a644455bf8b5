"""When a fit is done, and when it needs more precision to tell.

The test looks only at how the objective has fallen lately, as a share of itself, so it depends on
neither X's units nor how good the start was. The share asked for grows with the square of the
iterations spent, from a third of ``tol`` to 30 times it: early gains are cheap and may be the start
of a slope, while a fit that still creeps after 50 iterations would need hundreds more to gain 1%.
"""

import math
import time
from dataclasses import dataclass
from typing import Literal

from conefactor.fit.precision import Precision, Refinement
from conefactor.results import StopReason

WINDOW = 3  # iterations over which the gain is averaged
PATIENCE = 15  # the iteration at which the share asked for is tol itself
# Rounding X by 0.1% raises the least loss by under 1e-6 of the data's size, which is 1e-4 of this.
TF32_UNTIL = 0.01
LEVEL, LEVEL_UNTIL = 0.85, 40  # of the gain two iterations before; and iterations

Verdict = Literal["go on", "converged", "too coarse"]


@dataclass(frozen=True)
class Stopping:
    """``size`` is the data's, for the loss; ``deadline`` is by ``time.monotonic``."""

    tol: float
    max_iter: int
    size: float
    deadline: float = math.inf
    quick: bool = False  # the rule converges fast near a minimum, so that level gains mean a saddle

    def wanted(self, objective: float, spent: int = PATIENCE) -> float:
        """The gain an iteration must make to be worth another.

        An exact fit gains a steady share of nothing for ever, so the second term ends it.
        """
        share = self.tol * min(max((spent / PATIENCE) ** 2, 1 / 3), 30)
        return share * max(objective, 0.0) + self.tol * self.tol * math.sqrt(self.tol) * self.size

    def _level(self, history: list[float], since: int) -> bool:
        """Whether an early fit's gains have stopped shrinking, as they do at a saddle point.

        Near a minimum they go on shrinking. Waiting for that costs 2% more iterations.
        """
        if not (self.quick and since + WINDOW + 1 < len(history) < LEVEL_UNTIL):
            return False
        gain, earlier = history[-2] - history[-1], history[-4] - history[-3]
        return gain >= LEVEL * earlier and gain > self.wanted(history[-1], 0)

    def verdict(self, history: list[float], refinement: Refinement) -> Verdict:
        """Judge the iterations that ran in the present precision."""
        precision, since = refinement.current, refinement.since
        gain = objective = history[-1]
        used_up: Verdict = "converged" if refinement.finest else "too coarse"
        if precision.tf32 and objective < TF32_UNTIL * self.size:
            return used_up
        if len(history) - since > WINDOW:
            gain = min(gain, (history[-1 - WINDOW] - objective) / WINDOW)
        wanted = self.wanted(objective, len(history))
        noise = precision.noise * self.size
        if wanted >= noise:
            return "converged" if gain <= wanted and not self._level(history, since) else "go on"
        return used_up if gain <= 3 * noise else "go on"

    def is_slight(self, risen: float, objective: float, precision: Precision) -> bool:
        """Whether the rise from an objective is no more than could be chance."""
        return risen - objective <= self.wanted(objective) + 10 * precision.noise * self.size

    def limit_reached(self, iterations: int) -> StopReason | None:
        """The limit that ends a run after so many iterations. Time ends none before its first."""
        if iterations and self.out_of_time():
            return "time_limit"
        return "max_iter" if iterations >= self.max_iter else None

    def __reduce__(self) -> tuple[object, ...]:
        # Another machine has another monotonic clock, so the deadline travels by the calendar.
        wall = self.deadline - time.monotonic() + time.time()
        return _arrived, (self.tol, self.max_iter, self.size, wall, self.quick)

    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline


def _arrived(tol: float, max_iter: int, size: float, wall: float, quick: bool) -> Stopping:
    return Stopping(tol, max_iter, size, wall - time.time() + time.monotonic(), quick)
