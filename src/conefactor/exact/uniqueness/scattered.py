"""The sufficiently scattered condition, for both factors under one scaling of the terms.

The checker of the same name gives the condition: the extreme rays of two cones must lie within a
round cone. We start each cone from k of the factor's lines, and add only lines that cut off a ray
which is outside. A ray that no line cuts off is real, and the scaling has to move to take it in.
"""

import numpy as np
from scipy.optimize import minimize

from conefactor.arrays import Floats
from conefactor.certificates.rays import MAX_RAYS
from conefactor.clock import Clock
from conefactor.exact.dual_rays import DualRays
from conefactor.exact.result import Evidence
from conefactor.exact.search.basis import independent_rows
from conefactor.geometry import rational
from conefactor.geometry.exact_input import Entries, equilibrate

MARGIN = 1e-7  # by which a ray must be inside, so that rounding cannot have put it there


class _Cone:
    """{y : F y >= 0} for a tall factor F of full rank, from the outside."""

    def __init__(self, F: Entries, clock: Clock) -> None:
        self._F = F
        scaled, _, self.units = equilibrate(F.floats)
        self.lines = scaled / np.maximum(scaled.sum(axis=1, keepdims=True), 1e-300)
        self.used = independent_rows(self.lines)
        self._dual = DualRays([self._whole(i) for i in self.used], clock)
        self.real = np.empty((0, F.shape[1]))  # rays that no line cuts off
        self._measure()

    def _whole(self, i: int) -> tuple[int, ...]:
        line = self._F.take(np.array([i]), np.arange(self._F.shape[1]))
        return rational.primitive(line.rationals.entries())

    def _measure(self) -> None:
        """The rays off the axes, in floats and in the units of ``lines``."""
        rays = self._dual.rays[np.count_nonzero(self._dual.rays, axis=1) > 1]
        rays = (rays / np.abs(rays).max(axis=1, keepdims=True)).astype(float) * self.units
        self.rays = rays / np.abs(rays).max(axis=1, keepdims=True)

    def tighten(self, scales: Floats) -> bool | None:
        """Cut off the worst ray. True: all are inside. False: the worst is real. Else None."""
        margins = _margins(self.rays, scales)
        if margins.min(initial=1) > MARGIN:
            return True
        ray = self.rays[margins.argmin()]
        values = self.lines @ ray
        if (line := int(values.argmin())) in self.used or values[line] > -1e-13:
            self.real = np.vstack([self.real, ray])
            return False
        self.used.append(line)
        self._dual.cut(self._whole(line))
        self._measure()
        return None


def _margins(rays: Floats, scales: Floats) -> Floats:
    """(sum(q) - |q|) / (the length of q off its largest axis), for each scaled ray q."""
    q = rays * scales
    rest = q.copy()
    rest[np.arange(len(q)), np.abs(q).argmax(axis=1)] = 0
    top = (q - rest).sum(axis=1)
    length = np.linalg.norm(q, axis=1)
    off = np.maximum(np.linalg.norm(rest, axis=1), 1e-300)
    # Written so that nothing cancels for a ray near an axis.
    excess = np.where(top > 0, off**2 / (length + np.abs(top)), length - top)
    return np.asarray((rest.sum(axis=1) - excess) / off)


def find_scaling(tall: list[Entries], clock: Clock) -> tuple[str, Evidence] | None:
    """The condition that the tall factors (W, H.T) of full rank meet, and its evidence; or None."""
    W, V = (_Cone(F, clock) for F in tall)
    # In the cones' own units, the scalings of H's rays and of W's must multiply to `link`.
    link = -np.log(W.units) - np.log(V.units)
    link -= link.mean()
    centres = [np.log(cone.lines.mean(axis=0)) for cone in (W, V)]
    logs = (centres[1] - centres[0] + link) / 2

    def margins(logs: Floats) -> Floats:
        return np.append(_margins(W.real, np.exp(link - logs)), _margins(V.real, np.exp(logs)))

    while max(len(W.rays), len(V.rays)) < MAX_RAYS:
        clock.check()
        inside = W.tighten(np.exp(link - logs)), V.tighten(np.exp(logs))
        if all(inside):
            scales = [rational.simplest_near(x, 1e-10) for x in np.exp(logs) * V.units]
            condition = "sufficiently scattered" if len(W.rays) + len(V.rays) else "separable"
            lines = {"rows": W.used, "columns": V.used}
            return condition, {"kind": "scattered", "scales": scales, **lines}
        if False in inside:
            best = minimize(
                lambda x: -x[-1],
                np.r_[logs, margins(logs).min()],
                method="SLSQP",
                bounds=[*zip(logs - 5, logs + 5, strict=True), (None, 0.1)],
                constraints={"type": "ineq", "fun": lambda x: margins(x[:-1]) - x[-1]},
            )
            if not margins(logs := best.x[:-1]).min() > 2 * MARGIN:
                return None
    return None
