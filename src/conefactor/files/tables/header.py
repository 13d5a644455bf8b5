"""Which row of a table names its columns, and where the data starts."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from conefactor.errors import FileError
from conefactor.files.labelled import warn
from conefactor.files.tables import cells
from conefactor.files.tables.sample import (
    HEADER_ONLY,
    PROSE_ROWS,
    NoNumbersError,
    Row,
    Sample,
    is_comment,
)

_LONG = 6  # so many values are sorted by chance once in 360 times
_LONGEST_HEADING = 4  # words; a first row with more in a cell is a document
_UNIT = re.compile(r"[(\[].*[)\]]|[-%]|units?|[kmµun]?[gmls](/\w+)?|cm|ppm|°[CF]|min|Hz")
NAMES_ROWS = re.compile(
    r"(?i:#?(.*[ _.])?(id|index|name)s?|unnamed: 0|\.\.\.1|row\.?names?|sample|subject|patient"
    r"|gene|cell|doc|document|barcode|(sample|subject|patient|gene|cell|user)id)|\w+[a-z]I[dD]"
)


def header_and_first_row(table: Sample, header: bool | None) -> tuple[int | None, int]:
    """The places in the sample of the header, if there is one, and of the first row of data."""
    anchor = _first_full_row(table)
    candidates = [] if header is False else [i for i in range(anchor) if _could_head(table, i)]
    if candidates:
        top = _best_header(table, candidates)
        line, names = table.rows[top]
        if table.width == 1 and top and table.rows[top - 1].line + 1 == line:
            warn(  # a title above a name looks just like a name above a bad value
                f"Line {line}, {names[0][:40]!r}, is read as the column's name, and the line above "
                "it as a title. If it is a value, mend it."
            )
        return top, _below_units(table, top, anchor)

    first = next(i for i in range(anchor + 1) if i == anchor or not _is_title(table, i))
    if header is None and first + 1 < len(table.rows):
        header = _numbers_are_names(table, first)
    if header and first + 1 == len(table.rows):
        raise NoNumbersError(HEADER_ONLY)
    return (first, first + 1) if header else (None, first)


def column_names(table: Sample, top: int) -> list[str]:
    """The header, one name a column."""
    names = cells.labels(_uncommented(table.rows[top].cells))
    last = max(table.numeric[-1], *table.text, 0)
    if len(names) == table.width - 1 and not any(names[last:]):
        names.insert(0, "")  # R leaves out the corner
    if any(names[table.width :]):
        raise FileError(
            f"line {table.rows[top].line} names {len(names)} columns, and the rows below have "
            f"{table.width}. Put quotes around names with the separator in them, or pass over "
            "that line with --skip-rows."
        )
    return (names + [""] * table.width)[: table.width]


def prose_header(rows: list[Row], column: str | None) -> tuple[int, list[str] | None, int]:
    """For a table of documents: its first row, that row if it is a header, and the width."""
    width = Counter(len(row.cells) for row in rows[:PROSE_ROWS]).most_common(1)[0][0]
    named = []
    if column and not column.isdecimal():
        named = [i for i, row in enumerate(rows[:20]) if folded(column) in map(folded, row.cells)]
    top = named[0] if named else _below_titles([row.cells for row in rows[: PROSE_ROWS + 1]], width)
    names = [""] * (width - len(rows[top].cells)) + rows[top].cells  # R leaves out the corner
    is_header = named or all(len(name.split()) <= _LONGEST_HEADING for name in names)
    return top, names if is_header else None, len(names)


def folded(name: str) -> str:
    return name.strip().casefold()


def _below_titles(rows: list[list[str]], width: int) -> int:
    """The first row of prose that is neither a title nor the names of groups of columns."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:PROSE_ROWS]]
    least = min(2, Counter(filled).most_common(1)[0][0])  # a title fills one cell
    top = next((i for i, n in enumerate(filled) if n >= least and len(rows[i]) >= width - 1), 0)
    has_gaps = not all(rows[top][1:])
    return top + (has_gaps and top + 1 < len(rows) and all(map(_is_heading, rows[top + 1])))


def _is_heading(cell: str) -> bool:
    return 0 < len(cell.split()) <= _LONGEST_HEADING and not re.search(r"\d", cell)


def _first_full_row(table: Sample) -> int:
    """The first row that is mostly numbers. The header is this one, or is above it."""
    data = [i for i in range(len(table.rows)) if table.is_data(i) and table.count(i, "number")]
    full = (i for i in data if 2 * table.count(i, "number") > len(table.numeric))
    return next(full, (data or table.body)[0])


def _below_units(table: Sample, top: int, anchor: int) -> int:
    """The first row below the header that is not mere words."""
    for i in range(top + 1, anchor):
        if not table.is_words(i) or table.count(i, "number"):
            return i
        if not is_comment(table.rows[i].cells):
            warn(f"Line {table.rows[i].line}, below the header, holds no numbers and is left out.")
    return anchor


def _could_head(table: Sample, i: int) -> bool:
    row = table.rows[i].cells
    if len(row) < table.width - 1 or (is_comment(row) and len(_uncommented(row)) != table.width):
        return False
    filled = sum(not 0 < j < len(row) or bool(row[j]) for j in table.numeric)
    words = table.is_words(i) or (len(table.numeric) == 1 and len(row) == table.width - 1)
    return words and 2 * filled > len(table.numeric)


def _best_header(table: Sample, candidates: list[int]) -> int:
    """Of adjacent rows of words, the names: not the groups above them or the units below."""
    run = [candidates.pop()]
    while candidates and table.rows[candidates[-1]].line + 1 == table.rows[run[-1]].line:
        run.append(candidates.pop())

    def merit(i: int) -> tuple[bool, bool, bool, bool, int]:
        row = [cell for cell in table.rows[i].cells if cell]
        units = sum(bool(_UNIT.fullmatch(cell)) for cell in row)
        fits = len(row) <= table.width
        words = not table.count(i, "number")
        return fits, not is_comment(row), 2 * units <= len(row), words, len(set(row))

    return max(run, key=merit)


def _is_title(table: Sample, i: int) -> bool:
    row = table.rows[i].cells
    kinds = table.kinds[i]
    if is_comment(row):
        return True
    if len(row) != table.width:
        return "text" in kinds and 2 * kinds.count("number") <= len(row)
    return not table.count(i, "number") and "text" in kinds and not any(row[1:])


def _numbers_are_names(table: Sample, top: int) -> bool:
    """Whether a first row of numbers is a header, as years and wavelengths are."""
    row = table.rows[top].cells
    has_corner = table.kinds[top][0] == "text"
    labelled = 0 in table.text
    if len(row) != table.width:
        return labelled and len(row) == table.width - 1
    if labelled and not row[0]:
        return True
    if table.body[-1] <= top or table.count(top, "text") > (has_corner and not labelled):
        return False
    if has_corner and NAMES_ROWS.fullmatch(row[0]):
        return True
    first = _FirstRow(table, top)
    if labelled:
        return first.heads_labelled_rows()
    if has_corner:
        return first.heads_beside_word()
    return first.heads_beside_gap() if not row[0] and table.numeric[0] == 0 else first.heads_alone()


class _FirstRow:
    """What sets a first row of numbers apart, and a rule for each kind of top left corner."""

    def __init__(self, table: Sample, top: int) -> None:
        self.table = table
        self.line, self.cells = table.rows[top]
        self.below = [i for i in table.body if i > top]
        self.values = table.values(top, table.numeric)
        self.size = len(self.values)
        self.down = [value for i in self.below for value in table.values(i, table.numeric[:1])]
        self.rest = [value for i in self.below[:_LONG] for value in table.values(i, table.numeric)]
        self.sorted = _sorted(self.values)
        self.stands_out = self.sorted and not _sorted(table.values(self.below[0], table.numeric))
        all_years = all(map(_is_year, self.values))
        self.years = self.sorted and all_years and not all(map(_is_year, self.rest))
        self.positions = list(filter(None, self.cells)) == list(map(str, range(self.size)))

    def heads_labelled_rows(self) -> bool:
        stems = {re.sub(r"\d+", "", label) for label in self.table.column(0, self.below)}
        if re.sub(r"\d+", "", self.cells[0]) in stems:  # as s1 among s2 and s3
            return False
        sure = (self.years and self.size > 1) or (self.stands_out and self.size >= _LONG)
        return self._verdict(sure, doubtful=self.stands_out and self.size > 3)

    def heads_beside_word(self) -> bool:
        return self.size > 2 and self.sorted and not re.search(r"\d", self.cells[0])

    def heads_beside_gap(self) -> bool:
        """An empty first cell is a corner above an index, or a missing value."""
        if len(self.down) < len(self.below) or not (_sorted(self.down) or _identifiers(self.down)):
            return False
        sure = self.years or self.positions or (self.sorted and _sorted(self.down))
        doubtful = self.size > 2 and (self.sorted or _identifiers(self.values))
        return self._verdict(sure, doubtful)

    def heads_alone(self) -> bool:
        distances = len(self.down) > 2 and _sorted([*self.values[:1], *self.down])
        doubtful = self.stands_out and self.size >= _LONG and not distances
        decimals = all(re.search("[.,]|^NA$|^$", c) for c in self.table.rows[self.below[0]].cells)
        sure = (
            (self.years and self.size >= _LONG)
            or (self.positions and self.size > 1 and decimals)  # as pandas numbers its columns
            or (doubtful and (self.positions or min(self.values) > max(self.rest, default=0)))
        )
        return self._verdict(sure, doubtful)

    def _verdict(self, sure: bool, doubtful: bool) -> bool:
        if doubtful and not sure:
            raise FileError(
                f"line {self.line} ({', '.join(self.cells[:4])[:60]}, ...) could be data or "
                "the names of the columns. Say which with --no-header or --header."
            )
        return sure


def _is_year(value: float) -> bool:
    return 1800 <= value <= 2200 and value % 1 == 0


def _uncommented(row: list[str]) -> list[str]:
    """A header without the ``#`` that NumPy and others put before it."""
    if not row[0].startswith("#") or (row[0] == "#" and not any(row[1:])):
        return row
    first = row[0].lstrip("# ")
    return [first, *row[1:]] if first else row[1:]


def _sorted(values: Sequence[float]) -> bool:
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def _identifiers(values: Sequence[float]) -> bool:
    return len(set(values)) == len(values) and all(value % 1 == 0 for value in values)
