"""The ways to compute a pass, from quick to exact, and which of them a fit can use."""

from collections.abc import Sequence
from typing import NamedTuple

from conefactor.arrays import FLOAT32, FLOAT64, FloatType
from conefactor.fit.rules import Rules
from conefactor.kernels.device import to_host
from conefactor.matrix.prepare import Prepared

FAINT = 1e-13  # of the largest entry


class Precision(NamedTuple):
    """A way to compute, and its objective's rounding error as a share of the data's size."""

    dtype: FloatType
    noise: float
    direct: bool = False  # the error is summed entry by entry, at the cost of one more pass
    tf32: bool = False  # products are with ``X.tf32()``


TF32 = Precision(FLOAT32, 1e-7, tf32=True)
SINGLE = Precision(FLOAT32, 1e-8)
DOUBLE = Precision(FLOAT64, 2e-16)
DIRECT = Precision(FLOAT64, 1e-31, direct=True)


class Refinement:
    """The precision that a run is in, and the finer ones that it may go on to."""

    def __init__(self, precisions: Sequence[Precision]) -> None:
        self.current, *self._finer = precisions

    @property
    def finest(self) -> bool:
        return not self._finer

    def refine(self) -> Precision:
        """Move on to the next precision."""
        self.current = self._finer.pop(0)
        return self.current


def _has_faint_lines(data: Prepared) -> bool:
    """Whether a whole row or column would need factors below the floor that float32 sets."""
    if data.stats.least_positive >= FAINT:
        return False
    means = (to_host(A.row_sums(1)) / A.shape[1] for A in (data.matrix, data.matrix.T))
    return any(((mean > 0) & (mean < FAINT)).any() for mean in means)


def precisions_for(data: Prepared, rules: Rules) -> list[Precision]:
    """Float32 first, where the data, the model and the rules all allow it."""
    model, loss = rules.model, rules.model.loss
    finest = [DOUBLE, DIRECT] if loss.quadratic else [DOUBLE]
    if not (data.single and model.plain and rules.W.single_precision and rules.V.single_precision):
        return finest
    if not loss.fits_float32(data.stats.least_positive) or (loss.steep and _has_faint_lines(data)):
        return finest
    return [TF32, SINGLE, *finest] if loss.quadratic and data.matrix.tf32() else [SINGLE, *finest]
