"""From a path to its bytes, and from bytes to lines of text."""

import bz2
import codecs
import gzip
import io
import lzma
import math
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from itertools import islice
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
_START = 1 << 16  # bytes or characters that show a file's format
_COPIES = 4  # a text is held as bytes, decoded, and parsed into 8-byte numbers


class Source:
    """A file or pipe, which is unpacked and decoded only as far as it is needed."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self._stated = encoding

    @cached_property
    def data(self) -> bytes:
        return read_bytes(self.path)

    @cached_property
    def start(self) -> bytes:
        """The first bytes."""
        with self._opened() as file:
            return file.read(_START)

    def _opened(self) -> AbstractContextManager[io.BufferedIOBase]:
        """A pipe cannot be read twice, so it is read whole."""
        return _unpacked(self.path) if self.path.is_file() else io.BytesIO(self.data)

    def blocks(self, size: int) -> Iterator[bytes]:
        """The bytes, about so many at a time, in whole lines that end as on Unix."""
        with self._opened() as file:
            while block := file.read(size):
                while not block.endswith(b"\n") and (rest := file.readline(len(block))):
                    block += rest
                    if len(rest) >= size:  # a very long line
                        limits.check_fits([len(block)], _COPIES)
                yield unix_lines(block)

    def utf8(self) -> bytes:
        """All the text in UTF-8, with lines that end as on Unix, and no byte order mark."""
        if self.encoding in ("ascii", "utf_8"):
            return unix_lines(self.data.removeprefix(codecs.BOM_UTF8))
        return self.lines().read().encode()

    @cached_property
    def encoding(self) -> str:
        return self._stated or find_encoding(self.start if self.data.isascii() else self.data)

    @cached_property
    def opening(self) -> str:
        """The first lines."""
        return self.lines().read(_START)

    def lines(self, skip: int = 0) -> TextIO:
        """The text, from below so many lines."""
        text = text_lines(self.data, self.encoding)
        deque(islice(text, skip), 0)
        return text


def unpacked_name(name: str) -> str:
    """A file's name without the suffix of gzip, bzip2 or xz."""
    return re.sub(r"\.(gz|bz2|xz)$", "", name)


def read_bytes(path: Path) -> bytes:
    """The contents of a file or pipe; unpacked if it is gzip, bzip2 or xz."""
    limits.check_fits([path.stat().st_size], _COPIES)
    with _unpacked(path) as file:
        if isinstance(file, io.BufferedReader) and path.is_file():
            return path.read_bytes()
        data = io.BytesIO()
        while block := file.read(1 << 24):
            data.write(block)
            limits.check_fits([data.tell()], _COPIES)
    return data.getvalue()


@contextmanager
def _unpacked(path: Path) -> Iterator[io.BufferedIOBase]:
    with path.open("rb") as file:
        head = file.peek(8)
        unpack = next((f for magic, f in _UNPACKERS.items() if head.startswith(magic)), None)
        try:
            yield unpack(file) if unpack else file
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise FileError(f"it cannot be unpacked ({error}). Copy it again.") from error


def unix_lines(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def find_encoding(data: bytes) -> str:
    """The encoding of some text."""
    from charset_normalizer import from_bytes

    # Tables have too few words for the library's statistics, which take one UTF-8 table in five
    # for something else. Without a sample, it gives the first encoding that decodes the bytes.
    match = from_bytes(
        data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS
    ).best()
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
    text = Source(path).lines().read().rstrip("\n")
    return text.split("\n") if text else []
