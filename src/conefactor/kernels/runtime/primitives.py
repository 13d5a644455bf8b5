"""Operations for kernels that are written as LLVM instructions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import lower_builtin

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_ResultType: TypeAlias = "types.Type | Callable[..., types.Type]"

I32, I64 = ir.IntType(32), ir.IntType(64)
BYTES = ir.IntType(8).as_pointer()


class ArrayValue:
    """An array, as an emitter gets it."""

    def __init__(self, builder: ir.IRBuilder, array: cgutils.Structure) -> None:
        self.data = array.data
        self.shape = cgutils.unpack_tuple(builder, array.shape)
        self.strides = cgutils.unpack_tuple(builder, array.strides)

    def at(self, b: ir.IRBuilder, i: ir.Value, j: ir.Value) -> ir.Value:
        """Emit the address of entry (i, j)."""
        offset = b.add(b.mul(i, self.strides[0]), b.mul(j, self.strides[1]))
        return b.bitcast(b.gep(b.bitcast(self.data, BYTES), [offset]), self.data.type)


def lowering(emit: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    """Numba's form of ``emit(builder, *values)``.

    The emitter gets every integer as int64. What it gives is converted to the result's type, if
    that is a vector.
    """

    def operand(context: BaseContext, b: ir.IRBuilder, value: ir.Value, kind: types.Type) -> object:
        if isinstance(kind, types.Array):
            return ArrayValue(b, context.make_array(kind)(context, b, value))
        return context.cast(b, value, kind, types.i8) if kind in types.integer_domain else value

    def lower(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        pairs = zip(values, signature.args, strict=True)
        value = emit(b, *(operand(context, b, *pair) for pair in pairs))
        if signature.return_type == types.void:
            return context.get_dummy_value()
        result = context.get_value_type(signature.return_type)
        return as_vector(b, value, result) if isinstance(result, ir.VectorType) else value

    return lower


def declare(emit: Callable[..., ir.Value], result: _ResultType) -> Callable[..., Any]:
    """Make an emitter a function that kernels call.

    ``result`` is the Numba type of what it gives, or a function of its arguments' Numba types.
    """

    @wraps(emit)
    def operation(*_: object) -> None:
        raise TypeError(f"{emit.__name__} can be called only in a kernel.")

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(operation)
        prefer_literal = True

        def generic(self, kinds: Sequence[types.Type], _: object) -> Signature:
            return (result if isinstance(result, types.Type) else result(*kinds))(*kinds)

    infer_global(operation, types.Function(Typing))
    lower_builtin(operation, types.VarArg(types.Any))(lowering(emit))
    return operation


@dataclass
class Primitive(Generic[Arguments, Result]):
    """``@Primitive[[A, B], R](result)`` declares an emitter as a function from A and B to R."""

    result: _ResultType

    def __call__(self, emit: Callable[..., ir.Value]) -> Callable[Arguments, Result]:
        return declare(emit, self.result)


def like_first(kind: types.Type, *_: types.Type) -> types.Type:
    """The ``result`` of a primitive that gives the type of its first argument."""
    return kind


def call(b: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    """Emit a call to an LLVM intrinsic or a C function."""
    signature = ir.FunctionType(result, [value.type for value in values])
    return b.call(cgutils.get_or_insert_function(b.module, signature, name), values)


def suffix(vector: ir.VectorType) -> str:
    """What names this type in an LLVM intrinsic."""
    return f"v{vector.count}{vector.element.intrinsic_name}"


def shuffle(b: ir.IRBuilder, first: ir.Value, second: ir.Value, lanes: list[int]) -> ir.Value:
    """Emit the vector of these lanes of ``first`` followed by ``second``."""
    return b.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(lanes))


def repeat(b: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    """Emit a vector with ``value`` in every lane."""
    one = b.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, I32(0))
    return shuffle(b, one, one, [0] * lanes)


def as_vector(b: ir.IRBuilder, value: ir.Value, vector: ir.VectorType) -> ir.Value:
    """Emit a number or a vector as this type of vector."""
    convert = b.fpext if vector.element == ir.DoubleType() else b.fptrunc
    if isinstance(value.type, ir.VectorType):
        return convert(value, vector)
    if isinstance(value.type, ir.IntType):
        convert = b.sitofp if value.type == I64 else b.uitofp
    return repeat(b, convert(value, vector.element), vector.count)
