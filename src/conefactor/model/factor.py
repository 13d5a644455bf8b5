"""The factors, as a start gives them and as the loop holds them."""

from typing import NamedTuple

from conefactor.arrays import Array, Floats
from conefactor.kernels.device import gram


class Factors(NamedTuple):
    """The values of X ≈ W Vᵀ."""

    W: Array
    V: Array


class Factor:
    """W, or V = Hᵀ, so that both are tall; and what the last step learnt about it.

    Attributes:
        values: one column a component. They are never changed.
        known_gram: Fᵀ F, if that has been computed.
        cross: ⟨X, W Vᵀ⟩, if the step got it for free. With the Gram matrices it gives the error.
        last: the values before the step, for a rule whose momentum needs them.
    """

    def __init__(
        self,
        values: Array,
        known_gram: Floats | None = None,
        cross: float | None = None,
        last: Array | None = None,
    ) -> None:
        self._values = values
        self.known_gram = known_gram
        self.cross = cross
        self.last = last

    @property
    def values(self) -> Array:
        return self._values

    @property
    def gram(self) -> Floats:
        """Fᵀ F in float64, on the host."""
        if self.known_gram is None:
            self.known_gram = gram(self.values)
        return self.known_gram

    def at_rest(self) -> "Factor":
        """The same factor, with no memory of how it got there."""
        return self if self.last is None else Factor(self.values)
