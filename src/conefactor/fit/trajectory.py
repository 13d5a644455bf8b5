"""What the stopping test sees of a run: its objective, and how fast its components turn."""

import math
from collections.abc import Sequence

from conefactor.arrays import Array, ArrayModule
from conefactor.kernels.device import to_host

WINDOW = 3  # accepted steps over which gains and turns are taken


def angles_between(V: Array, earlier: Array, xp: ArrayModule) -> list[float]:
    """How far each column has turned: the sine of the angle. Growth alone is no turn."""
    change = V - earlier
    pairs = (V, V), (V, change), (change, change)
    sums = [xp.einsum("ic,ic->c", *pair) for pair in pairs]
    squares, along, moved = to_host(xp.asarray(sums)).tolist()
    return list(map(_sine, squares, along, moved))


def _sine(squares: float, along: float, moved: float) -> float:
    if not squares:
        return float(moved > 0)
    across = max(moved - along * along / squares, 0.0)
    return math.sqrt(across / max(squares - 2 * along + moved, across, 1e-300))


class Trajectory:
    """The record of a run.

    Attributes:
        history: the objective after each step; one that was taken back repeats the last. It opens
            with a step that only fits W, and is no iteration.
        objectives: the same, without the steps that left V where it was.
        least: the objective to beat. Rounding may leave the last one a little above it.
        angles: each component's turn in the last window.
        turns: the largest of those, for each window.
    """

    def __init__(self, xp: ArrayModule, watches_turns: bool, earlier: Sequence[float]) -> None:
        self.history = [*earlier[:1], *earlier[:-1]]  # the opening step stands for the last
        self.objectives = self.history.copy()
        self.least = math.inf
        self.angles: list[float] = []
        self.turns = [math.inf, math.inf]
        self._xp = xp
        self._watches_turns = watches_turns
        self._V: Array | None = None  # at the start of this window
        self._since = len(self.objectives)  # the first of the objectives in the present precision

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    def add(self, objective: float, V: Array, moved_V: bool, overshot: bool) -> None:
        """Note a step that was accepted."""
        self.history.append(objective)
        self.least = min(self.least, objective) if overshot else objective
        if not moved_V and len(self.objectives) > self._since:
            return
        self.objectives.append(objective)
        if self._watches_turns and self.window_closed:
            if self._V is not None:
                self.angles = angles_between(V, self._V, self._xp)
                self.turns.append(max(self.angles))
            self._V = V

    def repeat(self) -> None:
        """Note a step that was taken back."""
        self.history.append(self.history[-1])

    def change_precision(self) -> None:
        """The objectives to come cannot be compared with those so far."""
        self._since = len(self.objectives)

    @property
    def window_closed(self) -> bool:
        return len(self.objectives) % WINDOW == 1

    def gain(self, windows_ago: int = 0) -> float:
        """The fall of the objective over a window; infinite unless it ran in one precision."""
        end = len(self.objectives) - 1 - windows_ago * WINDOW
        if end - WINDOW < self._since:
            return math.inf
        return max(self.objectives[end - WINDOW] - self.objectives[end], 0.0)
