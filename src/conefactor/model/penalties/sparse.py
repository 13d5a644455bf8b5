"""Few nonzero entries, without the shrinking of large ones that l1 brings."""

import numpy as np
from numpy.typing import ArrayLike

from conefactor.arrays import Array
from conefactor.errors import InputError
from conefactor.model.factor import Factor
from conefactor.model.penalties.smooth import checked_strength
from conefactor.model.penalty import Penalty, Quadratic


class Sparse(Penalty):
    """Adds ``strength`` times the sum of log(1 + entry / ``faint``).

    A large entry costs little more than a middling one, so this counts the entries that matter.
    It is not convex: start from a fit without it.

    Args:
        strength: in the units of the objective.
        faint: the size of an entry that hardly matters; or one for each, as samples x k on W and
            features x k on H.
    """

    def __init__(self, strength: float, faint: ArrayLike = 1.0) -> None:
        self.strength = checked_strength(strength)
        try:
            self.faint = np.asarray(faint)
        except ValueError:
            raise InputError("faint has rows of unequal lengths. Give a whole matrix.") from None
        if self.faint.dtype.kind not in "iuf" or not (self.faint > 0).all():
            raise InputError("faint must hold numbers above 0.")

    @property
    def couples_rows(self) -> bool:
        return self.faint.ndim > 1

    def _faint(self, F: Factor) -> Array:
        if self.faint.ndim and self.faint.shape != F.values.shape:
            raise InputError(
                f"Sparse's faint has shape {self.faint.shape}; it must be one number, or "
                f"{F.values.shape}."
            )
        return self.faint

    def value(self, F: Factor) -> float:
        return self.strength * float(np.log1p(F.values / self._faint(F)).sum())

    def bound(self, F: Factor) -> Quadratic:
        return Quadratic(B=self.strength / (F.values + self._faint(F)))
