"""Blocks of a delimited table that hold nothing but whole rows of plain numbers and gaps.

NumPy finds the cells, and Arrow turns them all into numbers at once, correctly rounded. Both free
the interpreter for other threads. Arrow's own CSV reader is no faster, and it spends 15 kB on each
column, of which a table of genes or spectra may have a million.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conefactor.arrays import Booleans, Floats, Integers
from conefactor.files.tables.cells import numbers
from conefactor.files.tables.layout import Layout

if TYPE_CHECKING:
    import pyarrow

Codes = NDArray[np.uint8]  # of text in UTF-8
NEWLINE, QUOTE, SPACE, TAB, POINT, COMMA = b'\n" \t.,'


class _Cells(NamedTuple):
    """Where each cell's text lies."""

    starts: Integers
    ends: Integers


def parse_plain(
    codes: Codes, layout: Layout, is_value: Booleans, separator: str, values: Floats
) -> list[list[str]] | None:
    """Fill a row of ``values`` from each line, and give the columns of labels.

    Gives None if any line needs a closer look.
    """
    if codes[-1] != NEWLINE:
        codes = np.append(codes, np.uint8(NEWLINE))
    if not separator.isascii() or separator == layout.decimal:
        return None
    cells = _find_cells(codes, ord(separator), layout.width)
    if cells is None or len(cells.starts) != len(values):
        return None
    filled = cells.ends > cells.starts
    if filled[:, list(layout.empty)].any():
        return None
    try:
        found = _numbers(codes, cells, filled & is_value, layout.decimal)
    except ValueError:
        return None
    found.take(np.flatnonzero(is_value), axis=1, out=values, mode="clip")  # "raise" would copy
    if np.isnan(values[np.isnan(values[:, 0])]).all(axis=1).any():  # a blank row, or a note
        return None
    columns = (_Cells(cells.starts[:, j], cells.ends[:, j]) for j in layout.roles.labels)
    return [_texts(codes, column).drop_null().to_pylist() for column in columns]


def _find_cells(codes: Codes, separator: int, width: int) -> _Cells | None:
    """Lines x width; or None, if a line has another width or a quote does not wrap a whole cell."""
    newlines = codes == NEWLINE
    breaks = (codes == SPACE) | (codes == TAB) if separator == SPACE else codes == separator
    quotes = np.flatnonzero(codes == QUOTE)
    if len(quotes):
        runs = np.diff(quotes, prepend=0, append=len(codes))
        breaks &= np.repeat(np.arange(len(runs)) % 2 == 0, runs)
    breaks |= newlines
    if separator == SPACE:
        starts, ends = np.flatnonzero(np.diff(breaks, prepend=True)).reshape(-1, 2).T
    else:
        ends = np.flatnonzero(breaks)
        starts = np.append(0, ends[:-1] + 1)
    cells_so_far = np.searchsorted(starts, np.flatnonzero(newlines), "right")
    if (np.diff(cells_so_far, prepend=0) != width).any():
        return None
    if len(quotes):
        wrapped = (codes[starts] == QUOTE) & (codes[ends - 1] == QUOTE) & (ends - starts > 1)
        if 2 * np.count_nonzero(wrapped) != len(quotes):
            return None
        starts, ends = starts + wrapped, ends - wrapped
    return _Cells(starts.reshape(-1, width), ends.reshape(-1, width))


def _texts(codes: Codes, cells: _Cells, wanted: Booleans | bool = True) -> "pyarrow.Array":
    """The wanted cells as strings, with no copy. Others are null, and so is what follows each."""
    import pyarrow

    offsets = np.empty(2 * cells.starts.size + 1, np.int64)
    offsets[-1] = len(codes)
    offsets[:-1:2] = cells.starts.ravel()
    offsets[1::2] = cells.ends.ravel()
    valid = np.zeros((*cells.starts.shape, 2), bool)
    valid[..., 0] = wanted
    buffers = map(pyarrow.py_buffer, (np.packbits(valid, bitorder="little"), offsets, codes))
    return pyarrow.Array.from_buffers(pyarrow.large_string(), valid.size, list(buffers))


def _numbers(codes: Codes, cells: _Cells, wanted: Booleans, decimal: str) -> Floats:
    """The wanted cells' values, and NaN for the others. Raises ValueError if one is not plain."""
    import pyarrow.compute

    worded = wanted & (codes[cells.ends - 1] - np.uint8(ord("0")) > 9)  # such as NA
    plain = wanted & ~worded
    texts = _texts(_with_points(codes) if decimal == "," else codes, cells, plain)
    if (plain & (codes[cells.starts] == SPACE)).any():
        texts = pyarrow.compute.ascii_ltrim_whitespace(texts)
    parsed = np.frombuffer(texts.cast("double").buffers()[1], np.float64, len(texts))
    values = np.where(plain, parsed[::2].reshape(plain.shape), np.nan)
    if len(places := np.flatnonzero(worded)):
        words = _texts(codes, _Cells(*(side.take(places) for side in cells))).drop_null()
        coded = words.dictionary_encode()
        meanings = numbers(coded.dictionary.to_pylist(), decimal)
        values.put(
            places, meanings[np.frombuffer(coded.indices.buffers()[1], np.int32, len(words))]
        )
    return values


def _with_points(codes: Codes) -> Codes:
    """Commas and points change places, so that a thousands point does not parse."""
    marks: Booleans = (codes == POINT) | (codes == COMMA)
    return codes ^ marks.view(np.uint8) * np.uint8(POINT ^ COMMA)
