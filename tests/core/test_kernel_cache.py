"""The cache leans on private parts of Numba, so these tests tell when a release moves them."""

import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest
from numba.core.caching import IndexDataCacheFile

from conefactor.kernels.runtime import jit

INNER = """
from conefactor.kernels.runtime.jit import subroutine
@subroutine
def value(): return {}
"""
OUTER = """
from conefactor.kernels.runtime.jit import kernel
from conefactor.inner import value
@kernel
def outer(): return value()
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Load a kernel afresh, whose subroutine returns ``value``: its result, and its cache hits."""

    jit._sources.cache_clear()

    def load(value):
        for name, text in ("inner", INNER.format(value)), ("outer", OUTER):
            path, module = tmp_path / f"{name}.py", ModuleType(f"conefactor.{name}")
            path.write_text(text)
            module.__file__ = str(path)
            monkeypatch.setitem(sys.modules, module.__name__, module)
            exec(compile(text, path, "exec"), vars(module))
        return module.outer(), module.outer.stats.cache_hits.total()

    return load


def test_code_is_kept_until_the_text_of_a_subroutine_changes(run):
    assert [run(1), run(1), run(2)] == [(1, 0), (1, 1), (2, 0)]


def test_a_full_disk_stops_nothing_and_leaves_no_stale_code(run, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    run(1)
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", full)
        assert run(2) == (2, 0)
    assert run(2) == (2, 0)


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_file_is_compiled_again_and_replaced(run, pattern, kept):
    run(1)
    [file] = Path(sys.modules["conefactor.outer"].outer.stats.cache_path).glob(pattern)
    content = file.read_bytes()
    file.write_bytes(content[: int(kept * len(content))])
    assert [run(1), run(1)] == [(1, 0), (1, 1)]


def test_the_process_that_compiles_gives_the_same_bits_as_the_next(tmp_path):
    script = """
import numpy as np
from conefactor.kernels.cpu.least_squares import solve_rows
random = np.random.default_rng(0)
V = random.random((60, 20))
print(solve_rows(random.random((50, 60)) ** 6 @ V, V.T @ V)[0].tobytes().hex())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiling, loading = (
        subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2)
    )
    assert list(tmp_path.rglob("*.nbc"))
    assert compiling == loading
