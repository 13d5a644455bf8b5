"""X on the GPU. Of this folder, only this file can be imported without CuPy."""

import sys
from collections.abc import Callable
from typing import Any

from conefactor.errors import InputError
from conefactor.kernels.cuda import gpu


def _is_tensor(X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get("torch"), "Tensor", ()))


def on_gpu(X: Any) -> bool:
    """Whether X is a CuPy array, a CuPy sparse matrix or a CUDA tensor."""
    sparse = sys.modules.get("cupyx.scipy.sparse")
    if isinstance(X, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return True
    return bool((sparse and sparse.issparse(X)) or (_is_tensor(X) and X.is_cuda))


def to_host(X: Any) -> Any:
    """A copy of something that is ``on_gpu``, for NumPy or SciPy."""
    return _plain(X).cpu().numpy() if _is_tensor(X) else X.get()


def as_cupy(X: Any) -> Any:
    """Something that is ``on_gpu``, for CuPy, in the same memory."""
    return gpu().xp.from_dlpack(_plain(X)) if _is_tensor(X) else X


def _plain(tensor: Any) -> Any:
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided:
        raise InputError("Sparse tensors are not supported. Pass a CuPy or SciPy sparse matrix.")
    return tensor.detach().float() if tensor.dtype == torch.bfloat16 else tensor.detach()


def kind_of(X: Any, values: Any) -> Callable[[Any], Any]:
    """What turns a CuPy result into the kind of array that X, or the values in it, came as."""
    if not on_gpu(values):
        return gpu().to_host
    return sys.modules["torch"].from_dlpack if _is_tensor(X) else gpu().xp.asarray  # type: ignore[no-any-return]
