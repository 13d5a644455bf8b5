"""What one cell of a table holds: a number, nothing, or text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, repeat, takewhile
from typing import Literal

import numpy as np

from conefactor.arrays import Floats
from conefactor.errors import FileError
from conefactor.files.writing import unescaped

Kind = Literal["number", "missing", "text"]

_WORDS = dict.fromkeys(["", "na", "n/a", "nan", "-nan", "null", "none", "#n/a", "<na>", "?"], "nan")
_WORDS |= dict.fromkeys(["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"], "nan")
_WORDS |= {"true": "1", "false": "0", "-inf": "-inf", "-infinity": "-inf"}
_WORDS |= dict.fromkeys(["inf", "+inf", "infinity", "∞"], "inf")
_COMMON_WORDS = _WORDS | {word.upper(): value for word, value in _WORDS.items()}
_PLAIN = re.compile(
    r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?|[+-]?\d++/0*+[1-9]\d*+", re.ASCII
)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:[, '\u2019]\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:[. '\u2019]\d{3})+(?:,\d+)?"),
}
_FORTRAN = re.compile(r"(?<=\d)[dD](?=[+-]\d)")
_DOUBTS = 10_000  # after so many numbers that fit either mark, no more are looked at


def number_text(cell: str, decimal: str) -> str | None:
    """A number as Python writes it, "nan" for a missing value, or None for text."""
    text = cell.replace(decimal, ".")
    if (decimal == "." or ("." not in cell and text[-1:] != ".")) and _PLAIN.fullmatch(text):
        return text
    text = unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-")
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    percent = "e-2" if text.endswith("%") else ""
    text = _FORTRAN.sub("e", text.removesuffix("%").strip("$€£¥ "))
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^\d+\-{decimal}]", "", text)
    if decimal == "," and ("." in text or text.endswith(",")):
        return None
    text = text.replace(decimal, ".") + percent
    return text if _PLAIN.fullmatch(text) else None


def kind(cell: str, decimal: str) -> Kind:
    text = number_text(cell, decimal)
    return "text" if text is None else "missing" if text == "nan" else "number"


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return kind(cell, ".") == "number" or ("," in cell and kind(cell, ",") == "number")


def is_padded(cell: str) -> bool:
    """Whether a number has leading zeros, as a label may."""
    return bool(re.fullmatch(r"0\d+(/\d+)?", cell))


def numbers(cells: Sequence[str], decimal: str) -> Floats:
    """The cells' values. Raises ValueError if one is text."""
    joined = "".join(cells)
    if "_" not in joined and (decimal == "." or "." not in joined):
        plain = cells if decimal == "." else [cell.replace(",", ".") for cell in cells]
        try:  # five times as fast as the general way below
            return np.array(list(map(_COMMON_WORDS.get, plain, plain)), dtype=np.float64)
        except ValueError:
            pass
    return np.array([_value(cell, decimal) for cell in cells])


def _value(cell: str, decimal: str) -> float:
    top, _, bottom = (number_text(cell, decimal) or "").partition("/")
    return float(top) / float(bottom or 1)


def labels(cells: list[str]) -> list[str]:
    """Names without their padding, and with accents in one form on every system."""
    names = list(map(str.strip, cells))
    if (joined := "".join(names)).isascii() and "'" not in joined and "\0" not in joined:
        return names
    names = [name.strip("\0") for name in names]
    return [unescaped(unicodedata.normalize("NFC", name.replace("\xa0", " "))) for name in names]


def decimal_mark(cells: Iterable[str], later: Iterable[str], separator: str) -> str:
    """The mark under which more of the cells are numbers; if none tells, the later ones decide."""
    votes = {".": 0, ",": 0}
    either: list[str] = []  # such as 1,234
    lengths = set()  # of the plain integers but 0
    undecided = takewhile(lambda _: not any(votes.values()) and len(either) < _DOUBTS, later)
    for cell, count in chain(Counter(cells).items(), zip(undecided, repeat(1))):
        if cell.isdigit() and cell != "0":
            lengths.add(len(cell))
        elif "." in cell or "," in cell:
            marks = [mark for mark in votes if number_text(cell, mark)]
            if len(marks) == 1:
                votes[marks[0]] += count
            elif marks:
                either += [cell] * count
    if any(votes.values()) or not either:
        return max(votes, key=votes.__getitem__)
    _refuse_if_doubtful(either, separator, small_integers=0 < max(lengths, default=0) < 4)
    return "."


def _refuse_if_doubtful(either: list[str], separator: str, small_integers: bool) -> None:
    example = next((cell for cell in either if "," in cell), either[0])
    counts = small_integers and separator in ("\t", ";", "|")  # 5, 870 and 1.234
    if separator != "," if "," in example else counts:
        raise FileError(
            f"{example!r} could have three decimals or a thousands mark. "
            "Say which with --decimal . or --decimal ,"
        )
