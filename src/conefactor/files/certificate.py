"""Building and writing certificates. Reading and checking them is ``verify``'s job."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from conefactor.certificates.fields import FORMAT, MAX_DIGITS, VERSION, checksum
from conefactor.errors import InputError
from conefactor.files.writing import JSON, write_text

_SAFE_INTEGER = 2**53  # larger JSON numbers are rounded by many programs, so they go as text
_TOO_LONG = 10 ** (MAX_DIGITS - 1)


class Certificate(dict[str, Any]):
    """A matrix, a claim about it and the evidence: a dictionary of plain JSON values."""

    @classmethod
    def of(
        cls, matrix: object, evidence: Sequence[Mapping[str, object]], **claim: int | bool
    ) -> "Certificate":
        """Build one from exact numbers in any container: lists, arrays or flint's matrices."""
        fields = {"claim": _plain(claim), "matrix": _plain(matrix), "evidence": _plain(evidence)}
        return cls(format=FORMAT, version=VERSION, sha256=checksum(fields), **fields)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON, one row of a matrix a line."""
        write_text(path, _layout(self, "") + "\n")

    def __repr__(self) -> str:
        kinds = [evidence["kind"] for evidence in self["evidence"]]
        return f"Certificate(claim={self['claim']}, evidence={kinds})"


def _plain(value: Any) -> JSON:
    if isinstance(value, str | bool):
        return value
    if hasattr(value, "denominator"):
        p, q = int(value.numerator), int(value.denominator)
        if q == 1 and abs(p) < _SAFE_INTEGER:
            return p
        if max(abs(p), q) >= _TOO_LONG:
            raise InputError(
                f"The proof needs a number of over {MAX_DIGITS:,} digits, which a certificate "
                "cannot hold. Give a matrix with shorter entries."
            )
        return str(p) if q == 1 else f"{p}/{q}"
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return [_plain(item) for item in value]


def _layout(value: JSON, indent: str) -> str:
    inner = indent + " "
    if isinstance(value, dict) and any(isinstance(item, list | dict) for item in value.values()):
        lines = [f"{inner}{json.dumps(name)}: {_layout(x, inner)}" for name, x in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + ",\n".join(inner + _layout(x, inner) for x in value) + f"\n{indent}]"
    return json.dumps(value)
