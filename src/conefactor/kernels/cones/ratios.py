"""How much of each column of a factor the other columns hold."""

import numpy as np

from conefactor.arrays import Floats
from conefactor.kernels.runtime.jit import kernel


@kernel
def least_ratios(F: Floats) -> Floats:
    """``(F[:, None, :] / F[:, :, None]).min(axis=0)``, for positive F."""
    k = F.shape[1]
    least = np.full((k, k), np.inf)
    for line in F:
        for i in range(k):
            inverse = 1 / line[i]
            for j in range(k):
                least[i, j] = min(least[i, j], line[j] * inverse)
    return least
