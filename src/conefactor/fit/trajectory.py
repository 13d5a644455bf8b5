"""What the stopping test sees of a run: its objective, and how fast its components turn."""

import math

from conefactor.arrays import Array
from conefactor.kernels.device import Device

WINDOW = 3  # accepted steps over which gains and turns are taken


def angles_between(V: Array, earlier: Array, device: Device) -> list[float]:
    """How far each column has turned: the sine of the angle. Growth alone is no turn."""
    return list(map(_sine, *device.column_changes(V, earlier).tolist()))


def _sine(squares: float, along: float, moved: float) -> float:
    if not squares:
        return float(moved > 0)
    across = max(moved - along * along / squares, 0.0)
    return math.sqrt(across / max(squares - 2 * along + moved, across, 1e-300))


class Trajectory:
    """The record of a run.

    Attributes:
        history: the objective after each step; one that was taken back repeats the last.
        objectives: the same, without the steps that left V where it was. But they open with a step
            that only fits W, which is no iteration.
        least: the objective to beat. Rounding may leave the last one a little above it.
        angles, earlier_angles: each component's turn in the last window, and in the one before.
        turns: the largest of those, for each window.
    """

    def __init__(self, device: Device) -> None:
        self.history: list[float] = []
        self.objectives: list[float] = []
        self.least = math.inf
        self.angles: list[float] = []
        self.earlier_angles: list[float] = []
        self.turns = [math.inf, math.inf]
        self._device = device
        self._V: Array | None = None  # at the start of this window
        self._since = 0  # the first of the objectives in the present precision
        self._settled: dict[int, int] = {}  # windows in a row, by the place where they end

    @property
    def iterations(self) -> int:
        return len(self.history)

    def add(self, objective: float, moved_V: bool, overshot: bool) -> bool:
        """Note a step that was accepted; whether it counts among the ``objectives``."""
        if self.objectives:
            self.history.append(objective)
        self.least = min(self.least, objective) if overshot else objective
        if not moved_V and len(self.objectives) > self._since:
            return False
        self.objectives.append(objective)
        return True

    def watch(self, V: Array) -> None:
        """Note where the components are, as a window closes."""
        if self._V is not None:
            self.earlier_angles = self.angles
            self.angles = angles_between(V, self._V, self._device)
            self.turns.append(max(self.angles))
        self._V = V

    def note_settled(self) -> int:
        """Note that this window looks settled; how many in a row now have."""
        end = len(self.objectives)
        self._settled[end] = self._settled.get(end - WINDOW, 0) + 1
        return self._settled[end]

    def look_away(self) -> None:
        """Free the memory that watching takes. The next window's turn will not be known."""
        self._V = None
        self.angles = []

    def repeat(self) -> None:
        """Note a step that was taken back."""
        self.history.append((self.history or self.objectives)[-1])

    def prefix(self, earlier: list[float]) -> None:
        """Put another run's history first. Its end was the best until this run passed it."""
        self.history = earlier + [min([objective, *earlier[-1:]]) for objective in self.history]

    def change_precision(self) -> None:
        """The objectives to come cannot be compared with those so far."""
        self._since = len(self.objectives)

    @property
    def window_closed(self) -> bool:
        return len(self.objectives) % WINDOW == 1

    def lasting_gain(self) -> float:
        """A window's mean gain over the last sixth of the run, which rounding sways less."""
        steps = max(min(len(self.objectives) // 6, len(self.objectives) - 1 - self._since), 1)
        return (self.objectives[-1 - steps] - self.objectives[-1]) * WINDOW / steps

    def gain(self, windows_ago: int = 0) -> float:
        """The fall of the objective over a window; infinite unless it ran in one precision."""
        end = len(self.objectives) - 1 - windows_ago * WINDOW
        if end - WINDOW < self._since:
            return math.inf
        return max(self.objectives[end - WINDOW] - self.objectives[end], 0.0)
