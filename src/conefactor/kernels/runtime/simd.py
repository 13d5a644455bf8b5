"""Vectors for Numba kernels: a value that fills a few registers, with ordinary arithmetic.

LLVM does not keep a block of accumulators in registers when it vectorises plain loops, so kernels
name their vectors. A number beside a vector is cast to its dtype and repeated in every lane.
``load`` and ``store`` stop at the end of the array's row, so no array needs padding.
"""

import operator
from collections.abc import Callable
from typing import Protocol, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.datamodel import DataModelManager
from numba.extending import lower_builtin, models, register_model, type_callable

from conefactor.arrays import Array
from conefactor.kernels.runtime.primitives import (
    I32,
    I64,
    ArrayValue,
    Primitive,
    as_vector,
    like_first,
    lowering,
    shuffle,
)

_AVX512 = "+avx512f" in (
    get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
REGISTER_BYTES = 64 if _AVX512 else 32
# Five tiles of sums and one of data must fit in the register file: 32 registers, or 16.
TILE_BYTES = 256 if _AVX512 else 64
LANES = 8  # of float64, in the exact solvers on any processor
VECTOR_BYTES = 8 * LANES


class Vector(Protocol):
    """A few floats, in a kernel."""

    def __add__(self, other: "Vector | float") -> "Vector": ...
    def __sub__(self, other: "Vector | float") -> "Vector": ...
    def __mul__(self, other: "Vector | float") -> "Vector": ...
    def __truediv__(self, other: "Vector | float") -> "Vector": ...
    def __radd__(self, other: float) -> "Vector": ...
    def __rsub__(self, other: float) -> "Vector": ...
    def __rmul__(self, other: float) -> "Vector": ...
    def __rtruediv__(self, other: float) -> "Vector": ...


Operand: TypeAlias = Vector | float
_Combine: TypeAlias = Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]


class VectorType(types.Type):  # type: ignore[misc]
    """The Numba type of ``lanes`` floats."""

    def __init__(self, dtype: types.Float, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: DataModelManager, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _vector_among(a: types.Type, b: types.Type) -> VectorType | None:
    return next((kind for kind in (a, b) if isinstance(kind, VectorType)), None)


def _binary(combine: _Combine, *functions: Callable[..., object]) -> None:
    def emit(b: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
        vector = x.type if isinstance(x.type, ir.VectorType) else y.type
        return combine(b, as_vector(b, x, vector), as_vector(b, y, vector))

    for function in functions:
        type_callable(function)(lambda _: _vector_among)
        lower_builtin(function, VectorType, VectorType)(lowering(emit))
        lower_builtin(function, VectorType, types.Number)(lowering(emit))
        lower_builtin(function, types.Number, VectorType)(lowering(emit))


def maximum(a: Operand, b: Operand) -> Vector:
    """The greater of each pair of lanes; ``b`` where ``a`` is NaN."""
    raise TypeError("maximum can be called only in a kernel.")


def _greater(b: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    return b.select(b.fcmp_ordered(">", x, y), x, y)


_binary(ir.IRBuilder.fadd, operator.add, operator.iadd)
_binary(ir.IRBuilder.fsub, operator.sub, operator.isub)
_binary(ir.IRBuilder.fmul, operator.mul, operator.imul)
_binary(ir.IRBuilder.fdiv, operator.truediv)
_binary(_greater, maximum)


@Primitive[[Array, int], Vector](
    lambda array, size: VectorType(array.dtype, size.literal_value * 8 // array.dtype.bitwidth)
)
def zeros(b: ir.IRBuilder, array: ArrayValue, size: ir.Value) -> ir.Value:
    """A vector of zeros of the array's dtype, ``size`` bytes long. ``size`` is a constant."""
    return I64(0)


@Primitive[[Vector, float], Vector](like_first)
def like(b: ir.IRBuilder, vector: ir.Value, number: ir.Value) -> ir.Value:
    """A vector of this one's type, with the number in every lane."""
    return number


@Primitive[[Vector], int](types.int64)
def lanes(b: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """How many numbers the vector holds."""
    return I64(vector.type.count)


@Primitive[[Vector], Vector](like_first)
def lane_numbers(b: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """The vector 0, 1, 2, ..."""
    return vector.type([float(lane) for lane in range(vector.type.count)])


@Primitive[[Vector, Operand, Operand, Operand], Vector](like_first)
def where_above(b: ir.IRBuilder, x: ir.Value, *others: ir.Value) -> ir.Value:
    """Of ``x, bound, yes, no``: in each lane, ``yes if x > bound else no``. NaN is never above."""
    bound, yes, no = (as_vector(b, value, x.type) for value in others)
    return b.select(b.fcmp_ordered(">", x, bound), yes, no)


def _fold(b: ir.IRBuilder, vector: ir.Value, combine: _Combine) -> ir.Value:
    while (half := vector.type.count // 2) > 0:
        low = shuffle(b, vector, vector, list(range(half)))
        high = shuffle(b, vector, vector, list(range(half, 2 * half)))
        vector = combine(b, low, high)
    return b.fpext(b.extract_element(vector, I32(0)), ir.DoubleType())


@Primitive[[Vector], float](types.float64)
def total(b: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """The sum of the lanes, as float64."""
    return _fold(b, vector, ir.IRBuilder.fadd)


@Primitive[[Vector], float](types.float64)
def greatest(b: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """The greatest lane, as float64."""
    return _fold(b, vector, _greater)


def _fold_segments(
    b: ir.IRBuilder, vector: ir.Value, size: ir.Value, combine: _Combine
) -> ir.Value:
    count = vector.type.count
    slot = cgutils.alloca_once_value(b, vector)
    for bit in (1 << level for level in range(count.bit_length() - 1)):
        with b.if_then(b.icmp_signed(">", size, I64(bit))):
            vector = b.load(slot)
            swapped = shuffle(b, vector, vector, [lane ^ bit for lane in range(count)])
            b.store(combine(b, vector, swapped), slot)
    return b.load(slot)


@Primitive[[Vector, int], Vector](like_first)
def segment_total(b: ir.IRBuilder, vector: ir.Value, size: ir.Value) -> ir.Value:
    """In each lane, the sum of its segment. Segments are runs of ``size`` lanes, a power of two."""
    return _fold_segments(b, vector, size, ir.IRBuilder.fadd)


@Primitive[[Vector, int], Vector](like_first)
def segment_greatest(b: ir.IRBuilder, vector: ir.Value, size: ir.Value) -> ir.Value:
    """In each lane, the greatest of its segment."""
    return _fold_segments(b, vector, size, _greater)
