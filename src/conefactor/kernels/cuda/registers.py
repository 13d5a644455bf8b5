"""``registers(dtype, size)``: in a kernel, an array that belongs to one thread.

``cupyx.jit`` has only arrays that a block shares, so this declares one without ``__shared__``. It
is the one place that uses CuPy's private names, which are the same in CuPy 13 and 14.
"""

from cupyx.jit._compile import Environment
from cupyx.jit._cuda_types import Ptr, Scalar, SharedMem
from cupyx.jit._internal_types import BuiltinFunc, Data


class _Unshared(SharedMem):  # type: ignore[misc]
    def declvar(self, x: str, init: object) -> str:
        return f"{self.child_type} {x}[{self._size}]"


class _Registers(BuiltinFunc):  # type: ignore[misc]
    def call_const(self, env: Environment, dtype: type, size: int) -> Data:
        name = env.get_fresh_variable_name(prefix="_own")
        env.decls[name] = env.locals[name] = Data(name, _Unshared(Scalar(dtype), size))
        return Data(name, Ptr(Scalar(dtype)))


registers = _Registers()
