"""log and exp of vectors, to about one rounding error. LLVM would call libm once a lane."""

import math
from typing import Any

import numpy as np
from llvmlite import ir

from conefactor.kernels.runtime.jit import inlined
from conefactor.kernels.runtime.simd import call, primitive

LOG2_E = math.log2(math.e)


class _Lanes:
    """Emits constants and series for one vector type, as floats and as their bits."""

    def __init__(self, context: Any, builder: Any, vector: Any) -> None:
        self.builder, self.floats = builder, context.get_value_type(vector)
        self.integers = ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.lanes)
        self.info = np.finfo(vector.dtype.name)
        self.name = f"v{vector.lanes}f{vector.dtype.bitwidth}"

    def number(self, value: float) -> Any:
        return self.floats([value] * self.floats.count)

    def integer(self, value: int) -> Any:
        return self.integers([value] * self.floats.count)

    def bits(self, value: float) -> Any:
        return self.integer(int(self.info.dtype.type(value).view(f"i{self.info.dtype.itemsize}")))

    def series(self, x: Any, coefficients: list[float]) -> Any:
        result = self.number(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            result = self.builder.fadd(self.builder.fmul(result, x), self.number(coefficient))
        return result


@primitive
def log(vector: Any) -> Any:
    """The natural logarithm of positive lanes; a finite number where a lane is zero."""

    def emit(context: Any, b: Any, x: Any) -> Any:
        # x = 2^e f with f near 1, and log f = 2 artanh((f - 1) / (f + 1)).
        lanes = _Lanes(context, b, vector)
        bits, shift = b.bitcast(x, lanes.integers), lanes.integer(lanes.info.nmant)
        e = b.ashr(b.sub(bits, lanes.bits(math.sqrt(0.5))), shift)
        f = b.bitcast(b.sub(bits, b.shl(e, shift)), lanes.floats)
        s = b.fdiv(b.fsub(f, lanes.number(1.0)), b.fadd(f, lanes.number(1.0)))
        terms = [2 / (2 * n + 1) for n in range(lanes.info.nmant // 5 + 1)]
        whole = b.fmul(b.sitofp(e, lanes.floats), lanes.number(math.log(2)))
        return b.fadd(whole, b.fmul(s, lanes.series(b.fmul(s, s), terms)))

    return vector, emit


@primitive
def exp2(vector: Any) -> Any:
    """2 to the power of each lane, held within the range of normal numbers."""

    def emit(context: Any, b: Any, x: Any) -> Any:
        lanes = _Lanes(context, b, vector)
        for test, limit in ("<", lanes.info.maxexp - 2), (">", lanes.info.minexp + 1):
            bound = lanes.number(float(limit))
            x = b.select(b.fcmp_ordered(test, x, bound), x, bound)
        whole = call(b, f"llvm.rint.{lanes.name}", lanes.floats, x)
        terms = [math.log(2) ** n / math.factorial(n) for n in range(lanes.info.nmant // 5 + 4)]
        bits = b.bitcast(lanes.series(b.fsub(x, whole), terms), lanes.integers)
        exponent = b.shl(b.fptosi(whole, lanes.integers), lanes.integer(lanes.info.nmant))
        return b.bitcast(b.add(bits, exponent), lanes.floats)

    return vector, emit


@inlined
def power_of(vector: Any, exponent: float) -> Any:
    """Positive lanes to a power."""
    return exp2(log(vector) * (exponent * LOG2_E))


@primitive
def sqrt(vector: Any) -> Any:
    """The square root of each lane."""

    def emit(context: Any, b: Any, x: Any) -> Any:
        return call(b, f"llvm.sqrt.{_Lanes(context, b, vector).name}", x.type, x)

    return vector, emit
