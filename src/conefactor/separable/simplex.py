"""Least-squares weights whose rows have given sums.

A stiff penalty on each row's sum only changes P and G, so the one exact solver serves. Shifting its
target by what the sum still lacks (the method of multipliers) then takes the error to rounding.
"""

from typing import Any

import numpy as np

from conefactor.fit.solve_weights import least_squares
from conefactor.kernels.device import Device

STIFFNESS = 1e4  # times G's mean diagonal; each round cuts the error in a sum by about as much


def with_sums(W: Any, sums: Any) -> Any:
    """W, rescaled in place to these row sums."""
    W *= (sums / np.maximum(W @ np.ones(W.shape[1]), 1e-300))[:, None]
    return W


def simplex_weights(
    device: Device, P: Any, G: Any, sums: Any, start: Any = None, rounds: int = 3
) -> Any:
    """Rows x >= 0 that minimise x G x / 2 - p·x, with sum(x) given for each."""
    stiffness, ones = STIFFNESS * (G.trace() / len(G) or 1), np.ones(len(G))
    W, targets = start, sums
    for turn in range(rounds):
        if turn:
            targets = targets + sums - W @ ones
        W = least_squares(device, P + stiffness * targets[:, None], G + stiffness, W)[0]
    return with_sums(W, sums)
