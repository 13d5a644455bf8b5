"""The cache leans on private parts of Numba, so these tests tell when a release moves them."""

import sys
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
