"""DIMACS text: formulas in conjunctive normal form, and a solver's assignment."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from conefactor.errors import FileError
from conefactor.files.reading import blaming
from conefactor.files.streams import read_lines

_LITERAL = re.compile(r"[+-]?[0-9]{1,9}")
_HEADER = re.compile(r"p\s+cnf\s+([0-9]{1,9})\s+([0-9]{1,9})", re.IGNORECASE)


def read_cnf(path: str | os.PathLike[str]) -> tuple[list[list[int]], int]:
    """The clauses and the number of variables: the arguments of ``from_cnf``."""
    with blaming(Path(path)):
        return _formula(read_lines(Path(path)))


def read_assignment(path: str | os.PathLike[str], variables: int) -> list[bool]:
    """The values in a SAT solver's output, such as ``v 1 -2 3 0``. Those left out are false."""
    with blaming(Path(path)):
        literals: set[int] = set()
        for number, line in _content(read_lines(Path(path))):
            if line.upper().split() not in (["SAT"], ["S", "SATISFIABLE"], ["SATISFIABLE"]):
                literals.update(_literals(line.lstrip("vV"), number, variables))
        if both := [literal for literal in literals if literal > 0 and -literal in literals]:
            raise FileError(f"variable {min(both)} is both true and false. Give one assignment.")
        return [i + 1 in literals for i in range(variables)]


def _formula(lines: list[str]) -> tuple[list[list[int]], int]:
    """A clause ends at a 0, wherever its lines end. The header's counts must be right."""
    content = _content(lines)
    number, line = next(content, (0, ""))
    if not (header := _HEADER.fullmatch(line)):
        found = f"line {number} is {line[:40]!r}" if number else "it is empty"
        raise FileError(
            f"{found}, where 'p cnf VARIABLES CLAUSES' must come. Comments start with c."
        )
    variables, count = map(int, header.groups())
    clauses: list[list[int]] = [[]]
    for number, line in content:
        for literal in _literals(line, number, variables):
            if literal:
                clauses[-1].append(literal)
            else:
                clauses.append([])
    if clauses[-1]:  # a file that was cut short would give a different formula
        raise FileError("its last clause does not end in 0. Add that, or copy the file again.")
    clauses.pop()
    if len(clauses) == count + 1 and not clauses[-1]:  # some collections end in a lone 0
        clauses.pop()
    if len(clauses) != count:
        raise FileError(
            f"the header promises {count} clauses, and there are {len(clauses)}. "
            "End each clause with 0, or mend the header."
        )
    return clauses, variables


def _content(lines: list[str]) -> Iterator[tuple[int, str]]:
    """The numbered lines but for comments, up to the % with which SATLIB's files end."""
    for number, line in enumerate(map(str.strip, lines), start=1):
        if line == "%":
            return
        if line and line[0] not in "cC#":
            yield number, line


def _literals(line: str, number: int, variables: int) -> Iterator[int]:
    for word in line.split():
        if not _LITERAL.fullmatch(word):
            raise FileError(f"line {number} has {word[:40]!r}. Give integers between spaces.")
        if abs(literal := int(word)) > variables:
            raise FileError(
                f"line {number} uses variable {abs(literal)}, and the formula's header allows "
                f"{variables}. Mend one of them."
            )
        yield literal
