"""X V by cuBLAS, in the arrays' own precision or on TF32 tensor cores.

TF32 keeps 11 bits of each operand. V is therefore split into its first 11 bits and the rest, side
by side, which costs little because reading X takes longer than either product. So only X is
rounded, and alike in every product: the loop fits one matrix within 0.1% of X, and sees no noise.
"""

import cupy
import cupy.cublas
import numpy as np

from conefactor.arrays import Array

TF32_MATH = 3  # CUBLAS_TF32_TENSOR_OP_MATH, for which CuPy has no name
TF32_BITS = -(1 << 13)  # of a float32


def product(X: Array, scale: float, V: Array, mode: int = 0) -> Array:
    """``scale * X @ V``, column-major. X is contiguous, and has V's dtype."""
    handle = cupy.cuda.device.get_cublas_handle()
    before = cupy.cuda.cublas.getMathMode(handle)
    cupy.cuda.cublas.setMathMode(handle, mode)
    try:
        result: Array = cupy.cublas.gemm("N", "N", X, V, alpha=scale)
    finally:
        cupy.cuda.cublas.setMathMode(handle, before)
    return result


def tf32_product(X: Array, scale: float, V: Array) -> Array:
    """The same for float32, with X rounded to TF32."""
    n, k = V.shape
    Vt = cupy.ascontiguousarray(V.T)
    split = cupy.empty((2 * k, n), np.float32)
    cupy.bitwise_and(Vt.view(np.int32), np.int32(TF32_BITS), out=split[:k].view(np.int32))
    cupy.subtract(Vt, split[:k], out=split[k:])
    halves = product(X, scale, split.T, TF32_MATH).T
    return (halves[:k] + halves[k:]).T
