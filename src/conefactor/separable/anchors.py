"""``find_anchors``: the rows of X whose cone holds all the others.

If X = W H and each component has a row of X to itself, those rows are the extreme rays of the cone
of all rows, and they are H up to scale. Noise makes nearly every row extreme, and k is then needed.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conefactor.errors import ConefactorWarning, InputError
from conefactor.fit import options
from conefactor.fit.init.downdating import downdate
from conefactor.fit.init.projection import USED_UP, successive_projection, unit_sums
from conefactor.geometry.rays import extreme_rays, tolerance_for
from conefactor.kernels.runtime.threads import all_cores
from conefactor.matrix.prepare import Prepared, prepare
from conefactor.matrix.storage.base import Matrix
from conefactor.separable.nonnegative_projection import nonnegative_projection
from conefactor.separable.smoothed import smoothed_projection
from conefactor.separable.subspace import Subspace, subspace, whole_span

METHODS = ("auto", "spa", "snpa", "smoothed", "lp", "downdating")
MAX_ANCHORS = 10_000
QUIET = 1e-3  # a noise ratio under this leaves nothing to smooth
RESOLVED = 1e-11  # of ‖X‖², the weakest direction that the quick SVD still finds
THIN = 1e-6  # and one that may be noise, though no other is left to compare it with


class Anchors(NamedTuple):
    """Row numbers, and the k x n components that they stand for, in the matrix's units.

    The components are None where they are those rows themselves.
    """

    rows: list[int]
    components: Any = None
    subspace: Subspace | None = None  # if it was needed on the way

    def components_in(self, X: Matrix) -> Any:
        return X.take_rows(self.rows) if self.components is None else self.components


def _all_rays(X: Matrix, lp: bool, tol: float) -> list[int]:
    sums = X.row_sums(1)
    rows = np.flatnonzero(sums > 1e-300)
    if not len(rows):
        return []
    found = whole_span(X, rows, sums[rows, None], tol)
    rays = rows[extreme_rays(found, tol, lp=lp, most=MAX_ANCHORS)]
    advice = "as noise or rounding would make them. Give k, or a tol above the rounding."
    if len(rays) > MAX_ANCHORS:
        raise InputError(f"Over {MAX_ANCHORS:,} rows of X are anchors, {advice}")
    if len(rays) > max(50, len(rows) // 2) and len(found.pivots) == min(len(rows), X.shape[1]):
        message = f"{len(rays):,} of the {len(rows):,} rows of X are anchors, {advice}"
        warnings.warn(message, ConefactorWarning, stacklevel=4)
    return list(rays.tolist())


def _smoothed(X: Matrix, found: Subspace) -> Anchors:
    rows, mix = smoothed_projection(found, *unit_sums(X))
    return Anchors(rows, X.T.matmul(mix).T, found)


def _downdated(X: Matrix, k: int) -> Anchors:
    W, V = downdate(X, k)
    if V.shape[1] < k:
        raise InputError(
            f"k is {k}, but downdating used X up with {V.shape[1]} components. It suits sparse "
            "data made of blocks; lower k, or leave method out."
        )
    cosines = X.matmul(V) / np.sqrt(X.row_sums(2) + 1e-300)[:, None]
    rows = []
    for c in range(k):
        rows.append(int(cosines[:, c].argmax()))
        cosines[rows[-1]] = -1
    return Anchors(rows, (V * W.max(axis=0)).T)


def _missed(X: Matrix, H: Any) -> float:
    """The squares of X that the cone of H leaves over."""
    P = X.matmul(H.T)
    return X.squares - float(np.vdot(P, X.device.least_squares(P, H @ H.T)[0]))


def _automatic(X: Matrix, k: int, rounding: float) -> Anchors:
    found = subspace(X, k)
    if found.noise_ratio >= QUIET and found.weakest >= RESOLVED * X.squares:
        first = _smoothed(X, found)
    else:
        first = Anchors(successive_projection(X, k, rounding=rounding), None, found)
        if len(first.rows) < k:
            return Anchors(nonnegative_projection(X, k, rounding), None, found)
    # If the k-th direction may be mere noise, while rows stick out of the cone by far more, the
    # anchors are not independent.
    if found.weakest < max(2 * found.strongest_outside, THIN * X.squares):
        missed = _missed(X, first.components_in(X))
        if missed > 2 * found.outside.sum() + RESOLVED * X.squares:
            others = nonnegative_projection(X, k, rounding)
            if len(others) == k and 2 * _missed(X, X.take_rows(others)) < missed:
                return Anchors(others, None, found)
    return first


def _too_few(k: int, count: int, shape: tuple[int, int]) -> InputError:
    if not count:
        return InputError("X is all zeros, so it has no anchors.")
    return InputError(
        f"k is {k}, but X ({shape[0]:,} x {shape[1]:,}) has only {count} "
        f"anchor{'s' * (count > 1)}: every other row is a nonnegative mix of those. Lower k."
    )


def choose_anchors(X: Matrix, k: Any, method: Any, tol: float) -> Anchors:
    """Exactly k anchors, or all if k is None. It checks k and the method."""
    if not isinstance(method, str) or method not in METHODS:
        raise InputError(f"method is {method!r}; it must be one of {', '.join(METHODS)}.")
    if k is None:
        if method == "downdating":
            raise InputError('method="downdating" needs k. Give it, or leave method out.')
        return Anchors(_all_rays(X, method == "lp", tol))
    k, rounding = options.count(k, "k", MAX_ANCHORS), max(tol * tol, USED_UP)
    if not X.squares:
        raise _too_few(k, 0, X.shape)
    if k > X.shape[0]:
        raise InputError(f"k is {k}, but X has only {X.shape[0]} rows to be anchors. Lower k.")
    if method == "auto":
        found = _automatic(X, k, rounding)
    elif method == "downdating":
        found = _downdated(X, k)
    elif method == "snpa":
        found = Anchors(nonnegative_projection(X, k, rounding))
    elif method == "lp":
        found = Anchors(_all_rays(X, True, tol))
    else:
        found = Anchors(successive_projection(X, k, rounding=rounding))
        if len(found.rows) < k:
            raise InputError(
                f"k is {k}, but X has rank {len(found.rows)}, and method={method!r} finds only "
                "independent anchors. Lower k, or leave method out."
            )
        found = _smoothed(X, subspace(X, k)) if method == "smoothed" else found
    if len(found.rows) < k:
        raise _too_few(k, len(found.rows), X.shape)
    if len(found.rows) > k:
        raise InputError(
            f"k is {k}, but X has {len(found.rows):,} anchors, and linear programs cannot choose "
            "among them. Leave out k, or method."
        )
    return found


def find_anchors(
    X: Any,
    k: int | None = None,
    *,
    axis: int = 0,
    method: str = "auto",
    tol: float | None = None,
) -> NDArray[np.intp]:
    """The rows of X, or its columns, of which all the others are nonnegative mixes.

    Args:
        X: nonnegative, dense or sparse, in any form that ``factorize`` takes.
        k: how many to find. Without it you get every extreme row, which suits data without noise:
            zero rows are left out, and the first stands for rows that are proportional.
        axis: 0 for rows, 1 for columns.
        method: ``"auto"`` chooses among ``"spa"`` (successive projection), ``"snpa"`` (for anchors
            that are not independent) and ``"smoothed"`` (for noise). ``"lp"`` solves a linear
            program a row, and ``"downdating"`` peels off blocks of rank one.
        tol: a row within this share of its length from a cone is inside it. By default 1e-9, or
            4e-6 for float32.

    Returns:
        Their numbers, rising. ``SeparableNMF`` gives the weights and the error as well.

    Raises:
        InputError: if X has fewer than k anchors.

    Example:
        >>> find_anchors([[1, 1, 2], [1, 0, 1], [0, 2, 2], [3, 0, 3]])
        array([1, 2])
    """
    if not isinstance(axis, int | np.integer) or axis not in (0, 1, -1, -2):
        raise InputError(f"axis is {axis!r}; it must be 0 for rows or 1 for columns.")
    with all_cores():
        data = prepare(X, repeated=False)
        require_complete(data.matrix)
        tol = checked_tolerance(data, tol)
        found = choose_anchors(data.matrix.T if axis % 2 else data.matrix, k, method, tol)
    return np.sort(np.array(found.rows, np.intp))


def require_complete(X: Matrix) -> None:
    """Refuse a matrix with gaps."""
    if not X.complete:
        raise InputError("X has missing entries, and a cone needs whole rows. Fill or drop them.")


def checked_tolerance(data: Prepared, tol: float | None) -> float:
    """The caller's, or what rounding to the data's type explains."""
    if tol is not None and options.amount(tol, "tol") >= 1:
        raise InputError(f"tol is {tol}; as a share of a row's length, it must be below 1.")
    return tolerance_for(data.dtype) if tol is None else max(float(tol), 1e-13)
