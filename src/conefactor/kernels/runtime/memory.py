"""How kernels move vectors: to and from rows of 2-D arrays, and in scratch space of their own.

Indices are never negative and are not checked, except against the end of a row.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from conefactor.kernels.runtime.simd import (
    I32,
    I64,
    REGISTER_BYTES,
    TILE_BYTES,
    VectorType,
    as_vector,
    call,
    primitive,
    repeat,
    shuffle,
)

BYTES = ir.IntType(8).as_pointer()


class _Array:
    """Emits the addresses of a 2-D array."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder, self.data = builder, array.data
        self.shape = cgutils.unpack_tuple(builder, array.shape)
        self.strides = cgutils.unpack_tuple(builder, array.strides)

    def at(self, i: Any, j: Any) -> Any:
        b = self.builder
        offset = b.add(b.mul(i, self.strides[0]), b.mul(j, self.strides[1]))
        return b.bitcast(b.gep(b.bitcast(self.data, BYTES), [offset]), self.data.type)


def _masked(builder: Any, pointer: Any, lanes: int, count: Any, value: Any = None) -> Any:
    """Emit a load, or a store of ``value``, that touches the first ``count`` lanes only."""
    vector = ir.VectorType(pointer.type.pointee, lanes)
    count = builder.select(builder.icmp_signed("<", count, I64(lanes)), count, I64(lanes))
    indices = ir.VectorType(I32, lanes)(list(range(lanes)))
    mask = builder.icmp_signed("<", indices, repeat(builder, builder.trunc(count, I32), lanes))
    pointer = builder.bitcast(pointer, vector.as_pointer())
    name = f"v{lanes}{vector.element.intrinsic_name}.p0"
    if value is None:
        return call(
            builder, f"llvm.masked.load.{name}", vector, pointer, I32(1), mask, vector(None)
        )
    return call(builder, f"llvm.masked.store.{name}", ir.VoidType(), value, pointer, I32(1), mask)


def _access(builder: Any, pointer: Any, lanes: int, count: Any, value: Any = None) -> Any:
    """``_masked``, with a plain path for whole vectors where masks are slow (before AVX-512)."""
    if REGISTER_BYTES == 64:
        return _masked(builder, pointer, lanes, count, value)
    vector = ir.VectorType(pointer.type.pointee, lanes)
    whole, slot = (
        builder.bitcast(pointer, vector.as_pointer()),
        cgutils.alloca_once(builder, vector),
    )
    with builder.if_else(builder.icmp_signed(">=", count, I64(lanes)), likely=True) as (full, part):
        with full:
            if value is None:
                builder.store(builder.load(whole, align=1), slot)
            else:
                builder.store(value, whole, align=1)
        with part:
            loaded = _masked(builder, pointer, lanes, count, value)
            if value is None:
                builder.store(loaded, slot)
    return builder.load(slot)


@primitive
def load(array: Any, i: Any, j: Any, like: Any) -> Any:
    """``array[i, j:]`` as a vector of ``like``'s type, zero past the row's end."""

    def emit(context: Any, builder: Any, value: Any, i: Any, j: Any, _: Any) -> Any:
        A = _Array(context, builder, array, value)
        loaded = _access(builder, A.at(i, j), like.lanes, builder.sub(A.shape[1], j))
        return as_vector(context, builder, loaded, VectorType(array.dtype, like.lanes), like)

    return like, emit


@primitive
def store(array: Any, i: Any, j: Any, vector: Any) -> Any:
    """Write the vector to ``array[i, j:]``, as far as the row goes."""

    def emit(context: Any, builder: Any, value: Any, i: Any, j: Any, lanes: Any) -> None:
        A = _Array(context, builder, array, value)
        lanes = as_vector(context, builder, lanes, vector, VectorType(array.dtype, vector.lanes))
        _access(builder, A.at(i, j), vector.lanes, builder.sub(A.shape[1], j), lanes)

    return types.void, emit


@primitive
def item(array: Any, i: Any, j: Any) -> Any:
    """``array[i, j]``, without the test for negative indices."""

    def emit(context: Any, builder: Any, value: Any, i: Any, j: Any) -> Any:
        return builder.load(_Array(context, builder, array, value).at(i, j))

    return array.dtype, emit


@primitive
def numbers(pointer: Any) -> Any:
    """Scratch space for vectors, seen as single numbers."""
    single = types.CPointer(pointer.dtype.dtype)
    return single, lambda context, b, value: b.bitcast(value, context.get_value_type(single))


@primitive
def first(array: Any) -> Any:
    """A pointer to a contiguous array's items: indexing it skips the test for negative indices."""

    def emit(context: Any, builder: Any, value: Any) -> Any:
        return context.make_array(array)(context, builder, value).data

    return types.CPointer(array.dtype), emit


@primitive
def scratch(like: Any, count: Any) -> Any:
    """Room for ``count`` values of ``like``'s type, not cleared. Give it back with ``release``."""
    pointer = types.CPointer(like)

    def emit(context: Any, builder: Any, _: Any, count: Any) -> Any:
        each = context.get_abi_sizeof(context.get_value_type(like))
        size = builder.add(builder.mul(count, I64(each)), I64(2 * TILE_BYTES))
        block = call(builder, "malloc", BYTES, size)
        past = builder.and_(builder.ptrtoint(block, I64), I64(TILE_BYTES - 1))
        aligned = builder.gep(block, [builder.sub(I64(2 * TILE_BYTES), past)])
        builder.store(block, builder.gep(builder.bitcast(aligned, BYTES.as_pointer()), [I64(-1)]))
        return builder.bitcast(aligned, context.get_value_type(pointer))

    return pointer, emit


@primitive
def release(pointer: Any) -> Any:
    """Free what ``scratch`` gave."""

    def emit(_: Any, builder: Any, value: Any) -> None:
        block = builder.load(builder.gep(builder.bitcast(value, BYTES.as_pointer()), [I64(-1)]))
        call(builder, "free", ir.VoidType(), block)

    return types.void, emit


@primitive
def after(pointer: Any, count: Any) -> Any:
    """The pointer moved on by ``count`` values."""
    return pointer, lambda _, builder, value, count: builder.gep(value, [count])


@primitive
def transpose_square(array: Any, i: Any, j: Any, tiles: Any, lane: Any, scale: Any) -> Any:
    """``tiles[p][lane + q] = scale * array[i + p, j + q]`` for p and q below one register's lanes.

    The array's columns are contiguous. Entries outside it count as zero.
    """
    side = REGISTER_BYTES * 8 // tiles.dtype.dtype.bitwidth
    source, target = VectorType(array.dtype, side), VectorType(tiles.dtype.dtype, side)

    def emit(context: Any, b: Any, value: Any, i: Any, j: Any, out: Any, at: Any, by: Any) -> None:
        A = _Array(context, b, array, value)
        factor = as_vector(context, b, by, scale, target)
        rows = []
        for q in range(side):
            column = b.add(j, I64(q))
            inside = b.icmp_signed("<", column, A.shape[1])
            count = b.select(inside, b.sub(A.shape[0], i), I64(0))
            # Even with every lane masked, an address outside the array costs 100s of cycles.
            loaded = _access(b, b.select(inside, A.at(i, column), A.data), side, count)
            rows.append(b.fmul(as_vector(context, b, loaded, source, target), factor))
        for bit in (1 << level for level in range(side.bit_length() - 1)):
            low = [side + n - bit if n & bit else n for n in range(side)]
            high = [side + n if n & bit else n + bit for n in range(side)]
            for q in (q for q in range(side) if not q & bit):
                pair = rows[q], rows[q + bit]
                rows[q], rows[q + bit] = shuffle(b, *pair, low), shuffle(b, *pair, high)
        numbers = b.bitcast(out, rows[0].type.element.as_pointer())
        for p, row in enumerate(rows):
            place = b.gep(numbers, [b.add(at, I64(p * tiles.dtype.lanes))])
            b.store(row, b.bitcast(place, row.type.as_pointer()))

    return types.void, emit


@primitive
def prefetch(array: Any, i: Any, j: Any) -> Any:
    """Ask for the cache line of ``array[i, j]``, which may lie outside the array."""

    def emit(context: Any, builder: Any, value: Any, i: Any, j: Any) -> None:
        line = builder.bitcast(_Array(context, builder, array, value).at(i, j), BYTES)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(2), I32(1))

    return types.void, emit
