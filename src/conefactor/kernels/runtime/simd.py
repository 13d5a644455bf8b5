"""Vectors for Numba kernels: a value that fills a few registers, with ordinary arithmetic.

LLVM does not keep a block of accumulators in registers when it vectorises plain loops, so kernels
name their vectors. A number beside a vector is cast to its dtype and repeated in every lane.
``load`` and ``store`` stop at the end of the array's row, so no array needs padding.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model, type_callable

_AVX512 = "+avx512f" in (
    get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
REGISTER_BYTES = 64 if _AVX512 else 32
# Five tiles of sums and one of data must fit in the register file: 32 registers, or 16.
TILE_BYTES = 256 if _AVX512 else 64

I32, I64 = ir.IntType(32), ir.IntType(64)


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


class VectorType(types.Type):  # type: ignore[misc]
    """The Numba type of ``lanes`` floats."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def primitive(define: Callable[..., Any]) -> Callable[..., Any]:
    """Declare an operation for kernels.

    ``define`` takes the arguments' types, and returns the result's type and a function
    ``emit(context, builder, *values)`` that writes the instructions.
    """

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key, prefer_literal = staticmethod(define), True

        def generic(self, kinds: Any, _: Any) -> Any:
            return define(*kinds)[0](*kinds)

    infer_global(define, types.Function(Typing))

    @lower_builtin(define, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result, emit = define(*signature.args)
        values = [
            context.cast(builder, value, kind, types.i8) if kind in types.integer_domain else value
            for value, kind in zip(values, signature.args, strict=True)
        ]
        value = emit(context, builder, *values)
        return context.get_dummy_value() if result == types.void else value

    return define


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Emit a call to an LLVM intrinsic or a C function."""
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    """Emit the vector of these lanes of ``first`` followed by ``second``."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def repeat(builder: Any, value: Any, lanes: int) -> Any:
    """Emit a vector with ``value`` in every lane."""
    one = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, I32(0))
    return shuffle(builder, one, one, [0] * lanes)


def as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: VectorType) -> Any:
    """Emit a number or a vector as the type ``vector``."""
    if not isinstance(kind, VectorType):
        return repeat(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
    if kind.dtype == vector.dtype:
        return value
    convert = builder.fpext if vector.dtype == types.float64 else builder.fptrunc
    return convert(value, context.get_value_type(vector))


def _binary(functions: list[Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    def typer(a: Any, b: Any) -> Any:
        return next((kind for kind in (a, b) if isinstance(kind, VectorType)), None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (
            as_vector(context, builder, value, kind, signature.return_type)
            for value, kind in zip(arguments, signature.args, strict=True)
        )
        return emit(builder, a, b)

    for function in functions:
        type_callable(function)(lambda _: typer)
        for pair in (
            (VectorType, VectorType),
            (VectorType, types.Number),
            (types.Number, VectorType),
        ):
            lower_builtin(function, *pair)(generate)


def maximum(a: Any, b: Any) -> Any:
    """The greater of each pair of lanes; ``b`` where ``a`` is NaN."""


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


_binary([operator.add, operator.iadd], ir.IRBuilder.fadd)
_binary([operator.sub, operator.isub], ir.IRBuilder.fsub)
_binary([operator.mul, operator.imul], ir.IRBuilder.fmul)
_binary([operator.truediv], ir.IRBuilder.fdiv)
_binary([maximum], _greater)


@primitive
def zeros(array: Any, size: Any) -> Any:
    """A vector of zeros of the array's dtype, ``size`` bytes long. ``size`` is a constant."""
    vector = VectorType(array.dtype, size.literal_value * 8 // array.dtype.bitwidth)
    return vector, lambda context, *_: context.get_value_type(vector)(None)


@primitive
def like(vector: Any, number: Any) -> Any:
    """A vector of this one's type, with the number in every lane."""
    return vector, lambda context, b, _, value: as_vector(context, b, value, number, vector)


@primitive
def lanes(vector: Any) -> Any:
    """How many numbers the vector holds."""
    return types.int64, lambda *_: I64(vector.lanes)


@primitive
def lane_numbers(vector: Any) -> Any:
    """The vector 0, 1, 2, ..."""
    values = [float(lane) for lane in range(vector.lanes)]
    return vector, lambda context, *_: context.get_value_type(vector)(values)


@primitive
def where_above(a: Any, b: Any, yes: Any, no: Any) -> Any:
    """Lane by lane, ``yes if a > b else no``; NaN is above nothing. ``a`` is a vector."""

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        pairs = zip(values, (a, b, yes, no), strict=True)
        left, right, *choices = (as_vector(context, builder, *pair, a) for pair in pairs)
        return builder.select(builder.fcmp_ordered(">", left, right), *choices)

    return a, emit


def _fold(vector: Any, combine: Callable[[Any, Any, Any], Any]) -> Any:
    def emit(context: Any, builder: Any, value: Any) -> Any:
        while (half := value.type.count // 2) > 0:
            low = shuffle(builder, value, value, list(range(half)))
            high = shuffle(builder, value, value, list(range(half, 2 * half)))
            value = combine(builder, low, high)
        return context.cast(builder, builder.extract_element(value, I32(0)), vector.dtype, types.f8)

    return types.float64, emit


@primitive
def total(vector: Any) -> Any:
    """The sum of the lanes, as float64."""
    return _fold(vector, ir.IRBuilder.fadd)


@primitive
def greatest(vector: Any) -> Any:
    """The greatest lane, as float64."""
    return _fold(vector, _greater)
