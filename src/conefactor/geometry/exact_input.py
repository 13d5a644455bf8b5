"""The door of the exact tools: a user's matrix as rationals where it is exact, else as floats.

Integers, ``Fraction``, ``Decimal`` and text such as ``"1/3"`` or ``"0.1"`` are exact. So are
floats that plainly were never rounded: whole numbers, and small multiples of 1/1024. Any other
float stands for some nearby number that we cannot know, so nothing is proved about its matrix.
"""

import numbers
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from flint import fmpq_mat
from numpy.typing import NDArray

from conefactor.arrays import Array, Floats, Integers
from conefactor.certificates.fields import MAX_ENTRIES
from conefactor.errors import InputError
from conefactor.geometry import rational
from conefactor.matrix.input import lazy

# Entries stay within the range of floats, in which the searches run.
MAX_DIGITS = 300
# Singular values under this share of the largest count as zero, once rows and columns are
# scaled. It is under the 1e-9 that a "numerical" answer must reach, and far above rounding.
RANK_TOLERANCE = 1e-10

_TOO_LONG = 10**MAX_DIGITS
_NUMBER = re.compile(r"[+-]?(?:\d+/\d+|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)", re.ASCII)


@dataclass(frozen=True, eq=False)
class Entries:
    """A checked matrix.

    Attributes:
        floats: its entries in float64.
        exact: its entries as an ``fmpq_mat``, or None if some are rounded floats.
        tolerance: 0 if it is exact, else the share of the largest singular value under which
            the others count as zero.
    """

    floats: Floats
    exact: fmpq_mat | None
    tolerance: float = 0.0

    @property
    def shape(self) -> tuple[int, int]:
        return self.floats.shape[0], self.floats.shape[1]

    @cached_property
    def live(self) -> list[Integers]:
        """The numbers of the nonzero rows, and those of the nonzero columns."""
        return [np.flatnonzero(self.floats.any(axis=axis)) for axis in (1, 0)]

    @property
    def T(self) -> "Entries":
        exact = None if self.exact is None else self.exact.transpose()
        return Entries(self.floats.T, exact, self.tolerance)

    def take(self, rows: Integers, columns: Integers) -> "Entries":
        """The submatrix on these rows and columns, which are in rising order."""
        if (len(rows), len(columns)) == self.shape:
            return self
        exact = None if self.exact is None else rational.take(self.exact, rows, columns)
        return Entries(self.floats[np.ix_(rows, columns)], exact, self.tolerance)

    @property
    def rationals(self) -> fmpq_mat:
        """``exact``, or failing that the floats' own binary values."""
        return rational.to_flint(self.floats) if self.exact is None else self.exact

    @cached_property
    def rank(self) -> int:
        """By rational elimination if the matrix is exact, else by singular values."""
        if self.exact is not None:
            return int(self.exact.rank())
        values = np.linalg.svd(equilibrate(self.floats)[0], compute_uv=False)
        return int(np.sum(values > self.tolerance * values[0]))


def read_entries(X: object, name: str = "X", *, nonnegative: bool = True) -> Entries:
    """Check a matrix in any form that ``factorize`` takes. Either side may be empty."""
    array = _as_array(X, name)
    if array.dtype.kind in "biu":
        entries = Entries(array.astype(np.float64), rational.to_flint(array * 1))
    elif array.dtype.kind == "f":
        entries = _from_floats(array, name)
    elif array.dtype.kind in "OUT":
        entries = _from_objects(array, name)
    else:
        raise InputError(f"{name} holds values of type {array.dtype}. Give real numbers.")
    if nonnegative and (count := int(np.sum(entries.floats < 0))):
        i, j = np.unravel_index(np.argmin(entries.floats), array.shape)
        raise InputError(
            f"{name} has {count} negative {'entry' if count == 1 else 'entries'}; the lowest is "
            f"{array[i, j]} at row {i}, column {j}. Only a nonnegative matrix has such factors."
        )
    return entries


def read_target(X: object) -> Entries:
    """As ``read_entries``, for a matrix that is to be factorized."""
    entries = read_entries(X)
    if 0 in entries.shape:
        raise InputError(f"X has shape {entries.shape}. Give at least one row and one column.")
    return entries


def check_count(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 0:
        raise InputError(f"{name} is {value!r}. Give a whole number, 0 or more.")
    return int(value)


def read_exact(X: object, name: str = "X", *, nonnegative: bool = False) -> fmpq_mat:
    """As ``read_entries``, for callers that cannot work with rounded floats.

    They need no floats, so integers and ``Fraction`` may be as long as exact factors make them.
    """
    array = _as_array(X, name)
    if all(type(x) in (int, Fraction) and (x >= 0 or not nonnegative) for x in array.flat):
        return rational.to_flint(array)
    exact = read_entries(array, name, nonnegative=nonnegative).exact
    if exact is None:
        raise InputError(
            f"{name} holds rounded floats, and exact numbers are needed here. "
            "Give integers, Fractions, or text such as '1/3' or '0.1'."
        )
    return exact


def equilibrate(X: Floats) -> tuple[Floats, Floats, Floats]:
    """``Y, rows, columns`` with ``X = rows[:, None] * Y * columns``.

    Y's nonzero rows have nearly equal lengths, and so have its columns.
    """
    rows, columns = np.ones(X.shape[0]), np.ones(X.shape[1])
    Y = X.copy()
    for step in range(8):
        for axis, scales in ((1, rows), (0, columns)):
            # The first step takes largest entries, since squares could overflow.
            sizes = np.linalg.norm(Y, axis=axis) if step else np.abs(Y).max(axis=axis, initial=0)
            sizes[sizes == 0] = 1
            Y /= np.expand_dims(sizes, axis)
            scales *= sizes
    return Y, rows, columns


def unlabelled(X: object) -> object:
    """The numbers of an AnnData or a ``read_matrix`` result, found without loading Numba."""
    return X if hasattr(X, "columns") else getattr(X, "X", X)


def _as_array(X: Any, name: str) -> NDArray[Any]:
    X = unlabelled(X)
    if lazy.is_lazy(X):
        _check_shape((X := lazy.with_known_shape(X)).shape, name)
        X = lazy.load(X)
    if scipy.sparse.issparse(X):
        _check_shape(X.shape, name)  # exact factors and certificates are dense
        return np.asarray(X.toarray())
    if np.ma.is_masked(X):
        raise InputError(f"{name} has masked entries. An exact answer needs them all.")
    # NumPy would turn long integers beside a float into rounded floats.
    if hasattr(X, "columns") and len(set(X.dtypes)) > 1:
        X = X.astype(object)
    try:
        array = np.asarray(X, dtype=None if hasattr(X, "shape") else object)
    except ValueError as error:
        raise InputError(f"{name} must be a matrix, with rows of equal length.") from error
    _check_shape(array.shape, name)
    return array


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise InputError(f"{name} has shape {shape}. Give a matrix, with rows of equal length.")
    if shape[0] * shape[1] > MAX_ENTRIES:
        raise InputError(
            f"{name} is {shape[0]} x {shape[1]}, and exact arithmetic takes at most "
            f"{MAX_ENTRIES:,} entries. Use factorize for an approximate fit."
        )


def _from_floats(array: Array, name: str) -> Entries:
    floats = array.astype(np.float64)
    if not (usable := np.abs(floats) <= 10.0**MAX_DIGITS).all():
        i, j = np.argwhere(~usable)[0]
        raise InputError(
            f"{name} has {array[i, j]} at row {i}, column {j}. Give finite numbers, of at most "
            f"1e{MAX_DIGITS}."
        )
    precision = np.finfo(array.dtype)
    if _never_rounded(array, min(precision.nmant, 52)):
        whole = (floats == np.rint(floats)).all()
        return Entries(floats, rational.to_flint(floats.astype(np.int64) if whole else floats))
    return Entries(floats, None, max(RANK_TOLERANCE, 10 * float(precision.eps)))


def _never_rounded(array: Array, bits: int) -> bool:
    largest = float(np.abs(array).max(initial=0))
    if largest < 2.0 ** (bits + 1) and not (array % 1).any():
        return True
    return largest < 2.0 ** (bits - 18) and not (array % 2.0**-10).any()  # 8 bits to spare


def _from_objects(array: NDArray[np.object_ | np.str_], name: str) -> Entries:
    values = array.ravel().tolist()
    for position, value in enumerate(values):
        try:
            values[position] = _number(value)
        except ValueError as error:
            i, j = divmod(position, array.shape[1])
            raise InputError(f"{name} has {error} at row {i}, column {j}. {_HINT}") from None
    floats = np.array(values, dtype=np.float64).reshape(array.shape)
    if given := [value for value in values if isinstance(value, float | np.floating)]:
        _from_floats(floats, name)  # refuses NaN and infinity, and names the place
        if tolerance := _from_floats(np.array([given]), name).tolerance:
            return Entries(floats, None, tolerance)
    return Entries(floats, rational.to_flint(np.array(values, dtype=object).reshape(array.shape)))


_HINT = f"Give numbers such as 3, '1/3' or '0.1', of at most {MAX_DIGITS} digits."


def _number(value: object) -> int | Fraction | float | np.floating:
    if isinstance(value, float | np.floating):
        return value
    if isinstance(value, str | Decimal):
        text = str(value).strip()
        if len(text) > 3 * MAX_DIGITS or not _NUMBER.fullmatch(text) or re.search("/0+$", text):
            raise ValueError(repr(text[:40]))
        exact = int(text) if text.isdigit() else Fraction(text)
    elif isinstance(value, int | np.integer | np.bool_):
        exact = int(value)
    elif isinstance(value, Fraction | numbers.Rational):
        exact = value if isinstance(value, Fraction) else rational.fraction(value)
    else:
        raise ValueError(repr(value)[:40])
    if abs(exact.numerator) >= _TOO_LONG or exact.denominator >= _TOO_LONG:
        raise ValueError("a number that is too long")
    return exact
