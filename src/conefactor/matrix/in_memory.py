"""Which storage an array in memory gets, given what is missing from it and its weights."""

from typing import Any

import numpy as np
import scipy.sparse

from conefactor.kernels.cpu.stats import Survey
from conefactor.matrix.input.checks import checked, locator
from conefactor.matrix.input.table import Table, canonical, float_array
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.dense import Dense, Form
from conefactor.matrix.storage.sparse import Entries, Observed, Sparse

MOSTLY_MISSING = 0.4  # with a smaller share observed, a dense matrix is stored by its entries

Stored = tuple[Matrix, Survey, int, float]  # with the observed entries' count and coverage


def _observed(table: Table, csr: Any, transposed: bool, weights: Any, advice: str | None) -> Stored:
    """Only the entries stored in ``csr`` count, each with its weight if there are any."""
    values, found, _ = checked(csr.data, "X", locator(table, csr, transposed), advice)
    csr = scipy.sparse.csr_array((values, csr.indices, csr.indptr), csr.shape)
    if found.nans:
        keep = ~np.isnan(values)
        csr, weights = _kept(csr, keep), None if weights is None else weights[keep]
    matrix = Observed(Entries(csr, found.scale, weights), transposed, found.squares)
    mass = csr.nnz if weights is None else float(weights.sum())
    return matrix, found, csr.nnz, mass / (csr.shape[0] * csr.shape[1])


def _kept(csr: Any, keep: Any) -> Any:
    starts = np.concatenate(([0], np.cumsum(keep)))[csr.indptr]
    return scipy.sparse.csr_array((csr.data[keep], csr.indices[keep], starts), csr.shape)


def _at(A: Any, pattern: Any) -> Any:
    """The entries of a dense or CSR array at the places that a CSR array stores."""
    rows = np.repeat(np.arange(pattern.shape[0]), np.diff(pattern.indptr))
    return np.asarray(A[rows, pattern.indices]).ravel() if pattern.nnz else np.empty(0)


def _by_weights(table: Table, weights: Any, missing: str | None, advice: str | None) -> Stored:
    """Sparse weights say which entries are observed."""
    X = table.values
    values = _at(float_array(X) if isinstance(X, np.ndarray) else canonical(X.tocsr())[0], weights)
    csr = scipy.sparse.csr_array((values, weights.indices, weights.indptr), X.shape)
    keep = values != 0 if missing == "zeros" else np.ones(len(values), bool)
    return _observed(table, _kept(csr, keep), False, weights.data[keep], advice)


def _sparse(table: Table, weights: Any, missing: str | None, advice: str | None) -> Stored:
    csr, transposed = canonical(table.values)
    (m, n), own = table.values.shape, None
    if weights is not None:
        weights = np.broadcast_to(weights, (m, n))
        own = _at(weights.T if transposed else weights, csr)
        csr, own = _kept(csr, own > 0), own[own > 0]
    if missing == "zeros":
        return _observed(table, csr, transposed, own, advice)
    values, found, _ = checked(csr.data, "X", locator(table, csr, transposed), advice)
    if values is not csr.data:
        csr = scipy.sparse.csr_array((values, csr.indices, csr.indptr), csr.shape)
    complete = weights is None and not found.nans
    matrix = Sparse(Entries(csr, found.scale), transposed, found.squares, complete, weights)
    observed = (m * n if weights is None else int(np.count_nonzero(weights))) - found.nans
    mass = observed if own is None else float(weights.sum() - own[np.isnan(values)].sum())
    return matrix, found, observed, mass / (m * n)


def _dense(
    table: Table, weights: Any, missing: str | None, advice: str | None, fast: bool
) -> Stored:
    values = float_array(table.values)
    hidden = None if missing != "zeros" else values == 0
    if weights is not None and not weights.all():
        hidden = weights == 0 if hidden is None else hidden | (weights == 0)
    if hidden is not None:
        if advice is not None and np.isnan(values).any():
            checked(np.where(hidden, 0, values), "X", locator(table), advice)
        values, advice = np.where(hidden, np.nan, values), None
    copy = np.empty_like(values, np.float32) if fast and values.itemsize == 8 else None
    values, found, rest = checked(values, "X", locator(table), advice, copy)
    observed = values.size - found.nans
    if weights is not None:
        binary = ((weights == 0) | (weights == 1)).all()
        weights = None if binary else np.broadcast_to(weights, values.shape)

    if observed < MOSTLY_MISSING * values.size:
        seen = ~np.isnan(values)
        starts = np.concatenate(([0], np.cumsum(seen.sum(axis=1))))
        csr = scipy.sparse.csr_array((values[seen], seen.nonzero()[1], starts), values.shape)
        return _observed(table, csr, False, None if weights is None else weights[seen], None)
    exact = Form(values, found.scale, None if weights is None else float_array(weights))
    quick = exact if copy is None else Form(copy, rest)
    coverage = observed / values.size
    if weights is not None:
        quick = quick._replace(weights=exact.weights.astype(np.float32) if fast else None)
        coverage = float(weights.sum(where=~np.isnan(values))) / values.size
    matrix = Dense(exact, quick, weights is None and not found.nans, found.squares)
    return matrix, found, observed, coverage


def stored(
    table: Table, weights: Any, missing: str | None, advice: str | None, fast: bool
) -> Stored:
    """Check the entries and store them; NaN is refused with the advice, if there is any.

    ``fast`` allows a float32 copy.
    """
    if weights is not None and not isinstance(weights, np.ndarray):
        return _by_weights(table, weights, missing, advice)
    if isinstance(table.values, np.ndarray):
        return _dense(table, weights, missing, advice, fast)
    return _sparse(table, weights, missing, advice)
