"""CSV, TSV and their kin."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

import numpy as np

from conefactor.arrays import Floats
from conefactor.files.labelled import LabelledMatrix
from conefactor.files.streams import Source
from conefactor.files.tables.body import Body
from conefactor.files.tables.cells import is_number
from conefactor.files.tables.layout import Layout, Stated, find_layout
from conefactor.files.tables.plain import NEWLINE, QUOTE, Codes, parse_plain
from conefactor.files.tables.separators import NAMES, STATED, find_separator, split
from conefactor.kernels.runtime.threads import parallel_map

DOUBLE_COLONS = re.compile(r"\A\d+::\d+::[\d.]+(::\d+)?\n")
_BLOCK = 1 << 18  # bytes; it stays in the cache while it is parsed
_AT_ONCE = 64  # blocks


class _Block(NamedTuple):
    codes: Codes
    line: int  # the number of its first
    lines: int


def read_delimited(
    source: Source,
    *,
    exact: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    label_columns: int | None = None,
    long: str | None = None,
    skip_rows: int = 0,
) -> LabelledMatrix:
    """The matrix in a table of text."""
    if named := STATED.fullmatch(source.lines(skip_rows).readline(100)):
        separator = separator or named[1]
        skip_rows += 1
    separator = find_separator(source.lines(skip_rows), separator, decimal)
    layout = find_layout(
        split(source.lines(skip_rows), separator, skip_rows + 1),
        _marked_rows(source.lines(skip_rows), separator),
        Stated(decimal, header, label_columns, "no" if exact else long),
        separator,
    )
    kind = f"{NAMES.get(separator, repr(separator))}-separated"
    kind += "" if source.encoding in ("ascii", "utf_8") else f" {source.encoding}"
    return read_body(source, layout, separator, exact).finish(kind, label_columns is None)


def read_double_colons(source: Source) -> LabelledMatrix:
    """MovieLens's ratings.dat."""
    source.data = source.data.replace(b"::", b"\t")
    return read_delimited(source)


def read_body(source: Source, layout: Layout, separator: str, exact: bool = False) -> Body:
    """All the rows, from the layout's first line."""
    data = source.utf8()
    blocks = list(_blocks(data, layout.first_line))
    lines = sum(block.lines for block in blocks)
    body = Body(layout, min(lines, len(data) // len(layout.roles.values) + 1), exact)
    is_value = np.array(body.is_value)

    def room(block: _Block) -> Floats:
        """Where its rows belong if every line so far is a row; if not, they are moved up later."""
        return body.X[block.line - layout.first_line :][: block.lines]

    def parse(block: _Block) -> list[list[str]] | None:
        return None if exact else parse_plain(block.codes, layout, is_value, separator, room(block))

    for start in range(0, len(blocks), _AT_ONCE):
        some = blocks[start : start + _AT_ONCE]
        for block, labels in zip(some, parallel_map(parse, some), strict=True):
            if labels is not None:
                body.add_block(room(block), labels)
            else:
                text = io.StringIO(block.codes.tobytes().decode())
                body.add_rows(split(text, separator, block.line))
    return body


def _marked_rows(text: TextIO, separator: str) -> Iterator[list[str]]:
    """The rows with a point or a comma, unless it is only in a name at their start."""
    for line in text if separator != "," else ():  # beside commas, the mark is a point
        if "." in line or "," in line:
            first, _, rest = line.partition(separator)
            if "." in rest or "," in rest or is_number(first.strip('" \n')):
                yield line.replace('"', "").split(None if separator == " " else separator)


def _blocks(data: bytes, line: int) -> Iterator[_Block]:
    """From this line on, blocks of whole lines that do not end inside quotes."""
    codes = np.frombuffer(data, np.uint8)
    start = 0
    for _ in range(line - 1):
        start = _past_line(data, start)
    while start < len(data):
        end = _past_line(data, start + _BLOCK)
        quotes = np.count_nonzero(codes[start:end] == QUOTE)
        while quotes % 2 and end < len(data):
            earlier, end = end, _past_line(data, end)
            quotes += data.count(QUOTE, earlier, end)
        lines = int(np.count_nonzero(codes[start : end - 1] == NEWLINE)) + 1
        yield _Block(codes[start:end], line, lines)
        start = end
        line += lines


def _past_line(data: bytes, position: int) -> int:
    return data.find(NEWLINE, position) + 1 or len(data)
