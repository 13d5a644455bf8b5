"""Every format gives the matrix that was saved; damaged and oversized files are refused."""

import gzip
import io
import sys
import zipfile
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from conefactor import ConefactorWarning, FileError, read_matrix
from conefactor.files import limits
from conefactor.files.formats import matrix_market
from conefactor.files.reading import read_exact

X = np.array([[1.5, 0, 2], [0, 0, 3], [4, 5, 0], [0, 6, 0]])
ROWS, COLUMNS = ("r1", "007", "é", "r4"), ("a", "b", "c")
SPARSE = scipy.sparse.csr_array(X)
REAL = "%%MatrixMarket matrix coordinate real general\n"


def check(matrix, sparse=False, rows=ROWS, columns=COLUMNS):
    assert scipy.sparse.issparse(matrix.X) == sparse
    np.testing.assert_array_equal(matrix.X.toarray() if sparse else matrix.X, X)
    assert (matrix.row_names, matrix.column_names) == (rows, columns)


@pytest.fixture
def h5py():
    return pytest.importorskip("h5py")


def test_numpy_files(tmp_path):
    np.save(tmp_path / "x.npy", np.asfortranarray(X))
    check(read_matrix(tmp_path / "x.npy"), rows=None, columns=None)
    np.savez(tmp_path / "x.npz", data=X, labels=list("uuvv"), who=ROWS, feature_names=COLUMNS)
    check(read_matrix(tmp_path / "x.npz"))
    np.savez_compressed(tmp_path / "two.npz", A=X.T, B=X)
    check(read_matrix(tmp_path / "two.npz", variable="B"), rows=None, columns=None)
    with pytest.raises(FileError, match=r"--variable: A \(3 x 4\), B \(4 x 3\)"):
        read_matrix(tmp_path / "two.npz")


@pytest.mark.parametrize("storage", ["csr", "csc", "coo", "dia", "bsr"])
def test_sparse_npz(tmp_path, storage):
    scipy.sparse.save_npz(tmp_path / "x.npz", SPARSE.asformat(storage))
    check(read_matrix(tmp_path / "x.npz"), True, None, None)


def test_a_cube_is_pixels_by_bands(tmp_path):
    cube = np.arange(24).reshape(2, 3, 4)
    np.save(tmp_path / "cube.npy", cube)
    matrix = read_matrix(tmp_path / "cube.npy")
    np.testing.assert_array_equal(matrix.X[:, 1].reshape(matrix.image_shape), cube[:, :, 1])


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([[{}]]), "pickled"),
        (X * 1j, "complex128"),
        (np.ones(3), r"shape \(3,\)"),
        (np.ones((0, 3)), r"shape \(0, 3\)"),
    ],
)
def test_other_arrays_are_refused(tmp_path, array, cause):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(FileError, match=cause):
        read_matrix(tmp_path / "x.npy")


def test_impossible_sizes_are_refused(tmp_path, h5py, monkeypatch):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, claim)
    (tmp_path / "x.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    scipy.sparse.save_npz(tmp_path / "coo.npz", scipy.sparse.coo_array((10**12, 2)))
    (tmp_path / "rows.mtx").write_text(REAL + "1000000000000 2 1\n1 1 1\n")
    (tmp_path / "entries.mtx").write_text(REAL + "2 2 1000000000000\n1 1 1\n")
    (tmp_path / "docword.txt").write_text("1000000000000\n2\n1\n1 1 1\n")
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("X", (10**7, 10**7), "f8", chunks=(8, 8))
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"0,0\n" * 10**6))
    monkeypatch.setattr(limits, "memory", lambda: 1 << 20)
    for path in tmp_path.iterdir():
        with pytest.raises(FileError, match=r"claims|promises|this machine has"):
            read_matrix(path)


def test_a_sparse_index_out_of_range_is_refused(tmp_path):
    parts = {"data": [1.0], "indices": [10**6], "indptr": [0, 1, 1], "shape": [2, 2]}
    np.savez(tmp_path / "x.npz", format="csc", **parts)
    with pytest.raises(FileError, match="damaged"):
        read_matrix(tmp_path / "x.npz")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (REAL + "1 2 1\n1 2 1.5 ", [[0, 1.5]]),
        ("\ufeff" + REAL + "% é\r\n\r\n 1  2 1\r\n\r\n1\t2  +1.5D+02\r\n", [[0, 150]]),
        (REAL.replace("real", "integer") + "1 2 2\n1 1 2.7\n1 2 1e+05\n", [[2.7, 1e5]]),
        (REAL + "1 2 2\n1 1 .5E1\n% note\n1 2 -3.\n", [[5, -3]]),
        (REAL + "1 2 0\n", [[0, 0]]),
        (REAL.replace("real general", "pattern symmetric") + "2 2 1\n2 1\n", [[0, 1], [1, 0]]),
        ("%%matrixmarket matrix array real symmetric\n2 2\n1\n2\n3\n", [[1, 2], [2, 3]]),
        ("%%MatrixMarket matrix array real skew-symmetric\n2 2\n2\n", [[0, -2], [2, 0]]),
        ("%%MatrixMarket matrix array real general\n2 2\n1\n2\n3\n4", [[1, 3], [2, 4]]),
    ],
)
def test_matrix_market(tmp_path, text, expected):
    (tmp_path / "x.mtx").write_bytes(text.encode())
    for reader in (read_matrix, read_exact):
        values = reader(tmp_path / "x.mtx").X
        values = values.toarray() if scipy.sparse.issparse(values) else values
        assert values.astype(float).tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (REAL + "2 2 1\n1 1 1,5\n", "line 3 is '1 1 1,5'"),
        (REAL + "2 2 2\n1 1 1\n1 2\n", "line 4"),
        (REAL + "2 2 1\n1 1 1 1\n", "line 3"),
        (REAL + "2 2 2\n1 1 1\n", "promises 2 entries, and it has 1"),
        (REAL + "2 2 1\n1 1 1\n2 2 1\n", "promises 1 entries, and it has 2"),
        (REAL + "2 2 0\n1 1 1\n", "promises 0 entries, and it has 1"),
        (REAL + f"2 2 {10**15}\n1 1 1\n", "entries, and it has 1"),
        (REAL + "%\n2 2 1\n0 1 1\n", "Line 4.*count from 1"),
        (REAL + "2 2\n", "line 2 should give"),
        (REAL.replace("general", "symmetric") + "2 2 2\n1 2 1\n2 1 1\n", "twice"),
        (REAL.replace("real", "complex") + "1 1 1\n1 1 1 1\n", "cannot be read"),
        ("1 1 1\n", "first line"),
    ],
)
def test_bad_matrix_market_is_refused(tmp_path, text, cause):
    (tmp_path / "x.mtx").write_text(text)
    with pytest.raises(FileError, match=cause):
        read_matrix(tmp_path / "x.mtx")


@given(st.lists(st.sampled_from(["1", "25", ".", "e", "E", "e-", "e+", "-", "+", " "]), max_size=6))
def test_a_matrix_market_value_is_read_as_python_reads_it(tmp_path_factory, parts):
    value, path = "".join(parts), tmp_path_factory.mktemp("mtx") / "x.mtx"
    path.write_text(f"{REAL}1 1 1\n1 1 {value}\n")
    try:
        expected = float(value)
    except ValueError:
        with pytest.raises(FileError):
            read_matrix(path)
    else:
        assert read_matrix(path).X[0, 0] == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_matrix_market_in_many_blocks(tmp_path, monkeypatch, newline, pack):
    monkeypatch.setattr(matrix_market, "BLOCK", 50)
    path, values = tmp_path / "x.mtx", np.random.default_rng(0).lognormal(0, 9, 200).tolist()
    lines = [REAL.strip(), *["% a comment"] * 20, "200 1 200"]
    lines += [f"{i} 1 {value}" + "\t" * (i % 30 == 0) for i, value in enumerate(values, 1)]
    path.write_bytes(pack(newline.join(lines).encode()))
    assert read_matrix(path).X.data.tolist() == values
    lines[150] = "1 1 1.2.3"
    path.write_bytes(pack(newline.join(lines).encode()))
    with pytest.raises(FileError, match=r"line 151 is '1 1 1\.2\.3'"):
        read_matrix(path)


def test_a_packed_matrix_market_file_that_was_cut_short_is_refused(tmp_path):
    text = REAL + "1 90000 90000\n" + "".join(f"1 {j + 1} 1\n" for j in range(90000))
    (tmp_path / "x.mtx.gz").write_bytes(gzip.compress(text.encode())[:-100])
    with pytest.raises(FileError, match="cannot be unpacked"):
        read_matrix(tmp_path / "x.mtx.gz")


def test_matrix_market_is_exact_on_request(tmp_path):
    (tmp_path / "x.mtx").write_text(f"{REAL}1 3 2\n1 1 0.1\n1 3 {2**70 + 1}\n")
    found = map(Fraction, read_exact(tmp_path / "x.mtx").X[0])
    assert list(found) == [Fraction(1, 10), 0, 2**70 + 1]


def test_bag_of_words(tmp_path):
    entries = "".join(f"{i + 1} {j + 1} {X[i, j]}\n" for i, j in np.argwhere(X))
    (tmp_path / "docword.t.txt.gz").write_bytes(gzip.compress(f"4\n3\n6\n{entries}".encode()))
    (tmp_path / "vocab.t.txt").write_text("a\nb\nc\n")
    check(read_matrix(tmp_path), True, None)
    (tmp_path / "vocab.t.txt").write_text("a\nb\n")
    with pytest.raises(FileError, match="has 2 lines"):
        read_matrix(tmp_path / "docword.t.txt.gz")


def test_10x_folder(tmp_path):
    scipy.io.mmwrite(tmp_path / "S1_matrix.mtx", SPARSE.T)
    (tmp_path / "S1_barcodes.tsv").write_text("\n".join(ROWS), "utf-8")
    (tmp_path / "S1_genes.tsv").write_text("E1\ta\nE2\tb\nE3\ta\n")
    check(read_matrix(tmp_path), True, columns=("a", "b", "a-1"))
    (tmp_path / "S1_genes.tsv").write_text("E1\ta\nE2\ta\nE3\ta-1\n")
    check(read_matrix(tmp_path), True, columns=("a", "a-2", "a-1"))
    features = b"E1\ta\tGene Expression\nA1\tb\tAntibody Capture\nE3\tc\tGene Expression\n"
    (tmp_path / "S1_features.tsv.gz").write_bytes(gzip.compress(features))
    with pytest.warns(ConefactorWarning, match="Antibody Capture"):
        assert read_matrix(tmp_path / "S1_matrix.mtx").column_names == ("a", "c")
    assert read_matrix(tmp_path, layer="Antibody Capture").X.sum() == X[:, 1].sum()


@pytest.mark.parametrize("new", [True, False])
def test_10x_h5(tmp_path, h5py, new):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        group = file.create_group("matrix" if new else "hg19")
        group.update(data=SPARSE.data, indices=SPARSE.indices, indptr=SPARSE.indptr, shape=(3, 4))
        group["barcodes"] = [name.encode() for name in ROWS]
        group["features/name" if new else "gene_names"] = COLUMNS
        if new:
            group["features/feature_type"] = ["Gene Expression"] * 3
    check(read_matrix(tmp_path / "x.h5"), True)


def test_plain_hdf5(tmp_path, h5py):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.update({"run/counts": X, "run/rows": ROWS, "run/columns": COLUMNS})
    check(read_matrix(tmp_path / "x.h5"))


def test_a_zarr_array_alone_or_in_a_group(tmp_path):
    zarr = pytest.importorskip("zarr")
    zarr.save(str(tmp_path / "alone"), X)
    zarr.save(str(tmp_path / "group"), first=X, second=2 * X)
    with pytest.raises(FileError, match=r"--variable: first .*second"):
        read_matrix(tmp_path / "group")
    for on_disk in (False, True):
        assert (read_matrix(tmp_path / "alone", on_disk=on_disk).X[:] == X).all()
        second = read_matrix(tmp_path / "group", variable="second", on_disk=on_disk)
        assert (second.X[:] == 2 * X).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_anndata(tmp_path, suffix):
    anndata = pytest.importorskip("anndata")
    adata = anndata.AnnData(SPARSE.tocsc(), pd.DataFrame(index=ROWS), pd.DataFrame(index=COLUMNS))
    adata.raw = adata.copy()
    adata.layers["counts"], adata.X = X, -adata.X
    path = tmp_path / f"x.{suffix}"
    getattr(adata, f"write_{suffix}")(path)
    with pytest.raises(FileError, match=r"negative.*raw, counts.*--layer raw"):
        read_matrix(path)
    check(read_matrix(path, layer="raw"), True)
    check(read_matrix(path, layer="counts"))
    with pytest.raises(FileError, match="X, raw, counts"):
        read_matrix(path, layer="spliced")


@pytest.mark.parametrize("sparse", [False, True])
def test_mat(tmp_path, sparse):
    variables = {"A": SPARSE if sparse else X, "k": 3, "group": np.arange(4)}
    names = {"who": np.array(ROWS, dtype=object), "terms": np.array(COLUMNS)}
    scipy.io.savemat(tmp_path / "x.mat", variables | names, do_compression=True)
    check(read_matrix(tmp_path / "x.mat"), sparse)


def test_mat_73(tmp_path, h5py):
    with h5py.File(tmp_path / "x.mat", "w", userblock_size=512) as file:
        file["D"], csc = X.T, SPARSE.tocsc()
        group = file.create_group("S")
        group.update(data=csc.data, ir=csc.indices.astype("u8"), jc=csc.indptr.astype("u8"))
        group.attrs["MATLAB_sparse"] = np.uint64(4)
        for name in ROWS:
            file[f"#refs#/{name}"] = np.frombuffer(name.encode("utf-16-le"), "<u2")[:, None]
            file[f"#refs#/{name}"].attrs["MATLAB_class"] = np.bytes_("char")
        file["who"] = np.array([[file[f"#refs#/{name}"].ref for name in ROWS]], h5py.ref_dtype)
        for name, matlab_class in {"D": "double", "S": "double", "who": "cell"}.items():
            file[name].attrs["MATLAB_class"] = np.bytes_(matlab_class)
    with (tmp_path / "x.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    check(read_matrix(tmp_path / "x.mat", variable="D"), False, columns=None)
    check(read_matrix(tmp_path / "x.mat", variable="S"), True, columns=None)


def test_parquet(tmp_path):
    frame = pd.DataFrame(X, ROWS, COLUMNS)
    for saved in (frame, frame.reset_index()):
        saved.to_parquet(tmp_path / "x.parquet")
        check(read_matrix(tmp_path / "x.parquet"))
    pd.DataFrame({"a": pd.array([1, None]), "b": [True, False]}).to_parquet(tmp_path / "x.parquet")
    np.testing.assert_array_equal(read_matrix(tmp_path / "x.parquet").X, [[1, 1], [np.nan, 0]])


def write_workbook(path, sheets):
    """The least that is an .xlsx file. Each sheet maps places such as B2 to values."""
    schemas = "http://schemas.openxmlformats.org"
    with zipfile.ZipFile(path, "w") as archive:
        listed = links = ""
        for number, (name, cells) in enumerate(sheets.items(), 1):
            listed += f'<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>'
            links += (
                f'<Relationship Id="r{number}" Target="worksheets/{number}.xml" '
                f'Type="{schemas}/officeDocument/2006/relationships/worksheet"/>'
            )
            xml = "".join(
                f'<row><c r="{place}" t="inlineStr"><is><t>{value}</t></is></c></row>'
                if isinstance(value, str)
                else f'<row><c r="{place}"><v>{value}</v></c></row>'
                for place, value in cells.items()
            )
            sheet = f"<worksheet><sheetData>{xml}</sheetData></worksheet>"
            archive.writestr(f"xl/worksheets/{number}.xml", sheet)
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr(
            "_rels/.rels",
            '<Relationships><Relationship Id="r" Target="xl/workbook.xml" '
            f'Type="{schemas}/officeDocument/2006/relationships/officeDocument"/></Relationships>',
        )
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        archive.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{schemas}/officeDocument/2006/relationships">'
            f"<sheets>{listed}</sheets></workbook>",
        )


def test_spreadsheets(tmp_path):
    pytest.importorskip("python_calamine")
    grid = [["name", *COLUMNS], *([name, *row] for name, row in zip(ROWS, X, strict=True))]
    table = {f"{'BCDE'[j]}{i + 3}": v for i, row in enumerate(grid) for j, v in enumerate(row)}
    path = tmp_path / "x.xlsx"
    write_workbook(path, {"notes": {"A1": "Version", "B1": 2}, "data": {"A1": "Title"} | table})
    with pytest.warns(ConefactorWarning, match="Read sheet 'data'"):
        check(read_matrix(path))
    check(read_matrix(path, sheet="data"))
    with pytest.raises(FileError, match="Its sheets are 'notes', 'data'"):
        read_matrix(path, sheet="other")
    write_workbook(path, {"data": {"A1": 1.234, "B1": 5, "A2": "1,5", "B2": 0.1}})
    assert read_matrix(path, decimal=",").X.tolist() == [[1.234, 5], [1.5, 0.1]]
    write_workbook(path, {"data": table | {"XFD1048576": 1}})
    with pytest.raises(FileError, match="1048576 x 16384"):
        read_matrix(path)


def test_a_missing_file_or_package_is_named(tmp_path, monkeypatch):
    with pytest.raises(FileError, match=r"nothing\.csv: No such file"):
        read_matrix(tmp_path / "nothing.csv")
    (tmp_path / "x.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(FileError, match=r"needs h5py.*conefactor\[files\]"):
        read_matrix(tmp_path / "x.h5")
