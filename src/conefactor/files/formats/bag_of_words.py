"""UCI bag of words: the numbers of documents, words and entries, then ``document word count``."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from conefactor.errors import FileError
from conefactor.files.formats.matrix_market import BLOCK, read_entries
from conefactor.files.labelled import LabelledMatrix
from conefactor.files.on_disk import Loaded
from conefactor.files.streams import Source, read_lines, unpacked_name

_COUNT = rb"(\d{1,30})[ \t]*(?:\r\n?|\n)"
HEADER = re.compile(rb"(?:\xef\xbb\xbf)?" + 3 * _COUNT + rb"(?=\d+[ \t]\d+[ \t]\d)")


def read_bag_of_words(source: Source) -> LabelledMatrix:
    """Documents x words. ``docword.NAME.txt`` takes its words from ``vocab.NAME.txt`` beside it."""
    blocks = source.blocks(BLOCK)
    data = next(blocks)
    header = HEADER.match(data)
    assert header is not None  # that is how the format was recognised
    X = read_entries(chain([data[header.end() :]], blocks), 4, [int(n) for n in header.groups()])
    name = unpacked_name(source.path.name).replace("docword", "vocab")
    beside = [name, f"{name}.gz"] if "docword" in source.path.name else []
    if not (vocabulary := vocabulary_beside(source.path, beside)):
        return LabelledMatrix(X, description="documents x words, with no vocabulary beside it")
    return with_words(X, vocabulary)


def vocabulary_beside(path: Path, names: Iterable[str]) -> Path | None:
    return next(filter(Path.is_file, map(path.with_name, names)), None)


def with_words(X: Loaded, vocabulary: Path, may_grow: bool = False) -> LabelledMatrix:
    """Counts, named by a file of one word a line. If X ``may_grow``, last words may be unused."""
    words = tuple(word.strip() for word in read_lines(vocabulary))
    if may_grow and len(words) > X.shape[1]:
        X.resize((X.shape[0], len(words)))
    if len(words) != X.shape[1]:
        raise FileError(
            f"it has {X.shape[1]:,} words, and {vocabulary.name} has {len(words):,} lines. "
            "Mend the vocabulary, or move it away to read the counts alone."
        )
    return LabelledMatrix(X, None, words, f"documents x the words of {vocabulary.name}")
