"""One test body for the GPU and for its stand-in. A process has one CuPy, so one is skipped."""

import importlib
import sys
from functools import cache
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent))
import cupy_stand_in

from conefactor.errors import DeviceError
from conefactor.kernels.cuda import gpu


@cache
def _why_no_gpu():
    try:
        gpu()
    except DeviceError as error:
        return str(error)
    return None


@pytest.fixture(scope="module")
def stand_in():
    if not _why_no_gpu():
        pytest.skip("the stand-in gives way to the real GPU")
    with cupy_stand_in.installed() as state:
        yield state


@pytest.fixture(scope="module", params=["stand-in", "cuda"])
def device(request):
    if request.param == "stand-in":
        request.getfixturevalue("stand_in")
    elif why := _why_no_gpu():
        pytest.skip(why)
    return gpu()


@pytest.fixture
def size(request):
    """``size(small, large)``: the stand-in takes a microsecond for each multiplication."""
    return lambda small, large: large if "cuda" in request.node.callspec.id else small


@pytest.fixture
def set_constant(device, monkeypatch):
    """Change a module's constant, so that a small matrix takes a large one's path."""
    return lambda module, name, value: monkeypatch.setattr(
        importlib.import_module(f"conefactor.{module}"), name, value
    )
