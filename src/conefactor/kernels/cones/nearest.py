"""Lawson and Hanson's active sets for many points, with an updated QR of the generators in use."""

import numpy as np

from conefactor.arrays import Floats, Integers
from conefactor.kernels.runtime.jit import kernel, subroutine

ROUNDING = 1e-14  # an angle or a distance under this is none, among vectors of length 1


@subroutine
def _dot(A: Floats, a: int, B: Floats, b: int) -> float:
    total = 0.0
    for j in range(A.shape[1]):
        total += A[a, j] * B[b, j]
    return total


@subroutine
def _take_out(Q: Floats, size: int, A: Floats, a: int, shares: Floats, s: int) -> None:
    """Make row a of A orthogonal to Q's first rows, and add what it loses to row s of shares."""
    for b in range(size):
        share = _dot(Q, b, A, a)
        shares[s, b] += share
        for j in range(A.shape[1]):
            A[a, j] -= share * Q[b, j]


@subroutine
def _drop(Q: Floats, L: Floats, size: int, place: int) -> None:
    """Delete a row of the triangle L, and mend L Q by rotations. L's last row is the point's."""
    for a in range(place, size - 1):
        for b in range(a + 2):
            L[a, b] = L[a + 1, b]
    for a in range(place, size - 1):
        length = (L[a, a] ** 2 + L[a, a + 1] ** 2) ** 0.5
        cos, sin = L[a, a] / length, L[a, a + 1] / length
        for row in range(a, size):
            b = row if row < size - 1 else len(L) - 1
            u, v = L[b, a], L[b, a + 1]
            L[b, a], L[b, a + 1] = cos * u + sin * v, cos * v - sin * u
        for j in range(Q.shape[1]):
            u, v = Q[a, j], Q[a + 1, j]
            Q[a, j], Q[a + 1, j] = cos * u + sin * v, cos * v - sin * u


@kernel
def project(
    G: Floats, rest: Floats, skip: Integers, used: Integers, x: Floats, Q: Floats, L: Floats
) -> None:
    """``rest`` comes in as the points and leaves as what the weights x on ``used`` leave over.

    The generators in use are L Q, with Q orthonormal and L lower triangular.
    """
    most, d = Q.shape
    z = np.empty(most)
    for i in range(len(rest)):
        size = 0
        for _ in range(100 + 20 * most):
            distance = _dot(rest, i, rest, i) ** 0.5
            newest, steepest = -1, ROUNDING * distance
            for g in range(len(G) if size < most and distance > ROUNDING else 0):
                slope = _dot(G, g, rest, i)
                if slope > steepest and g != skip[i]:
                    newest, steepest = g, slope
            if newest < 0:
                break
            for j in range(d):
                Q[size, j] = G[newest, j]
            for b in range(size):
                L[size, b] = 0
            for _ in range(2):  # twice, or rounding errors build up
                _take_out(Q, size, Q, size, L, size)
            L[size, size] = _dot(Q, size, Q, size) ** 0.5
            for j in range(d):
                Q[size, j] /= L[size, size]
            used[i, size] = newest
            x[i, size] = L[most, size] = 0
            size += 1
            _take_out(Q, size, rest, i, L, most)
            while True:
                step, blocking = 1.0, -1
                for a in range(size - 1, -1, -1):
                    total = L[most, a]
                    for b in range(a + 1, size):
                        total -= z[b] * L[b, a]
                    z[a] = total / L[a, a]
                    if z[a] < 0 and x[i, a] <= step * (x[i, a] - z[a]):
                        step, blocking = x[i, a] / (x[i, a] - z[a]), a
                for a in range(size):
                    x[i, a] = max(0.0, x[i, a] + step * (z[a] - x[i, a]))
                if blocking < 0:
                    break
                _drop(Q, L, size, blocking)
                size -= 1
                for a in range(blocking, size):
                    used[i, a], x[i, a] = used[i, a + 1], x[i, a + 1]
                x[i, size] = 0
                for j in range(d):
                    rest[i, j] += L[most, size] * Q[size, j]
            _take_out(Q, size, rest, i, L, most)
