"""Smoothness along the order, or over a graph."""

import math
import numbers

import numpy as np
import scipy.sparse

from conefactor.arrays import Array
from conefactor.errors import InputError
from conefactor.model.factor import Factor
from conefactor.model.penalty import Penalty, Quadratic


def checked_strength(strength: object) -> float:
    if not isinstance(strength, numbers.Real) or not 0 < float(strength) < math.inf:
        raise InputError(f"strength is {strength!r}; it must be a finite number above 0.")
    return float(strength)


class Smooth(Penalty):
    """Adds ``strength`` / 2 times the squared differences between neighbours, in each component.

    Args:
        strength: in the units of the objective, as ``l2`` is.
        graph: a square matrix, best sparse, with the weight of the link between each two samples
            (on W) or features (on H). A link that is given one way counts half. By default each
            one's neighbours are those before and after it.
    """

    def __init__(self, strength: float, graph: object = None) -> None:
        self.strength = checked_strength(strength)
        self.in_order = graph is None
        self._laplacian = None if graph is None else _laplacian(graph)

    def _differences(self, F: Array) -> Array:
        """The Laplacian times F."""
        if self._laplacian is None:
            return -np.diff(F, 2, axis=0, prepend=F[:1], append=F[-1:])
        if self._laplacian.shape[0] != len(F):
            raise InputError(
                f"Smooth's graph has {self._laplacian.shape[0]:,} nodes, but a component has "
                f"{len(F):,} entries. On W it links the samples, and on H the features."
            )
        return np.asarray(self._laplacian @ F)

    def value(self, F: Factor) -> float:
        return self.strength * float(np.vdot(F.values, self._differences(F.values))) / 2

    def bound(self, F: Factor) -> Quadratic:
        # No eigenvalue of a Laplacian is over twice the largest degree.
        most = 4.0 if self._laplacian is None else 2 * float(self._laplacian.diagonal().max())
        slope = self._differences(F.values) - most * F.values
        return Quadratic(l2=self.strength * most, B=self.strength * slope)


def _laplacian(graph: object) -> scipy.sparse.csr_array:
    try:  # SciPy would take a tuple for a shape
        links = graph if scipy.sparse.issparse(graph) else np.asarray(graph, np.float64)
        links = scipy.sparse.csr_array(links, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"graph is not a matrix of numbers: {error}") from None
    if links.shape != links.shape[:1] * 2:
        raise InputError(f"graph has shape {links.shape}; it must be square.")
    if not (np.isfinite(links.data) & (links.data >= 0)).all():
        raise InputError("graph has a negative, infinite or NaN weight. Give 0 for no link.")
    links = (links + links.T) / 2
    return scipy.sparse.csr_array(scipy.sparse.diags_array(links.sum(axis=1)) - links)
