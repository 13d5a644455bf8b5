"""How far the rules overshoot each move."""

FIRST, LEAST, MOST = 0.4, 0.2, 0.95


class Extrapolation:
    """A momentum between 0 and 1, which climbs while steps succeed and is cut when one fails."""

    def __init__(self, boldness: float) -> None:
        self._boldness = boldness
        self._momentum = FIRST
        self._failures = 0  # overshoots in a row
        self._overshot = False

    def next(self, moves_V: bool) -> float:
        """The momentum of the coming step. One that only fits W to V has none.

        Nor has the first after two failures, so that V moves even if every overshoot fails.
        """
        self._overshot = moves_V and self._failures < 2
        if moves_V and not self._overshot:
            self._failures = 1
        return self._momentum if self._overshot else 0.0

    def succeeded(self, objectives: list[float], noise: float) -> None:
        """Climb like Nesterov's momentum, but not past the rate at which the gains are shrinking.

        A fit that converges fast by itself is only slowed by overshooting.
        """
        if self._overshot:
            self._failures = 0
        raised = min(MOST, 1 - 1 / (1 / (1 - self._momentum) + 0.4 * self._boldness))
        rate = _shrinkage(objectives, noise) ** (1 / self._boldness)
        self._momentum = min(raised, max(rate, self._momentum / 1.3))

    def failed(self) -> None:
        self._momentum = max(LEAST, 2 * self._momentum - 1)
        self._failures += 1


def _shrinkage(objectives: list[float], noise: float) -> float:
    """The last gain over the one before; 1 if the gains are not shrinking."""
    if len(objectives) < 3:
        return 1.0
    gain, earlier = objectives[-2] - objectives[-1], objectives[-3] - objectives[-2]
    return (gain + noise / 10) / earlier if 0 < gain < earlier else 1.0
