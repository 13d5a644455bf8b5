"""How far each component of a fit can move while W H stays the same and nonnegative.

Component i can take in the others, H_i + sum_j y_j H_j, if they give up W_j - y_j W_i for it. That
needs y_j <= min(W_j / W_i), and H_i to stay nonnegative, which makes a polytope of moves. We go to
its two ends, where the component's share of the total is largest and least (a linear program), and
as far as one other component allows. Then the same with W and H swapped.

Every move is a real one, so the true ranges are at least as wide. For two components they are
exact. For more, several components moving together can get further: ``joint_moves`` looks for that.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from conefactor.arrays import Floats, Integers
from conefactor.clock import Clock
from conefactor.errors import InputError
from conefactor.geometry.joint_moves import joint_moves
from conefactor.geometry.linear_program import LinearProgram
from conefactor.kernels.runtime.threads import all_cores

NOISE = 1e-9  # entries under this share of their component's largest do not hold a move back
SLACK = 1e-7  # a line of a moved factor may fall below 0 by this share of its sum
STILL = 1e-5  # movements under this come from the two allowances above, and are reported as 0


@dataclass(frozen=True, eq=False)
class ComponentRanges:
    """For each of k components, what other factorizations of the same W H make of it.

    Attributes:
        H_movement: the largest part of its row of H that can be moved to other columns, from 0
            (none was found to move) to 1 (it can be replaced altogether).
        W_movement: the same for its column of W.
        H_low: k x n, the least value of each entry of H, with each row keeping its sum.
        H_high: k x n, the largest.
        share: its part of the sum of W H.
        share_low: the least that this can become.
        share_high: the largest.
        partner: the other component that it can trade the most with, or -1 if there is none.
        complete: False if time ran out, in which case the ranges are narrower than they could be.
    """

    H_movement: Floats
    W_movement: Floats
    H_low: Floats
    H_high: Floats
    share: Floats
    share_low: Floats
    share_high: Floats
    partner: Integers
    complete: bool

    @property
    def movement(self) -> Floats:
        """The larger of ``H_movement`` and ``W_movement``."""
        return np.maximum(self.H_movement, self.W_movement)

    def __repr__(self) -> str:
        return f"ComponentRanges(movement={np.round(self.movement, 3).tolist()})"


def component_ranges(
    W: ArrayLike, H: ArrayLike, *, time_limit: float | None = 1.0
) -> ComponentRanges:
    """The ranges of a fit's components. A component that is zero stays where it is.

    >>> component_ranges([[1, 0], [0, 1]], [[3, 1], [0, 4]]).movement.round(3).tolist()
    [0.25, 0.2]
    """
    W, H = nonnegative_floats(W, "W"), nonnegative_floats(H, "H")
    if W.shape[1] != len(H):
        raise InputError(f"W has shape {W.shape} and H {H.shape}. Give m x k and k x n.")
    deadline = Clock(time_limit).deadline
    sums, H_sums = W.sum(axis=0), H.sum(axis=1)
    live = np.flatnonzero((sums > 0) & (H_sums > 0))
    k = len(H)
    share = np.zeros(k)
    if len(live):
        share[live] = sums[live] / sums[live].max() * (H_sums[live] / H_sums[live].max())
        share /= share.sum()
    ranges = ComponentRanges(
        np.zeros(k), np.zeros(k), H.copy(), H.copy(), share, share.copy(), share.copy(),
        np.full(k, -1), complete=True,
    )  # fmt: skip
    if len(live) < 2:
        return ranges
    with all_cores():  # for its limit on BLAS's threads, which would spin beside HiGHS
        sides = _Side(H[live].T / H_sums[live]), _Side(W[:, live] / sums[live])
        complete = _explore(ranges, sides, live, H_sums[live], deadline)
    for movement in (ranges.H_movement, ranges.W_movement):
        movement[movement < STILL] = 0
    return replace(ranges, complete=complete)


def nonnegative_floats(factor: object, name: str) -> Floats:
    """A factor of any size, checked and in float64."""
    try:
        F = np.asarray(factor, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a dense matrix of numbers.") from error
    if F.ndim != 2:
        raise InputError(f"{name} has shape {F.shape}. Give a matrix.")
    if not 0 <= F.min(initial=0) <= F.max(initial=0) < np.inf:
        i, j = np.argwhere(~((F >= 0) & (np.inf > F)))[0]
        raise InputError(f"{name} has {F[i, j]} at row {i}, column {j}. Give finite numbers >= 0.")
    return F


class _Side:
    """One factor, tall, with columns that sum to 1. A move is a matrix M, which makes F @ M.T."""

    def __init__(self, F: Floats) -> None:
        from conefactor.kernels.cones.ratios import least_ratios  # it loads Numba

        self.F = np.ascontiguousarray(F)
        self.lines = self.F + NOISE * self.F.max(axis=0)
        self.lines /= self.lines.sum(axis=1, keepdims=True)
        self.holds = least_ratios(self.lines)  # column j holds this multiple of column i
        self.holds[self.holds < STILL] = 0
        np.fill_diagonal(self.holds, 0)

    def purest(self, gains: Floats, deadline: float) -> tuple[Floats, bool]:
        """For each i, the move that leaves it the least share; and whether time was enough.

        Each program starts with few of the lines, and gains those that its answer violates.
        """
        k = len(gains)
        moves = np.eye(k)
        programs = {}
        for i in np.flatnonzero(self.holds.any(axis=0) | gains.any(axis=1)):
            lower, upper = np.where(moves[i], 1, -np.inf), gains[i] + moves[i]
            programs[i] = LinearProgram(np.ones((1, k)), 0.0, cost=1.0, lower=lower, upper=upper)
        trials = moves - 1 / k  # to begin with, the lines where the component is faintest
        best = np.ones(k)
        solved = False
        while programs:
            values = trials[list(programs)] @ self.lines.T
            for (i, program), line in zip(list(programs.items()), values, strict=True):
                violated = np.flatnonzero(line < -SLACK)
                own = self.lines[violated, i]
                # Go as far towards the trial as all the lines allow.
                step = np.min(own / (own - line[violated]), initial=1)
                if solved and (left := 1 + step * (trials[i].sum() - 1)) < best[i]:
                    best[i] = left
                    moves[i] = np.eye(k)[i] * (1 - step) + step * trials[i]
                if solved and not len(violated):
                    del programs[i]
                    continue
                if len(violated) > k:
                    violated = violated[np.argpartition(line[violated], k)[:k]]
                program.add_rows(self.lines[violated], lower=0.0)
                if time.monotonic() >= deadline or (found := program.solve()).status != "optimal":
                    return moves, False
                trials[i] = found.x
            solved = True
        return moves, True


def _explore(
    ranges: ComponentRanges, sides: Sequence[_Side], live: Integers, H_sums: Floats, deadline: float
) -> bool:
    """Widen the ranges by each kind of move. Returns whether time was enough."""
    share = ranges.share[live]
    eye = np.eye(len(live))

    def record(side: int, moves: Floats, shares: Floats) -> None:
        """Row i of ``moves`` makes component i's new line, and ``shares`` has its new share."""
        sizes = moves.sum(axis=1)
        gone = sizes < STILL  # the other components make it unnecessary
        steps = np.where(gone[:, None], 0, moves / np.maximum(sizes, STILL)[:, None] - eye)
        changes = steps @ sides[side].F.T
        moved = np.where(gone, 1, [np.abs(change).sum() / 2 for change in changes])
        movement = ranges.W_movement if side else ranges.H_movement
        movement[live] = np.maximum(movement[live], np.minimum(moved, 1))
        ranges.share_low[live] = np.minimum(ranges.share_low[live], np.maximum(shares, 0))
        ranges.share_high[live] = np.maximum(ranges.share_high[live], np.minimum(shares, 1))
        if not side:
            profiles = np.maximum(changes + sides[0].F.T, 0) * H_sums[:, None]
            ranges.H_low[live] = np.minimum(ranges.H_low[live], profiles)
            ranges.H_high[live] = np.maximum(ranges.H_high[live], profiles)

    complete = True
    trades = np.zeros_like(eye)
    for side, (own, other) in enumerate((sides, sides[::-1])):
        gains = np.minimum(other.holds * share / np.maximum(share[:, None], 1e-300), 1e9)
        trades += share * other.holds
        third = (deadline - time.monotonic()) / (3 - side)  # the last is for the other moves
        purest, finished = own.purest(gains, time.monotonic() + third)
        complete &= finished
        for moves in (eye + gains, eye + _largest(gains), eye - _largest(own.holds.T), purest):
            if (moves != eye).any():
                record(side, moves, share * moves.sum(axis=1))
    trades += trades.T
    ranges.partner[live] = np.where(trades.any(axis=1), live[trades.argmax(axis=1)], -1)
    for Q in joint_moves(sides[0].lines, sides[1].lines, share, deadline):
        back = np.linalg.inv(Q).T * share
        record(0, Q, back.sum(axis=1))
        record(1, back / share[:, None], back.sum(axis=1))
    return complete and time.monotonic() < deadline


def _largest(values: Floats) -> Floats:
    """Only the largest entry of each row."""
    return np.where(np.arange(len(values)) == values.argmax(axis=1)[:, None], values, 0)
