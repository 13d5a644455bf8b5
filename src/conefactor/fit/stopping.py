"""When a fit is done, and when it needs more precision to tell.

Small gains prove little: on a plateau, a topic can turn into another while the objective hardly
falls. So the test also watches how fast the components turn. Near a minimum both shrink by a steady
ratio, which says how much of each is still to come. A fit has converged when that is small,
and a slow fit when it stays so.

Where the loss is flat, components drift for hundreds of iterations and gain next to nothing. Such a
fit stops as "flat" once the later half of its iterations has gained little. It waits much longer if
much of X is unexplained, as with counts, because small gains still change the meaning there.

None of this depends on X's units, or on how good the start was.
"""

import math
import time
from bisect import bisect
from dataclasses import dataclass
from operator import mul
from typing import Any, Literal

from conefactor.fit.precision import Precision, Refinement
from conefactor.fit.trajectory import WINDOW, Trajectory
from conefactor.results import StopReason

# Angles are in radians, and these are multiples of the root of tol, which is 0.01 by default.
STILL = 0.4  # the most that a settled component turns in an iteration
TO_COME = 2.0  # and may be expected to turn in all later ones
DRIFTING = 0.1  # a component that turns more in an iteration is named
# A slower drift may follow: at least so many times a window's gain is expected still, and at least
# once for each window so far.
LEAST_LATER = 4
SLOWEST = 0.99  # no ratio from one window to the next is taken to be closer to 1
SLOW = (15, 30)  # iterations: from each on, one more window in a row must look settled,
AT_REST = 0.1  # unless no component turns by more in a window

FLAT = 40  # times tol: the most that the later half of a flat fit's iterations gains
CLOSE_FIT = 0.03  # of the data's size, the objective below which little is unexplained
LEAST_CLOSENESS = 0.05
SOON = 50  # iterations: a fit that would converge within these is not flat
FLAT_FROM, ALWAYS_FLAT_FROM = 24, 180  # iterations

PATIENCE = 15  # the iteration at which a rough fit asks for a gain of tol; later it asks for more
PAUSE = 0.2  # of that gain, where a run pauses
TRIAL = 14  # iterations in which to get below a bar

# Rounding X by 0.1% raises the least loss by under 1e-6 of the data's size, which is 1e-4 of this.
TF32_UNTIL = 0.01

Verdict = Literal["go on", "converged", "flat", "too coarse"]


@dataclass(frozen=True)
class Stopping:
    """``size`` is the data's, for the loss; ``deadline`` is by ``time.monotonic``.

    A ``rough`` fit is a start or a trial for something else, and looks at its gains alone. So
    does one that ``pauses`` for moves, but more closely. A run with a ``bar`` gives up once it is
    unlikely to get below that objective.
    """

    tol: float
    max_iter: int
    size: float
    deadline: float = math.inf
    rough: bool = False
    pauses: bool = False
    bar: float = math.inf
    loose_flat_from: int = ALWAYS_FLAT_FROM

    @property
    def exact(self) -> float:
        """An objective that counts as zero. An exact fit gains a steady share of it for ever."""
        return self.tol * self.tol * math.sqrt(self.tol) * self.size

    @property
    def watches_turns(self) -> bool:
        """That keeps a copy of V, which a trial that only runs to a pause can spare."""
        return not (self.rough or (self.pauses and self.bar < math.inf))

    def _angle(self, objective: float) -> float:
        """The unit of turns. In a close fit, a smaller turn gains the same share of the loss."""
        close = self.exact < objective < CLOSE_FIT * self.size
        closeness = objective / (CLOSE_FIT * self.size) if close else 1.0
        return math.sqrt(self.tol * max(closeness, LEAST_CLOSENESS))

    def wanted(self, objective: float) -> float:
        """The least gain that matters."""
        return self.tol * max(objective, 0.0) + self.exact

    def noise(self, precision: Precision) -> float:
        """The most that rounding is likely to change the objective."""
        return 10 * precision.noise * self.size

    def verdict(self, path: Trajectory, refinement: Refinement) -> Verdict:
        """Judge the iterations that ran in the present precision."""
        objective = path.objectives[-1]
        if refinement.current.tf32 and objective < TF32_UNTIL * self.size and not refinement.finest:
            return "too coarse"
        gain = min(objective, path.gain())
        noise = self.noise(refinement.current)
        if gain <= noise and noise > 3 * (self.tol * objective + self.exact):
            return "converged" if refinement.finest else "too coarse"
        if objective <= self.exact / 1000 or self._gives_up(path.objectives):
            return "converged"
        if self.rough or self.pauses:
            patience = min(max((len(path.objectives) / PATIENCE) ** 2, 1 / 3), 30)
            patience *= PAUSE if self.pauses else 1
            enough = WINDOW * (patience * self.tol * objective + self.exact)
            return "converged" if gain <= enough else "go on"
        if not (path.window_closed and path.angles):
            return "go on"
        if self._settled(path, gain, noise):
            return "converged" if self._confirmed(path) else "go on"
        return "flat" if self._flat(path, gain, noise) else "go on"

    def _gives_up(self, objectives: list[float]) -> bool:
        if len(objectives) < 3 or objectives[-1] < self.bar:
            return False
        hoped = (objectives[-2] - objectives[-1]) * max(TRIAL - len(objectives), 0) / 2
        return objectives[-1] - hoped >= self.bar

    def _settled(self, path: Trajectory, gain: float, noise: float) -> bool:
        """Each component has a ratio of its own: one may be setting off as the others come in."""
        turn, objective = path.turns[-1], path.objectives[-1]
        angle = self._angle(objective)
        if turn > WINDOW * STILL * angle:
            return False
        of_gains = gain / max(path.gain(1), gain) if gain > noise else 0.0
        earlier = path.earlier_angles or path.angles  # with no ratio to go by, the slowest is taken
        later = [
            _later(max(now / before, of_gains) if before > now else 1.0)
            for now, before in zip(path.angles, earlier, strict=True)
        ]
        if max(map(mul, path.angles, later)) > TO_COME * angle:
            return False
        windows = max(later[path.angles.index(turn)], LEAST_LATER, path.iterations / WINDOW)
        expected = windows * max(gain, path.lasting_gain())
        return expected <= self.tol * objective or objective <= self.exact

    def _confirmed(self, path: Trajectory) -> bool:
        """On a plateau the pace wavers, and one slow window can look like the end."""
        in_a_row = path.note_settled()
        at_rest = path.turns[-1] <= AT_REST * self._angle(path.objectives[-1])
        return at_rest or in_a_row > bisect(SLOW, path.iterations)

    def _flat(self, path: Trajectory, gain: float, noise: float) -> bool:
        spent, objective = len(path.objectives), path.objectives[-1]
        if path.objectives[spent // 2] - objective > FLAT * self.tol * objective:
            return False
        loose = objective > CLOSE_FIT * self.size
        if spent >= FLAT_FROM and path.iterations >= (
            self.loose_flat_from if loose else ALWAYS_FLAT_FROM
        ):
            return True
        began_flat = path.objectives[1] - objective <= 2 * FLAT * self.tol * objective
        if spent < FLAT_FROM / (2 if began_flat else 1) or loose:
            return False
        if gain > max(path.gain(1), noise):  # it may be leaving a plateau
            return False
        # At the rate of the later half, would the fit settle soon?
        windows = max(len(path.turns) // 2 - 1, 1)
        turn, earlier = path.turns[-1], path.turns[-1 - windows]
        if earlier == math.inf:
            return False
        shrinkage = (turn / earlier) ** (SOON / WINDOW / windows) if earlier > turn else 1.0
        settles = turn * shrinkage <= WINDOW * DRIFTING * self._angle(objective) / 2
        return not (settles and gain * shrinkage**2 * LEAST_LATER <= self.tol * objective)

    def drifting(self, path: Trajectory) -> list[int]:
        """The components that still turn, and at least the fastest."""
        least = min(WINDOW * DRIFTING * math.sqrt(self.tol), path.turns[-1] / 2)
        return [c for c, turn in enumerate(path.angles) if turn >= least]

    def reason(self, verdict: Verdict, iterations: int) -> StopReason | None:
        """Why a run ends now, if it does. Time ends none before its first iteration."""
        if verdict == "converged" or verdict == "flat":
            return verdict
        if iterations and self.out_of_time():
            return "time_limit"
        return "max_iter" if iterations >= self.max_iter else None

    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    def __reduce__(self) -> tuple[object, ...]:
        # Another machine has another monotonic clock, so the deadline travels by the calendar.
        return _arrived, (vars(self), time.time() - time.monotonic())


def _later(ratio: float) -> float:
    """All windows to come, over the last one, if each is this share of the one before."""
    ratio = min(ratio, SLOWEST)
    return ratio / (1 - ratio)


def _arrived(fields: dict[str, Any], offset: float) -> Stopping:
    return Stopping(
        **fields | {"deadline": fields["deadline"] + offset - time.time() + time.monotonic()}
    )
