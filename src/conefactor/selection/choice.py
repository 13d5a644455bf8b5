"""From held-out errors, stabilities and the gains on all the data, to a k and a reason.

Errors are compared by their logarithms, restart by restart, since each restart scores every k on
the same entries. The choice is the first of these that exists:

1. A cliff: a marked gain up to k, and little after it. If the held-out errors show it as well as
   the fits to all the data do, it is a clear choice.
2. The last k that is worth its place in the fits to all the data, unless a smaller one predicts
   clearly better. Real data often have ever finer detail, so that held-out error falls long after
   the components have stopped meaning anything, and the place where it ends is a matter of chance.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array
from conefactor.results.doubts import STABLE
from conefactor.results.selection import Score
from conefactor.selection.gains import Gains

# Of the smallest model's error. Added to all errors, so that an exact fit's last digits, which show
# how far it converged and nothing else, do not count as a gain.
NEGLIGIBLE = 1e-3
UNRESOLVED = 1e-5  # of the same: what the fits' tolerance can hide
CHANCE = 2.0  # standard errors
MARKED = 3.0  # standard errors
CLIFF = 5.0  # how many times the gain up to k exceeds any after it
SHEER = 0.02  # a smaller gain makes a cliff only if the components repeat
AFTER_A_CLIFF = 0.1  # the most that the error may still fall, and at most half its fall so far
DROP, STEEP = 1.4, 2.0  # the same on all the data: to confirm a cliff, and to make one alone
WORSE = 0.03  # if a smaller k may predict better by so much, it is chosen instead
STILL_FALLING = 0.01  # for each component, over the last four ks
FAIR_GAIN = 1 / 3  # of the mean gain of the components before


class Choice(NamedTuple):
    best: int
    clear: bool
    reason: str
    final: bool = True  # whether larger ks are unlikely to change it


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

    def bottom(self, last: int | None = None) -> int:
        """The least k, up to a last one, that no larger one beats by more than chance.

        Larger ks than the lowest point's have no say: they win only by chance.
        """
        lowest = int(self.fall.mean(axis=0)[: None if last is None else last + 1].argmax())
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

    def bends(self, i: int) -> bool:
        """Whether a real gain ends here, that is many times any later one."""
        later = [self.fall[i, j] / (self.ks[j] - self.ks[i]) for j in self.after(i)]
        real = i > 0 and self.beats(i, i - 1) and (self.fair(i) or self.firm(i))
        return real and bool(later) and bool(self.gains[i] >= CLIFF * max(later))

    def ends_at(self, i: int) -> bool:
        """Whether no larger k predicts much better, even within the spread."""
        gained = -math.log(self.scores[i].held_out_error + 1e-30)
        return bool(self.fall[i, i:].max() <= min(AFTER_A_CLIFF, gained / 2))

    def is_cliff(self, i: int) -> bool:
        better = [j for j in self.after(i) if self.beats(j, i)]
        return (
            self.bends(i)
            and (self.firm(i) or (self.gains[i] >= SHEER and self.beats(i, i - 1, MARKED)))
            and self.ends_at(i)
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


def _steep(curve: _Curve, gains: Gains, i: int) -> bool:
    """Whether the fits to all the data have a cliff here, which held-out error does not deny."""
    return gains.flat_after(i) and gains.drop(i) >= STEEP and curve.ends_at(i)


def _cliff(curve: _Curve, gains: Gains) -> Choice | None:
    inner = range(1, len(curve.ks) - 1)
    steep = max((i for i in inner if _steep(curve, gains, i)), default=0)
    worthwhile = gains.last_worthwhile()
    for i in range(max(steep - 1, 1), inner.stop):
        is_last = worthwhile <= i + 1 or gains.flat_after(i + 1)
        if gains.drop(i) >= DROP and is_last and curve.is_cliff(i):
            choice = _at_cliff(curve, i)
            return choice._replace(clear=choice.clear and not i < steep <= worthwhile)
    if not (steep and curve.beats(steep, 0)):
        return None
    k, drop = int(curve.ks[steep]), min(gains.drop(steep), 99)
    return Choice(
        k,
        False,
        f"No k is clear. The gain up to k={k} is at least {drop:.2g} times any later one, but "
        f"the restarts do not all show that sharply. {_repeatability(curve.scores[steep])}",
    )


def _in_a_slope(curve: _Curve, worthwhile: int) -> Choice:
    ks = curve.ks.tolist()
    i = curve.bottom(worthwhile)
    if curve.fall[worthwhile, i] + CHANCE * curve.noise[worthwhile, i] < WORSE:
        i = worthwhile
    bottom = curve.bottom()
    if i == len(ks) - 1:
        why = f"Held-out error still falls at k={ks[i]}, the largest tried."
    elif i < worthwhile:
        why = f"Past k={ks[i]}, held-out error falls by no more than its spread."
    else:
        why = f"Past k={ks[i]}, a component adds little to what is explained, or no more than "
        why += "noise would."
    if bottom > i:
        why += f" Finer detail lowers held-out error by {curve.percent(i, bottom)} more"
        why += f" up to k={ks[bottom]}{', the largest tried' * (bottom == len(ks) - 1)}."
    return Choice(ks[i], False, f"No k is clear. {why} {_repeatability(curve.scores[i])}")


def choose(scores: Sequence[Score], errors: Array, folds: int, gains: Gains) -> Choice:
    """Errors are restarts x ks, as shares of the smallest model's."""
    curve = _Curve(scores, errors, folds)
    ks = curve.ks.tolist()
    if len(ks) == 1:
        return Choice(ks[0], False, f"Only k={ks[0]} was tried, so there was nothing to compare.")
    if cliff := _cliff(curve, gains):
        return cliff
    if curve.bottom():
        choice = _in_a_slope(curve, gains.last_worthwhile())
        # A cliff may still come, while the error falls fast.
        falling = curve.fall[-5:, -1][0] > STILL_FALLING * (ks[-1] - ks[-5:][0])
        return choice._replace(final=not falling or ks[-1] >= 2 * choice.best + 8)
    fact = f"No k up to {ks[-1]} predicts held-out entries clearly better than k={ks[0]}"
    if ks[0] > 1:
        return Choice(ks[0], False, f"No k is clear. {fact}, the least that was tried.")
    # Unless even one component too many does harm, the data may just be too few to tell.
    return Choice(1, curve.beats(0, 1) or scores[0].held_out_error < NEGLIGIBLE, f"{fact}.")
