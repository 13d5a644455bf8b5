"""How the numbers inside a fit relate to the caller's."""

from typing import NamedTuple

from conefactor.model.loss import Loss


class Units(NamedTuple):
    """X, W and V are 2 to these powers times the caller's, and weights are divided by ``weight``.

    Powers of two change no digits, and keep every square and product within range.
    """

    X: int
    V: int
    weight: float

    @property
    def W(self) -> int:
        return self.X - self.V

    def objective(self, loss: Loss) -> float:
        """The caller's objective for one unit of ours."""
        return self.weight * _two_to(-loss.degree * self.X)

    def of_factor(self, power: int, loss: Loss) -> "FactorUnits":
        """For the factor with this power."""
        return FactorUnits(power, loss.degree * self.X, self.weight)


class FactorUnits(NamedTuple):
    """Over the caller's, a factor is 2^power, and the objective is 2^objective_power / weight."""

    power: int
    objective_power: float
    weight: float

    @property
    def scale(self) -> float:
        return _two_to(self.power)

    def coefficient(self, degree: int) -> float:
        """What multiplies the caller's coefficient on a term of this degree in the factor."""
        return _two_to(self.objective_power - degree * self.power) / self.weight


def _two_to(power: float) -> float:
    return float(2.0 ** min(power, 1023))
