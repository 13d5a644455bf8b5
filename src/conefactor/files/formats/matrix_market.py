"""Matrix Market files.

SciPy parses them fast but trustingly: it reads ``1,5`` as 1 and ``1.5D+02`` as 1.5, truncates
decimals under an integer header, and crashes on a last line that ends in a space. So it only ever
sees entries that we have checked, under a header of ours. Each block is checked as it is read,
while SciPy's threads parse the blocks before it.
"""

import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from conefactor.errors import FileError
from conefactor.files import limits
from conefactor.files.labelled import LabelledMatrix, warn
from conefactor.files.on_disk import Loaded
from conefactor.files.streams import Source

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

    from conefactor.kernels.cpu.automaton import Grammar

BANNER = re.compile(rb"(?:\xef\xbb\xbf)?\s*+%%?MatrixMarket([^\r\n]*)", re.IGNORECASE)
NO_BANNER = "its first line should be like '%%MatrixMarket matrix coordinate real general'."
_SIZE_LINE = re.compile(rb"(?:\s++|%[^\n]*+)*+([^\n]*)")
_NOT_A_COMMENT = re.compile(rb"(?m)^[ \t]*+[^\s%\xef]")
_NUMBER = rb"(?:-?(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|nan|-?inf(?:inity)?)"
_TIDY = bytes.maketrans(b"\tDdENAIFTY", b" eeenaifty")
_ENTRY_BYTES = 28  # as triples, and again in rows
_SMALL_FILE = 1000  # blocks
BLOCK = 1 << 18  # bytes; it stays in the cache while we check it


def read_matrix_market(source: Source, *, exact: bool = False) -> LabelledMatrix:
    """The matrix in a Matrix Market file; a coordinate file gives a sparse one."""
    blocks = source.blocks(BLOCK)
    data = _through_size_line(blocks)
    banner = BANNER.match(data)
    words = banner[1].decode("latin-1").lower().split() if banner else []
    if not banner or len(words) != 4 or words[0] != "matrix":
        raise FileError(NO_BANNER)
    _, storage, field, symmetry = words
    if (
        storage not in ("coordinate", "array")
        or field not in ("real", "double", "integer", "unsigned-integer", "pattern")
        or symmetry not in ("general", "symmetric", "skew-symmetric")
        or (storage, field) == ("array", "pattern")
    ):
        raise FileError(f"a {' '.join(words[1:])[:60]!r} matrix cannot be read. Save a real one.")
    sizes = _SIZE_LINE.match(data, banner.end())
    assert sizes is not None  # the pattern also matches an empty string
    line = data.count(b"\n", 0, sizes.end()) + 1
    wanted = "rows, columns" + ", entries" * (storage == "coordinate")
    numbers = sizes[1].split()
    if len(numbers) != len(wanted.split()) or not all(n.isdigit() and len(n) < 30 for n in numbers):
        raise FileError(f"line {line} should give the numbers of {wanted}.")
    body = chain([data[sizes.end() + 1 :]], blocks)
    X = read_entries(body, line + 1, list(map(int, numbers)), field == "pattern", symmetry, exact)
    return LabelledMatrix(X, description=f"Matrix Market, {storage} {symmetry}")


def _through_size_line(blocks: Iterator[bytes]) -> bytes:
    """The first blocks, up to one with a line that is neither blank nor a comment."""
    data = io.BytesIO()
    for block in blocks:
        data.write(block)
        limits.check_fits([data.tell()], 2)
        if _NOT_A_COMMENT.search(block):
            break
    return data.getvalue()


def read_entries(
    blocks: Iterable[bytes],
    line: int,
    sizes: list[int],
    pattern: bool = False,
    symmetry: str = "general",
    exact: bool = False,
) -> Loaded:
    """From this line on, ``row column value`` if ``sizes`` counts the entries, or else values."""
    m, n, *counted = sizes
    limits.check_sides([m, n])
    if not m or not n or (symmetry != "general" and m != n):
        raise FileError(f"a {symmetry} matrix cannot be {m} x {n}. Mend the header.")
    triangle = n * (n + 1) // 2 - n * (symmetry == "skew-symmetric")
    claimed = counted[0] if counted else m * n if symmetry == "general" else triangle
    checked = _checked(blocks, line, claimed, 2 * len(counted), pattern)
    kind = ("coordinate " if counted else "array ") + ("pattern" if pattern else "real")
    comments = "%\n" * (line - 3)  # so that SciPy's line numbers hold
    head = f"%%MatrixMarket matrix {kind} {symmetry}\n{comments}{' '.join(map(str, sizes))}\n"
    try:
        limits.check_fits([claimed], _ENTRY_BYTES if counted else 8)
    except FileError:
        deque(islice(checked, _SMALL_FILE), 0)  # if it ends so soon, the header is at fault
        raise
    if exact and not pattern:
        limits.check_exact_cells([m, n])
        return _parse_exact(head, checked)
    return _parse(head, checked, may_repeat=not (exact or pattern) and symmetry == "general")


def _parse(head: str, blocks: Iterable[bytes], may_repeat: bool = False) -> Loaded:
    import scipy.io

    stream = _Stream(chain([head.encode()], blocks))
    try:
        entries = scipy.io.mmread(io.BufferedReader(stream, BLOCK), spmatrix=False)
    except (ValueError, OverflowError) as error:
        advice = "Rows and columns count from 1, up to the header's sizes."
        raise stream.error or FileError(f"{error}. {advice}") from None
    stream.readall()  # SciPy may stop at the last entry that was promised
    if stream.error:
        raise stream.error
    if isinstance(entries, np.ndarray):
        return entries
    X = entries.tocsr()
    if repeats := entries.nnz - X.nnz:
        if not may_repeat:
            raise FileError(
                "it gives some entries twice. Give each once; a symmetric file, one triangle."
            )
        warn(f"{repeats:,} entries repeat a position, and were added up.")
    return X


def _parse_exact(head: str, blocks: Iterable[bytes]) -> Loaded:
    """The values as text. SciPy parses each one's position in its place."""
    rows = [line.split() for line in b"".join(blocks).split(b"\n") if line.strip()]
    texts = [limits.exact_number(row[-1].decode(), f"entry {row[-1][:20]!r}") for row in rows]
    X = _parse(head, [b" ".join([*row[:-1], b"%d\n" % i]) for i, row in enumerate(rows, 1)])
    if not texts:
        return X
    negated = [text[1:] if text[0] == "-" else "-" + text for text in reversed(texts)]
    positions = (X if isinstance(X, np.ndarray) else X.toarray()).astype(np.intp)
    return np.array(["0", *texts, *negated], dtype=object)[positions]


class _Stream(io.RawIOBase):
    """Blocks as a file. An error in making one ends the file, and is kept from compiled code."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._rest = memoryview(b"")
        self.error: BaseException | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        try:
            self._rest = self._rest or memoryview(next(self._blocks, b""))
        except BaseException as error:
            self.error = error
        target = memoryview(buffer)
        size = min(len(self._rest), len(target))
        target[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size


def _checked(
    blocks: Iterable[bytes], line: int, claimed: int, indices: int, pattern: bool
) -> Iterator[bytes]:
    """The claimed number of entries, in a form that SciPy reads rightly."""
    from conefactor.kernels.cpu.automaton import accepted_lines, transitions

    plain = transitions(_plain_entries(indices, pattern))
    found = 0
    for block in blocks:
        lines = count = accepted_lines(np.frombuffer(block, np.uint8), plain)
        if not count:
            lines = block.count(b"\n")
            block = _tidied(block, line, indices, pattern)
            count = block.count(b"\n") - len(re.findall(rb"\n(?= *+\n)", b"\n" + block))
        line += lines
        found += count
        if found <= claimed:
            yield block
    if found != claimed:
        raise FileError(
            f"its header promises {claimed:,} entries, and it has {found:,}. "
            "It may have been cut short: copy it again."
        )


def _tidied(block: bytes, line: int, indices: int, pattern: bool) -> bytes:
    """Lines with no comments, and with numbers as C spells them."""
    entry = rb" ++".join([rb"\d++"] * indices + [_NUMBER] * (not pattern))
    tidy = re.sub(rb"%[^\n]*", b"", block.removesuffix(b"\n") + b"\n").translate(_TIDY)
    tidy = re.sub(rb"\+(?<![^ \n]\+)(?=[\d.])", b"", tidy)
    good = re.match(rb"(?: *+(?:" + entry + rb" *+)?\n)*+", tidy)
    if good and good.end() < len(tidy):
        before = tidy.count(b"\n", 0, good.end())
        text = block.split(b"\n")[before][:60].decode(errors="replace")
        wanted = " ".join(["row", "column"][:indices] + ["value"] * (not pattern))
        raise FileError(
            f"line {line + before} is {text!r}, and should be '{wanted}', with a point as the "
            "decimal mark."
        )
    return tidy


def _plain_entries(indices: int, pattern: bool) -> "Grammar":
    """Lines as programs write them: single spaces, no sign before a value, and no comments."""
    digit = b"0123456789"
    start = "row" if indices else "value"
    place: Grammar = {
        "in row": {digit: "in row", b" ": "column"},
        "column": {digit: "in column"},
        "in column": {digit: "in column"} | ({b"\n": start} if pattern else {b" ": "value"}),
    }
    value: Grammar = {
        "value": {digit: "whole"},
        "whole": {digit: "whole", b".": "fraction", b"eE": "e", b"\n": start},
        "fraction": {digit: "fraction", b"eE": "e", b"\n": start},
        "e": {digit: "exponent", b"+-": "sign"},
        "sign": {digit: "exponent"},
    }
    exponent: Grammar = {"exponent": {digit: "exponent", b"\n": start}}
    return {"row": {digit: "in row"}} | exponent | place | value if indices else value | exponent
