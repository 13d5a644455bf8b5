"""The GPU as a device. Of this folder, only this file can be imported without CuPy."""

from conefactor.errors import DeviceError
from conefactor.kernels.device import Device


def gpu() -> Device:
    """The current CUDA device, or an error that says what is lacking."""
    try:
        import cupy
    except ImportError as error:
        raise DeviceError(
            'Computing on a GPU needs CuPy, which could not be imported. Install "conefactor[gpu]" '
            '(for CUDA 13, "cupy-cuda13x"), or pass device="cpu".'
        ) from error
    try:
        cause = None if cupy.cuda.runtime.getDeviceCount() else "CUDA lists no devices"
    except RuntimeError as error:
        cause = str(error)
    if cause:
        raise DeviceError(f'No NVIDIA GPU can be used ({cause}). Pass device="cpu".')
    from conefactor.kernels.cuda.device import CUDA

    return CUDA
