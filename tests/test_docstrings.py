"""The reference is made from the docstrings, so they must name the arguments that there are."""

import ast
import re
from pathlib import Path

import conefactor


def described(node):
    section = re.search(r"(?m)^Args:\n((?: .*\n?)+)", ast.get_docstring(node) or "")
    lines = re.findall(r"(?m)^    ([\w*][\w*,\s]*):", section[1] if section else "")
    return {name for line in lines for name in re.findall(r"\w+", line)}


def test_every_described_argument_exists():
    checked = 0
    for path in Path(conefactor.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and (names := described(node)):
                arguments = [part for part in ast.walk(node) if isinstance(part, ast.arg)]
                passes_on = getattr(getattr(node, "args", None), "kwarg", None)
                assert passes_on or names <= {part.arg for part in arguments}, (path, node.name)
                checked += 1
    assert checked > 20
