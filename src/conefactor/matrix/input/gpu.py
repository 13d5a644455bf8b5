"""Recognising arrays on a GPU, without importing the libraries that make them."""

import sys
from collections.abc import Callable
from typing import Any

from conefactor.arrays import Array
from conefactor.errors import InputError
from conefactor.kernels import device
from conefactor.kernels.cuda import gpu


def _is_tensor(X: object) -> bool:
    return isinstance(X, getattr(sys.modules.get("torch"), "Tensor", ()))


def on_gpu(X: Any) -> bool:
    """Whether X is a CuPy array, a CuPy sparse matrix or a CUDA tensor."""
    sparse = sys.modules.get("cupyx.scipy.sparse")
    if isinstance(X, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return True
    return bool((sparse and sparse.issparse(X)) or (_is_tensor(X) and X.is_cuda))


def _plain(tensor: Any) -> Any:
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided:
        raise InputError("Sparse tensors are not supported. Pass a CuPy or SciPy sparse matrix.")
    return tensor.detach().float() if tensor.dtype == torch.bfloat16 else tensor.detach()


def to_host(X: Any) -> object:
    """A copy of something that is ``on_gpu``, for NumPy or SciPy."""
    return _plain(X).cpu().numpy() if _is_tensor(X) else X.get()


def as_cupy(X: object) -> object:
    """Something that is ``on_gpu``, for CuPy, in the same memory."""
    return gpu().xp.from_dlpack(_plain(X)) if _is_tensor(X) else X


def exporter(X: object) -> Callable[[Array], Array]:
    """What turns a CuPy result into the kind of array that X is. It refuses if there is no GPU."""
    xp = gpu().xp
    if _is_tensor(X) and on_gpu(X):
        return sys.modules["torch"].from_dlpack  # type: ignore[no-any-return]
    return xp.asarray if on_gpu(X) else device.to_host
