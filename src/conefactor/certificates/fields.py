"""Strict reading of a certificate's JSON values, within limits of size."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from conefactor.errors import ConefactorError

FORMAT = "conefactor-certificate"
VERSION = 1

MAX_BYTES = 256 * 2**20
MAX_ENTRIES = 4_000_000  # in one matrix or list
MAX_DIGITS = 4_000  # in a numerator or a denominator; Python's int() stops at 4,300
MAX_DEPTH = 16  # of evidence within evidence
MAX_PIECES = 8  # of evidence about the whole matrix; a claim needs three at most

Matrix = list[list[Fraction]]

_NUMBER = re.compile(r"(-?[0-9]+)(?:/([1-9][0-9]*))?")


class Rejected(ConefactorError):
    """A certificate does not prove its claim; ``verify`` turns this into its answer."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Rejected(complaint)


def checksum(certificate: Mapping[str, object]) -> str:
    """It shows damage that leaves a sound proof about some other matrix. No proof rests on it."""
    content = [certificate[name] for name in ("matrix", "claim", "evidence")]
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


class Fields:
    """One JSON object. Each reader checks its field's type and size, and names it if it fails."""

    def __init__(self, data: Any, where: str, depth: int = 0) -> None:
        require(isinstance(data, dict), f"{where} must be an object")
        require(depth <= MAX_DEPTH, f"objects are nested more than {MAX_DEPTH} deep")
        self.where = where
        self._data: dict[str, object] = data
        self._depth = depth
        self._unread = set(data)
        self._children: list[Fields] = []

    def __contains__(self, name: str) -> bool:
        return name in self._data

    def text(self, name: str) -> str:
        value = self._get(name)
        require(isinstance(value, str), f"{self._name(name)} must be text")
        return str(value)

    def flag(self, name: str) -> bool:
        value = self._get(name)
        require(isinstance(value, bool), f"{self._name(name)} must be true or false")
        return bool(value)

    def integer(self, name: str, below: int = MAX_ENTRIES) -> int:
        """A count or an index: a JSON integer from 0 to ``below - 1``."""
        return _integers([self._get(name)], below, self._name(name))[0]

    def integers(self, name: str, below: int = MAX_ENTRIES, length: int | None = None) -> list[int]:
        where = self._name(name)
        return _integers(_items(self._get(name), length, where), below, where)

    def distinct(self, name: str, below: int, length: int | None = None) -> list[int]:
        """Indices, of which none comes twice: so the matrix's size bounds the work on them."""
        indices = self.integers(name, below, length)
        require(len(set(indices)) == len(indices), f"{self._name(name)} repeats an index")
        return indices

    def integer_lists(self, name: str, below: int = MAX_ENTRIES) -> list[list[int]]:
        where = self._name(name)
        lists = [_items(items, None, where) for items in _items(self._get(name), None, where)]
        _require_size(sum(map(len, lists)), where)
        return [_integers(items, below, where) for items in lists]

    def number(self, name: str) -> Fraction:
        """A rational: a JSON integer, or text such as ``"-2/3"``."""
        return _number(self._get(name), self._name(name))

    def vector(self, name: str, length: int | None = None) -> list[Fraction]:
        where = self._name(name)
        return [_number(value, where) for value in _items(self._get(name), length, where)]

    def matrix(self, name: str, rows: int | None = None, columns: int | None = None) -> Matrix:
        where = self._name(name)
        lines = _items(self._get(name), rows, where)
        inner = f"each row of {where}"
        if columns is None:
            columns = len(_items(lines[0], None, inner)) if lines else 0
        _require_size(len(lines) * columns, where)
        return [[_number(value, where) for value in _items(line, columns, inner)] for line in lines]

    def child(self, name: str) -> "Fields":
        self._children.append(Fields(self._get(name), self._name(name), self._depth + 1))
        return self._children[-1]

    def children(self, name: str) -> list["Fields"]:
        where = self._name(name)
        items = _items(self._get(name), None, where)
        found = [Fields(item, f"{where}[{i}]", self._depth + 1) for i, item in enumerate(items)]
        self._children += found
        return found

    def finish(self) -> None:
        """Reject any field that no check has read, here or within: it could seem to be proved."""
        for name in sorted(map(str, self._unread)):
            raise Rejected(f"{self.where} has the unknown field {name[:40]!r}")
        for child in self._children:
            child.finish()

    def _get(self, name: str) -> object:
        require(name in self._data, f"{self.where} lacks the field {name!r}")
        self._unread.discard(name)
        return self._data[name]

    def _name(self, name: str) -> str:
        return f"{self.where}.{name}" if self._depth else name


def _require_size(size: int, where: str) -> None:
    require(size <= MAX_ENTRIES, f"{where} has more than {MAX_ENTRIES:,} entries")


def _items(value: object, length: int | None, where: str) -> Sequence[object]:
    if not isinstance(value, list):
        raise Rejected(f"{where} must be a list")
    if length is not None and len(value) != length:
        raise Rejected(f"{where} must have {length} items, not {len(value)}")
    _require_size(len(value), where)
    return value


def _integers(values: Sequence[Any], below: int, where: str) -> list[int]:
    if not all(type(value) is int and 0 <= value < below for value in values):
        raise Rejected(f"{where} takes whole numbers from 0 to {below - 1}")
    return list(values)


def _number(value: object, where: str) -> Fraction:
    if type(value) is int:
        if value.bit_length() <= MAX_DIGITS * 10 // 3:
            return Fraction(value)
    elif type(value) is not str or not (match := _NUMBER.fullmatch(value)):
        raise Rejected(f'{where} must hold integers or fractions such as "-2/3"')
    elif max(len(match[1]), len(match[2] or "")) <= MAX_DIGITS:
        return Fraction(int(match[1]), int(match[2])) if match[2] else Fraction(int(value))
    raise Rejected(f"{where} has a number of more than {MAX_DIGITS:,} digits")
