"""Where CuPy is installed but there is no GPU: all that the stand-in has run must compile.

This file sorts last, so it sees the launches of the others.
"""

import importlib.metadata
import json
import subprocess
import sys
from pathlib import Path

import pytest


def test_every_launch_compiles_and_every_call_exists(stand_in):
    if not {"cupy", "cuda"} <= importlib.metadata.packages_distributions().keys():
        pytest.skip("CuPy and cuda-pathfinder are not both installed")
    if not stand_in.launches:
        pytest.skip("run the whole folder, in one process")
    seen = {"launches": list(dict.fromkeys(stand_in.launches)), "calls": sorted(stand_in.gpu.used)}
    script = Path(__file__).with_name("compile_kernels.py")
    command = [sys.executable, "-W", "error::RuntimeWarning", script]  # a caller would see them
    done = subprocess.run(command, input=json.dumps(seen), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) == len(seen["launches"])
