"""Raw data in the features and the units of a fit."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from conefactor.analysis.data import as_corpus, as_data, row_blocks
from conefactor.analysis.words import counts_of_known
from conefactor.arrays import Integers
from conefactor.errors import ConefactorWarning, InputError
from conefactor.files.names import absent, by_name, overlap, places
from conefactor.matrix.input.table import Table, turned
from conefactor.results import Factorization, on_host
from conefactor.results.preparation import Preparation

MOST_ABSENT = 0.25  # of the fit's features
MOST_LOST = 0.5  # of a component


class LinedUp(NamedTuple):
    """Prepared samples, and which of the fit's features their columns are."""

    table: Table
    features: Integers


def _columns(table: Table, columns: Integers) -> Table:
    if np.array_equal(columns, np.arange(table.shape[1])):
        return table
    table = table.in_memory()
    values = table.values.tocsr() if table.kind == "sparse" else table.values
    return table._replace(values=values[:, columns])


def prepared(steps: Preparation, table: Table, columns: Integers, features: Integers) -> Table:
    """These columns of raw data, which are these of the preparation's features."""
    names = table.column_names and tuple(table.column_names[j] for j in columns)
    if not (steps.changes_values or (steps.kept is not None and table.lazy)):
        return _columns(table, columns)._replace(column_names=names)
    blocks = [steps.applied(A[:, columns], A.sum(axis=1), features) for A in row_blocks(table)]
    return Table(scipy.sparse.vstack(blocks, "csr"), "sparse", table.row_names, names)


def _by_position(fit: Factorization, table: Table, what: str) -> Integers:
    n, steps = fit.H.shape[1], fit.preparation
    if steps.kept is not None and table.shape[1] == steps.features:
        return steps.kept
    if table.shape[1] == n and not (steps.kept is not None and steps.changes_values):
        return np.arange(n)
    raise InputError(
        f"{what} has {table.shape[1]:,} columns, and {steps.features or n:,} are needed. Check "
        "whether it should be transposed, and whether its header and row names were found."
    )


def _check_absent(fit: Factorization, found: Integers, what: str) -> None:
    lacks = (
        f"{what} lacks columns that are needed: {absent(fit.column_names or (), found.tolist())}."
    )
    H = on_host(fit.H)
    lost = H[:, found < 0].sum(axis=1) > MOST_LOST * H.sum(axis=1)
    too_many = np.mean(found < 0) > MOST_ABSENT or lost.any()
    if found.max() < 0 or (too_many and fit.preparation.absent == "unknown"):
        raise InputError(f"{lacks} Check the spelling, and whether rows and columns are swapped.")
    if fit.preparation.absent == "unknown":
        warnings.warn(f"{lacks} The weights rest on the others.", ConefactorWarning, stacklevel=5)


def _with_zeros(table: Table, features: Integers, n: int) -> Table:
    A = scipy.sparse.csr_array(table.in_memory().values)
    spread = scipy.sparse.csr_array((A.data, features[A.indices], A.indptr), (A.shape[0], n))
    return Table(spread, "sparse", table.row_names)


def raw_table(fit: Factorization, X: object, options: dict[str, Any] | None = None) -> Table:
    """Samples as rows. If the rows have the fit's features' names, X is turned.

    The weights and uncertainties in ``options`` then turn with it.
    """
    if corpus := as_corpus(X):
        if not fit.column_names:
            raise InputError(
                "The fit's features have no names, so words cannot be matched to them."
            )
        counts = counts_of_known(corpus.texts, fit.column_names, fit.preparation.tokens)
        return Table(counts, "sparse", tuple(corpus.names), fit.column_names)
    table = as_data(X).table
    as_rows, as_columns = (overlap(fit.column_names, names) for names in table[2:4])
    turn = as_rows > as_columns and (not as_columns or fit.preparation.absent != "unrated")
    if not turn:
        return table
    if options:
        options |= {name: turned(options.get(name), name) for name in ("weights", "uncertainty")}
    return table.in_memory().transposed()


def _found(fit: Factorization, table: Table, what: str) -> Integers:
    """The column of each of the fit's features, or -1."""
    wanted, available = fit.column_names or (), table.column_names or ()
    if (kept := fit.preparation.kept_among(fit.column_names, available)) is not None:
        return kept
    if by_name(wanted, available):
        return np.array(places(wanted, available))
    return _by_position(fit, table, what)


def lined_up(fit: Factorization, table: Table, what: str = "X", values: bool = True) -> LinedUp:
    """Raw samples, prepared as the fit's were. Without ``values``, columns are only picked."""
    n = fit.H.shape[1]
    found = _found(fit, table, what)
    features = np.flatnonzero(found >= 0)
    if len(features) < n:
        _check_absent(fit, found, what)
    table = prepared(fit.preparation if values else Preparation(), table, found[features], features)
    if len(features) < n and fit.preparation.absent == "zero":
        return LinedUp(_with_zeros(table, features, n), np.arange(n))
    return LinedUp(table._replace(column_names=None), features)
