"""From a path to its bytes, and from bytes to lines of text."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TextIO

from conefactor.errors import FileError
from conefactor.files import limits

_UNPACKERS: dict[bytes, Callable[[BinaryIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_COPIES = 4  # a text is held as bytes, decoded, and parsed into 8-byte numbers


def read_bytes(path: Path) -> bytes:
    """The contents of a text file or pipe, unpacked if it is gzip, bzip2 or xz."""
    limits.check_fits([path.stat().st_size], _COPIES)
    with path.open("rb") as file:
        head = file.peek(8)
        unpack = next((f for magic, f in _UNPACKERS.items() if head.startswith(magic)), None)
        if unpack is None and path.is_file():
            return path.read_bytes()
        source = unpack(file) if unpack else file
        data = io.BytesIO()
        try:
            while block := source.read(1 << 24):
                data.write(block)
                limits.check_fits([data.tell()], _COPIES)
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise FileError(f"it cannot be unpacked ({error}). Copy it again.") from error
    return data.getvalue()


def find_encoding(data: bytes) -> str:
    """The encoding of some text."""
    from charset_normalizer import from_bytes

    # Tables have too few words for the library's statistics, which take one UTF-8 table in five
    # for something else. Without a sample, it gives the first encoding that decodes the bytes.
    match = from_bytes(data, steps=1, chunk_size=1, cp_isolation=_ENCODINGS).best()
    if match is None:
        raise FileError(
            "it is neither text nor a known binary format. Save it as CSV, xlsx, Parquet, .npy, "
            ".npz, .mtx, .mat or .h5ad; or, if it is text, name its --encoding."
        )
    return match.encoding


def text_lines(data: bytes, encoding: str) -> TextIO:
    """The text, to be read line by line. Every kind of line end becomes a newline."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding)
    except LookupError:
        raise FileError(f"{encoding!r} is not an encoding. Try utf-8 or cp1252.") from None
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


def read_lines(path: Path) -> list[str]:
    """The lines of a small text file, without the blank ones at its end."""
    data = read_bytes(path)
    text = text_lines(data, find_encoding(data)).read().rstrip("\n")
    return text.split("\n") if text else []
