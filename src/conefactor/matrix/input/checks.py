"""Refusing entries that no fit can use, with their count and place."""

import math
import warnings
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from conefactor.arrays import Array, Booleans
from conefactor.errors import ConefactorWarning, InputError
from conefactor.kernels.cpu.stats import DataStats, data_stats
from conefactor.matrix.input.conversion import canonical, float_array
from conefactor.matrix.input.table import Names, Table, as_table, entry_table

Locate = Callable[[int], str]  # from a position in the values, in C order, to words for it
Shape = tuple[int | None, int | None]
Weights: TypeAlias = Array | csr_array  # dense ones broadcast to X's shape

NEGATIVE_ADVICE = (
    'If they are noise around a baseline of zero, negatives="fit" keeps them under least squares, '
    'and negatives="clip" sets them to zero.'
)
ROUNDING_ERRORS = 16  # a negative within this many of the largest entry's is taken for a zero


def locator(table: Table, csr: csr_array | None = None, transposed: bool = False) -> Locate:
    """Names the places of a table's dense values, or of the stored values of its CSR form."""

    def locate(position: int) -> str:
        if csr is None:
            place = divmod(position, table.shape[1])
        else:
            place = int((csr.indptr <= position).sum()) - 1, int(csr.indices[position])
        i, j = place[::-1] if transposed else place
        i += table.first_row
        row = f" ({table.row_names[i]!r})" if table.row_names else ""
        column = f" ({table.column_names[j]!r})" if table.column_names else ""
        return f"row {i}{row}, column {j}{column}"

    return locate


def counted(wrong: Booleans, locate: Locate) -> str:
    count = int(np.count_nonzero(wrong))
    first = locate(int(wrong.argmax()))
    return f"1 entry, at {first}" if count == 1 else f"{count:,} entries, the first at {first}"


def nan_error(gaps: Booleans, name: str, locate: Locate, advice: str) -> InputError:
    """Gaps that fill whole columns, and no others, are no missing values to fit around."""
    on_host = isinstance(gaps, np.ndarray) and name == "X"
    if on_host and gaps.ndim == 2 and len(gaps) > 1 and (gaps == gaps[0]).all():
        advice = "They fill whole columns, which so hold no data. Leave those columns out."
    return InputError(f"Input {name} contains NaN: {counted(gaps, locate)}. {advice}")


def checked(
    values: Array,
    name: str,
    locate: Locate,
    nan_advice: str | None,
    copy: Array | None = None,
    measure: Callable[[Array, Array | None], tuple[DataStats, float]] = data_stats,
    negatives: str | None = None,
) -> tuple[Array, DataStats, float]:
    """The values, finite and nonnegative, with what ``data_stats`` gives for them.

    NaN is refused with the advice given, or allowed if there is none. Negative entries are
    refused too, unless ``negatives`` says to "fit" or to "clip" them.
    """
    stats, rest = measure(values, copy)
    if stats.nans and nan_advice is not None:
        raise nan_error(np.isnan(values), name, locate, nan_advice)
    if math.isinf(stats.largest) or math.isinf(stats.lowest):
        raise InputError(
            f"Input {name} contains infinity or a value too large for {values.dtype!r}: "
            f"{counted(np.isinf(values), locate)}. Replace or drop them first."
        )
    if stats.lowest == 0 or negatives == "fit":
        return values, stats, rest
    count = int(np.count_nonzero(values < 0))
    fact = (
        f"{name} has {count:,} negative {'entry' if count == 1 else 'entries'}; the lowest is "
        f"{stats.lowest:.3g} at {locate(int(np.nanargmin(values)))}."
    )
    if negatives == "clip":
        share = -float(values[values < 0].sum(dtype=float)) * stats.scale / stats.total
        remedy = f"As asked, that is set to zero: {share:.2%} of the sum of all entries' sizes."
    elif -stats.lowest > ROUNDING_ERRORS * float(np.finfo(values.dtype).eps) * stats.largest:
        advice = NEGATIVE_ADVICE if name == "X" else "Replace them first."
        raise InputError(f"Negative values in data passed to NMF (input {name}): {fact} {advice}")
    else:
        remedy = "That is rounding error, and is read as zero."
    warnings.warn(f"{fact} {remedy}", ConefactorWarning, 4)
    values = np.maximum(values, 0)
    stats, rest = measure(values, copy)
    return values, stats._replace(clipped=count * (negatives == "clip")), rest


def _check_order(name: str, theirs: Names, ours: Names) -> None:
    """Refuse columns that are X's own in another order, since they are paired by position."""
    if theirs and ours and theirs != ours and sorted(theirs) == sorted(ours):
        j = next(j for j, label in enumerate(theirs) if label != ours[j])
        raise InputError(
            f"{name} has the columns of X in another order: column {j} is {theirs[j]!r}, and in X "
            f"it is {ours[j]!r}. Put them in X's order, as with {name}[X.columns]."
        )


def checked_factor(F: object, name: str, shape: Shape, columns: Names = None) -> Array:
    """A caller's factor as a dense, finite, nonnegative array; None in ``shape`` allows any.

    ``columns`` are X's names, for a factor that has X's columns.
    """
    return measured_factor(F, name, shape, columns)[0]


def measured_factor(F: object, name: str, shape: Shape, columns: Names) -> tuple[Array, float]:
    """``checked_factor``, and its largest entry."""
    table = as_table(F, name).in_memory(name)
    _check_order(name, table.column_names, columns)
    for axis, got, wanted in zip(("first", "second"), table.shape, shape, strict=True):
        if wanted not in (None, got):
            raise InputError(
                f"Array with wrong {axis} dimension passed to NMF (input {name}). Expected "
                f"{wanted}, but got {got}: {name} has shape {table.shape}."
            )
    values = float_array(table.values.toarray() if table.kind == "sparse" else table.values)
    values, stats, _ = checked(values, name, locator(table), "Replace them first.")
    return values, stats.largest


def checked_weights(
    weights: object, shape: tuple[int, int], columns: Names = None, name: str = "weights"
) -> tuple[Weights, float]:
    """The weights divided by the largest of them, and that largest."""
    table = entry_table(weights, name)
    _check_order(name, table.column_names, columns)
    dense = table.kind == "dense"
    pairs = zip(table.shape, shape, strict=True)
    if any(got != wanted and not (dense and got == 1) for got, wanted in pairs):
        raise InputError(
            f"{name} has shape {table.shape}, but X has {shape}. Give one number an entry, or a "
            "single row or column of them."
        )
    csr = None if dense else canonical(table.values.tocsr())[0]
    values = float_array(table.values) if csr is None else csr.data
    advice = "Give a missing entry the weight 0."
    values, stats, _ = checked(values, "weights", locator(table, csr), advice)
    if stats.largest == 0:
        raise InputError("Every weight is zero, so there is nothing to fit.")
    values = np.divide(values, stats.largest, dtype=np.float64)
    if csr is None:
        return values, stats.largest
    csr = csr_array((values, csr.indices.copy(), csr.indptr.copy()), shape)
    csr.eliminate_zeros()
    return csr, stats.largest


def least_positive(weights: Weights) -> float:
    values = weights if isinstance(weights, np.ndarray) else weights.data
    return float(values.min(where=values > 0, initial=1))
