"""Fuzz the readers with atheris: each input must give a result or our own error.

    pip install atheris
    python tests/fuzz/readers.py table -max_total_time=60 -rss_limit_mb=1500 -timeout=5

The targets are ``table``, ``mtx`` and ``fit``. A finding becomes a case in tests/files/.
"""

import io
import sys
import tempfile
import warnings
import zipfile
from fractions import Fraction
from pathlib import Path

import atheris
import numpy as np
import scipy.io  # noqa: F401  (loaded before the instrumentation starts)

with atheris.instrument_imports(include=["conefactor"]):
    from conefactor.errors import FileError
    from conefactor.files import fit_file, limits  # noqa: F401
    from conefactor.files.reading import read_exact, read_matrix
    from conefactor.results import load_factorization

limits.memory = lambda: 1 << 28
limits.MAX_SIDE = limits.MAX_EXACT_CELLS = 100_000
warnings.simplefilter("ignore")
warnings.simplefilter("error", RuntimeWarning)

with zipfile.ZipFile(Path(__file__).parents[1] / "files" / "fit_version_1.npz") as stored:
    MEMBERS = [(name, stored.read(name)) for name in stored.namelist()]
OPTIONS = [
    {},
    {"long": "1+2,3,4"},
    {"header": True},
    {"header": False},
    {"label_columns": 0},
    {"label_columns": 2},
]
OPTIONS += [{"decimal": ","}, {"separator": "space"}, {"skip_rows": 1}]
TABLES = [
    b'# note\nTitle,,\nid,a,b\n,kg,m\n"s 1",1.5,NA\ns2,1/3,5%\nTotal,2,3\n',
    b"a\tb\nx\t1,5\t1.234,5\ny\t2\t3e5\n",
    b",0,1,2\n0,1,2,3\n1,4,5,6\n",
    b"1 2 3 4 5 6\n9 1 8 2 7 3\n0 0 0 0 0 1\n",
    b"3\n2\n2\n1 1 1\n3 2 4\n",
    b"gene,Entrez_Id,chr,start,end,a,b,Mean\nA,7,1,5,9,1,3,2\n__no_feature,,,,,4,4,4\n",
    b"x,y,400,402,404,406,408,410,label\n1,2,5,1,4,2,6,3,0\n1,3,2,1,4,2,6,3,1\n",
    b"userId,title,movieId,rating,time\n1,a,7,4,5\n1,b,3,2,6\n2,a,7,5,7\n",
    b"1::7::4::978300760\n1::3::2::978300761\n2::7::5::978300762\n",
    b"".join(b"%d\t%d\t%d\n" % (i // 8, i % 8, i * i % 7) for i in range(16)),
    b"#1.2\n1\t2\nName\tDescription\tx\ty\nA\tna\t3\t0\n",
    b"#1.3\n1\t2\t1\t1\nid\tpr\tx\ty\ndose\tna\t1\t2\nA\t7\t3\t0\n",
    b"Description\tAccession\tx\t\n\tscale\n1\na\tA\t3\tP\n",
    b'!Series_a\n!series_matrix_table_begin\n"ID"\t"x"\nA\t3\n!series_matrix_table_end\n',
    b"# f\nGeneid\tChr\tStart\tEnd\tStrand\tLength\tx\nA\t1\t1;5\t3;9\t+\t8\t3\n",
    b"Protein IDs\tMajority protein IDs\tIntensity a\nP\tP\t5\n",
    b"2 0:1 3:2\n0\n1 1:4\n",
    b"-1 qid:2 1:0.5 3:2 # c\n1,2 2:1\n",
]
MATRICES = [
    b"coordinate real general\n% c\n3 3 2\n1 1 1.5e-3\n3 2 4\n",
    b"coordinate pattern symmetric\n2 2 1\n2 1\n",
    b"array integer skew-symmetric\n3 3\n1\n2\n3\n",
    b"array real general\n1 2\n1.5\n2D+1\n",
]


def read_both_ways(path, options):
    for reader in (read_matrix, read_exact):
        try:
            matrix = reader(path, **options)
        except FileError as error:
            if (
                "it is damaged or of another format" in str(error)
                and b"\0" not in path.read_bytes()
            ):
                raise  # the last resort is for other people's binary parsers, not for ours
            continue
        assert matrix.X.ndim == 2
        if matrix.X.dtype == object:
            [Fraction(cell) for cell in matrix.X.flat if cell != "nan"]  # that marks a gap


def table(path, data):
    path.write_bytes(data[1:])
    read_both_ways(path, OPTIONS[data[0] % len(OPTIONS)])


def mtx(path, data):
    path.write_bytes(b"%%MatrixMarket matrix " + data[1:])
    read_both_ways(path, {})


def fit(path, data):
    """Replace one member, so that the archive's checksums do not stop every input."""
    members, name = dict(MEMBERS), MEMBERS[data[0] % len(MEMBERS)][0]
    members[name] = data[1:]
    if name == "metadata.npy":
        np.save(buffer := io.BytesIO(), np.frombuffer(data[1:], np.uint8))
        members[name] = buffer.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    try:
        loaded = load_factorization(path)
    except FileError:
        return
    assert repr(loaded)
    assert loaded._repr_html_()


SEEDS = {
    table: [b"\0" + text for text in TABLES],
    mtx: [b"\0" + text for text in MATRICES],
    fit: [
        bytes([index]) + content[128 * (name == "metadata.npy") :]
        for index, (name, content) in enumerate(MEMBERS)
    ],
}

if __name__ == "__main__":
    target = {function.__name__: function for function in SEEDS}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus")
        corpus.mkdir()
        for index, seed in enumerate(SEEDS[target]):
            (corpus / str(index)).write_bytes(seed)
        arguments = [sys.argv[0], str(corpus), *sys.argv[2:]]
        atheris.Setup(arguments, lambda data: target(Path(scratch, "input"), data or b"\0"))
        atheris.Fuzz()
