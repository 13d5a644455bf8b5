"""UCI bag of words: the numbers of documents, words and entries, then ``document word count``."""

import re
from pathlib import Path

from conefactor.errors import FileError
from conefactor.files.formats.matrix_market import read_entries, unix_lines
from conefactor.files.labelled import LabelledMatrix
from conefactor.files.streams import read_lines

_COUNT = rb"(\d{1,30})[ \t]*(?:\r\n?|\n)"
HEADER = re.compile(rb"(?:\xef\xbb\xbf)?" + 3 * _COUNT + rb"(?=\d+[ \t]\d+[ \t]\d)")


def read_bag_of_words(data: bytes, path: Path) -> LabelledMatrix:
    """Documents x words. ``docword.NAME.txt`` takes its words from ``vocab.NAME.txt`` beside it."""
    data = unix_lines(data)
    header = HEADER.match(data)
    assert header is not None  # that is how the format was recognised
    X = read_entries(data, header.end(), [int(n) for n in header.groups()])
    name = re.sub(r"\.(gz|bz2|xz)$", "", path.name).replace("docword", "vocab")
    for vocabulary in (path.with_name(name), path.with_name(name + ".gz")):
        if "docword" in path.name and vocabulary.is_file():
            words = tuple(word.strip() for word in read_lines(vocabulary))
            if len(words) != X.shape[1]:
                raise FileError(
                    f"it has {X.shape[1]:,} words, and {vocabulary.name} has {len(words):,} lines. "
                    "Mend the vocabulary, or move it away to read the counts alone."
                )
            return LabelledMatrix(X, None, words, f"documents x the words of {vocabulary.name}")
    return LabelledMatrix(X, description="documents x words, with no vocabulary beside it")
