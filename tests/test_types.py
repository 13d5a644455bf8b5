"""The types are real: mypy refuses what a maintainer might write by mistake."""

from pathlib import Path

import pytest

HEAD = """
from conefactor.arrays import Array
from conefactor.fit.loop import Run
from conefactor.kernels.device import gram
from conefactor.matrix.storage.base import Matrix
from conefactor.model import FROBENIUS, Factor

def mistakes(X: Matrix, F: Factor, V: Array, run: Run) -> None:
    X.matmul(F.values), gram(V), X.device.xp.hstack((V, V)), Run(V, V, [], "converged")
"""
MISTAKES = [
    "X.matmul(F)",
    "X.device.sweep(V, V, F.gram, 0.0)",
    'gram("W")',
    "X.device.xp.hstak((V, V))",
    "X.divergence(V, run, FROBENIUS)",
    'Run(F, F, [], "converged")',
    "X.divergence(V, V, 2)",
]


def test_mypy_catches_each_mistake_and_nothing_else(tmp_path, monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    monkeypatch.chdir(Path(__file__).parents[1])
    script = tmp_path / "mistakes.py"
    script.write_text(HEAD + "".join(f"    {line}\n" for line in MISTAKES))
    report = mypy.run(["--follow-imports=silent", str(script)])[0]
    flagged = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    first = HEAD.count("\n") + 1
    assert flagged == set(range(first, first + len(MISTAKES))), report
