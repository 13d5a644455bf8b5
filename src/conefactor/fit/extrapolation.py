"""How far the rules overshoot each move."""

FIRST, LEAST, MOST = 0.4, 0.2, 0.95


class Extrapolation:
    """A momentum between 0 and 1, which climbs while steps succeed and is cut when one fails."""

    def __init__(self) -> None:
        self._momentum = FIRST
        self._failures = 0  # overshoots in a row that rose by more than could be chance
        self._overshot = False
        # After two failures V makes a plain move, or a V that stood still would pass for converged.
        self.owes_plain_move = False

    def next(self, moves_V: bool) -> float:
        """The momentum of the coming step. One that only fits W to V has none."""
        self._overshot = moves_V and not self.owes_plain_move
        if moves_V:
            self.owes_plain_move = False
        return self._momentum if self._overshot else 0.0

    def succeeded(self, history: list[float]) -> None:
        """Climb like Nesterov's momentum, but not past the rate at which the gains are shrinking.

        A fit that converges fast by itself is only slowed by overshooting.
        """
        if self._overshot:
            self._failures = 0
        raised = min(MOST, 1 - 1 / (1 / (1 - self._momentum) + 0.4))
        self._momentum = min(raised, max(_shrinkage(history), self._momentum / 1.3))

    def failed(self, by_chance: bool) -> None:
        self._momentum = max(LEAST, 2 * self._momentum - 1)
        self._failures = 0 if by_chance else self._failures + 1
        self.owes_plain_move = self._failures > 1


def _shrinkage(history: list[float]) -> float:
    """The last gain over the one before; 1 if the gains are not shrinking."""
    if len(history) < 3:
        return 1.0
    gain, earlier = history[-2] - history[-1], history[-3] - history[-2]
    return gain / earlier if 0 < gain < earlier else 1.0
