"""From held-out errors and stabilities to a k, and a sentence that says why.

Errors are compared by their logarithms, restart by restart, since each restart scores every k on
the same entries. A *gain* is the median fall, for each component added. The *bottom* is the least k
that no larger one beats by more than chance. The choice is the first of these that exists:

1. A cliff, which is a clear choice: a marked gain up to k, and next to none after it.
2. The bottom, if its last component gains about as much as the others, or its components repeat.
3. The largest k below the bottom whose components repeat, or where the curve has an elbow. Real
   data often have ever finer detail, so that the error falls long after the components have stopped
   meaning anything.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array
from conefactor.selection.result import Score

# Of the smallest model's error. Added to all errors, so that an exact fit's last digits, which show
# how far it converged and nothing else, do not count as a gain.
NEGLIGIBLE = 1e-3
UNRESOLVED = 1e-5  # of the same: what the fits' tolerance can hide
CHANCE = 2.0  # standard errors
MARKED = 3.0  # standard errors
STABLE = 0.8
ELBOW, CLIFF = 3.0, 5.0  # how many times the gain up to k exceeds any after it
SHEER = 0.02  # a smaller gain makes a cliff only if the components repeat
AFTER_A_CLIFF = 0.1  # the most that the error may still fall
FAIR_GAIN = 1 / 3  # of the mean gain of the components before


class Choice(NamedTuple):
    best: int
    clear: bool
    reason: str


def centre_and_error(values: Array, folds: int) -> tuple[Array, Array]:
    """The median over restarts, which are the rows, and a standard error that outliers spare.

    Restarts beyond the number of folds score the same entries again, so they do not shrink it.
    """
    centre = np.median(values, axis=0)
    deviations = np.abs(values - centre)
    tamed = np.minimum(deviations, 4 * np.median(deviations, axis=0))
    count = len(values)
    return centre, np.sqrt((tamed**2).sum(axis=0) / (count - 1) / min(count, folds))


class _Curve:
    """``fall[i, j]`` is how far the error's logarithm falls from the ith k to the jth."""

    def __init__(self, scores: Sequence[Score], errors: Array, folds: int) -> None:
        self.scores = scores
        self.ks = np.array([score.k for score in scores])
        logs = np.log(errors + NEGLIGIBLE)
        self.fall, self.noise = centre_and_error(logs[:, :, None] - logs[:, None, :], folds)
        self.noise += UNRESOLVED / np.median(errors + NEGLIGIBLE, axis=0)
        # A gain counts from the best k so far, so that mending an unlucky fit is none.
        steps = [self.fall[:i, i].min() for i in range(1, len(scores))]
        self.gains = np.concatenate(([0.0], steps / np.diff(self.ks)))

    def beats(self, j: int, i: int, margin: float = CHANCE) -> bool:
        return bool(self.fall[i, j] > margin * self.noise[i, j])

    def after(self, i: int) -> range:
        return range(i + 1, len(self.ks))

    def bottom(self) -> int:
        """Larger ks than the lowest point's have no say: they win only by chance."""
        lowest = int(self.fall.mean(axis=0).argmax())
        return next(
            i
            for i in range(lowest + 1)
            if not any(self.beats(j, i) for j in range(i + 1, lowest + 1))
        )

    def fair(self, i: int) -> bool:
        """Whether this component gains about as much as those before, the strongest aside."""
        others = np.sort(self.gains[1:i])[:-1]
        return not len(others) or bool(self.gains[i] >= FAIR_GAIN * others.mean())

    def firm(self, i: int) -> bool:
        """Whether the gain up to here is marked, and comes from components that all repeat."""
        return self.beats(i, i - 1, MARKED) and self.scores[i].least_stability >= STABLE

    def bends(self, i: int, factor: float = ELBOW) -> bool:
        """Whether a real gain ends here, that is so many times any later one."""
        later = [self.fall[i, j] / (self.ks[j] - self.ks[i]) for j in self.after(i)]
        real = i > 0 and self.beats(i, i - 1) and (self.fair(i) or self.firm(i))
        return real and bool(later) and bool(self.gains[i] >= factor * max(later))

    def is_cliff(self, i: int) -> bool:
        better = [j for j in self.after(i) if self.beats(j, i)]
        return (
            self.bends(i, CLIFF)
            and (self.firm(i) or (self.gains[i] >= SHEER and self.beats(i, i - 1, MARKED)))
            and all(self.fall[i, j] <= AFTER_A_CLIFF for j in better)
            and all(self.scores[j].least_stability < STABLE for j in better if j > i + 1)
        )

    def percent(self, i: int, j: int) -> str:
        before, after = (self.scores[place].held_out_error for place in (i, j))
        share = (
            100 * (1 - after / before) if before > after else -100 * math.expm1(-self.fall[i, j])
        )
        return f"{share:.2g}%" if share < 99 else "over 99%"


def _repeatability(score: Score) -> str:
    if score.least_stability >= STABLE:
        return (
            f"All components repeat over restarts (stability {score.least_stability:.2f} or more)."
        )
    return (
        f"Not all components repeat over restarts (stability {score.stability:.2f} on average, "
        f"{score.least_stability:.2f} at least), so read single ones with care."
    )


def _at_cliff(curve: _Curve, i: int) -> Choice:
    """One faint component past a cliff is often a background, such as noise cut off at zero."""
    ks = curve.ks.tolist()
    fact = f"Held-out error falls by {curve.percent(i - 1, i)} from k={ks[i - 1]} to k={ks[i]}"
    if curve.firm(i + 1):
        rest = (
            f"k={ks[i + 1]} is possible too: it repeats over restarts, but gains only "
            f"{curve.percent(i, i + 1)}"
        )
        return Choice(ks[i], False, f"{fact}. {rest}.")
    rest = "small" if any(curve.beats(j, i) for j in curve.after(i)) else "within its spread"
    fact += f"; any later gain, up to k={ks[-1]}, is {rest}"
    return Choice(ks[i], True, f"{fact}. {_repeatability(curve.scores[i])}")


def choose(scores: Sequence[Score], errors: Array, folds: int) -> Choice:
    """Errors are restarts x ks, as shares of the smallest model's."""
    curve = _Curve(scores, errors, folds)
    ks = curve.ks.tolist()
    last = len(scores) - 1
    bottom = curve.bottom()
    if not last:
        return Choice(ks[0], False, f"Only k={ks[0]} was tried, so there was nothing to compare.")

    if cliffs := [i for i in range(1, last) if curve.is_cliff(i)]:
        return _at_cliff(curve, cliffs[0])

    if not bottom:
        fact = f"No k up to {ks[last]} predicts held-out entries clearly better than k={ks[0]}"
        if ks[0] > 1:
            return Choice(ks[0], False, f"No k is clear. {fact}, the least that was tried.")
        # Unless even one component too many does harm, the data may just be too few to tell.
        return Choice(1, curve.beats(0, 1) or scores[0].held_out_error < NEGLIGIBLE, f"{fact}.")

    shape = (
        f"Held-out error still falls at k={ks[last]}, the largest tried"
        if bottom == last
        else f"Held-out error levels off slowly: past k={ks[bottom]} any gain is within its spread"
    )
    stable = [i for i in range(bottom + 1) if ks[i] > 1 and scores[i].stability >= STABLE]
    elbows = [i for i in range(bottom + 1) if curve.bends(i)]
    i = bottom if curve.fair(bottom) else max(stable + elbows, default=bottom)
    if i == bottom:
        return Choice(ks[i], False, f"No k is clear. {shape}. {_repeatability(scores[i])}")
    why = (
        f"k={ks[i]} is the largest up to there whose components mostly repeat over restarts "
        f"(stability {scores[i].stability:.2f} on average)."
        if i in stable
        else f"it falls far more slowly after k={ks[i]}. {_repeatability(scores[i])}"
    )
    return Choice(ks[i], False, f"No k is clear. {shape}, but {why}")
