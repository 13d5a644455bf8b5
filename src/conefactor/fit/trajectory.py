"""What the stopping test sees of a run: its objective, and how fast its components turn."""

import math

from conefactor.arrays import Array, ArrayModule
from conefactor.kernels.device import to_host

WINDOW = 3  # accepted steps over which gains and turns are taken


def angles_between(V: Array, earlier: Array, xp: ArrayModule) -> list[float]:
    """How far each column has turned: the sine of the angle. Growth alone is no turn."""
    change = V - earlier
    pairs = (V, V), (V, change), (change, change)
    squares, along, moved = (to_host(xp.einsum("ic,ic->c", *pair)).tolist() for pair in pairs)
    return [
        math.sqrt(max(m - a * a / s, 0) / max(s - 2 * a + m, m - a * a / s, 1e-300))
        if s and m
        else float(m > 0)
        for s, a, m in zip(squares, along, moved, strict=True)
    ]


class Trajectory:
    """A step that was taken back leaves no mark here, since it says nothing about the minimum.

    Attributes:
        objectives: after each accepted step.
        least: the lowest of them, in the present precision. Rounding may leave the last above it.
        angles: each component's turn in the last window.
        turns: the largest of those, for each window.
    """

    def __init__(self, xp: ArrayModule, watches_turns: bool) -> None:
        self.objectives: list[float] = []
        self.least = math.inf
        self.angles: list[float] = []
        self.turns = [math.inf, math.inf]
        self._xp = xp
        self._watches_turns = watches_turns
        self._V: Array | None = None  # at the start of this window

    def add(self, objective: float, V: Array) -> None:
        self.objectives.append(objective)
        if self._watches_turns and self.window_closed:
            if self._V is not None:
                self.angles = angles_between(V, self._V, self._xp)
                self.turns.append(max(self.angles))
            self._V = V

    @property
    def window_closed(self) -> bool:
        return len(self.objectives) % WINDOW == 1

    def gain(self, since: int, windows_ago: int = 0) -> float:
        """The fall of the objective over a window; infinite unless all of it came after ``since``."""
        end = len(self.objectives) - 1 - windows_ago * WINDOW
        if end - WINDOW < since:
            return math.inf
        return max(self.objectives[end - WINDOW] - self.objectives[end], 0.0)
