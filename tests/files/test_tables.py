"""Tables as people save them give the clean table's numbers, or a message that names the cause."""

import bz2
import gzip
import lzma
import os
import threading
from fractions import Fraction
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from conefactor import ConefactorWarning, FileError, read_matrix
from conefactor.files.reading import read_exact
from conefactor.files.streams import Source
from conefactor.files.tables import delimited
from conefactor.files.tables.columns import Roles
from conefactor.files.tables.layout import Layout
from conefactor.files.tables.plain import parse_plain
from conefactor.files.writing import write_csv, write_rows

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "id,a,b é,c\ns1,1.5,2000.25,3\nNA,0,4.125,12345\n007,0.25,7,1\n"
VALUES = [[1.5, 2000.25, 3], [0, 4.125, 12345], [0.25, 7, 1]]
SEMICOLONS = CLEAN.replace(",", ";")
NAN = float("nan")


@pytest.fixture
def read(tmp_path):
    def read(content, reader=read_matrix, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return reader(path, **options)

    return read


SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": CLEAN.replace("\nNA", "\n\n  \n,,,\nNA") + ",,,\n\n",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("2000", "2.000"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("12345", "12\xa0345"),
    "thousands commas": CLEAN.replace("12345", '"12,345"'),
    "spaces": CLEAN.replace("b é", '"b é"').replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",b é", ', "b é"').replace("s1", ' "s1"'),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(True)),
    "R": CLEAN.removeprefix("id,").replace(",", "\t"),
    "R, trailing separator": CLEAN.removeprefix("id,").replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("\n", ",\n").replace("c,", "c"),
    "R write.csv": CLEAN.replace("id", '""'),
    "title": "Results for 2024,,,\n,,,\n" + CLEAN,
    "details": "Exported,2024-01-02,,\nSamples,3,,\n" + CLEAN,
    "comments": "# run 5, seed 2\n" + CLEAN.replace("\nNA", "\n# second batch\nNA"),
    "commented header": "# Constructed from a biom file\n#OTU " + CLEAN,
    "gct": "#1.2\n3\t3\n" + CLEAN.replace(",", "\t"),
    "groups above": "Details,Values,Values,\n" + CLEAN,
    "footnote": CLEAN + "\nSource: our lab,,,\n",
    "long preamble": "instrument setting: on\n" * 3 + "# remark\n" * 490 + CLEAN,
    "fence": f"```csv\n{CLEAN}```\n",
    "sep line": "sep=;\n" + SEMICOLONS,
    "other spellings": CLEAN.replace("1.5", "150%").replace("0.25,7", "1/4,\uff17"),
    "fortran": CLEAN.replace("1.5", "0.15D+01"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    **{pack.__name__: pack.compress(CLEAN.encode()) for pack in (gzip, bz2, lzma)},
}


@pytest.mark.parametrize("name", SAME)
def test_a_variant_gives_the_clean_table(read, name):
    matrix = read(SAME[name])
    assert matrix.X.tolist() == VALUES
    assert matrix.row_names == ("s1", "NA", "007")
    assert matrix.column_names == ("a", "b é", "c")


@pytest.mark.parametrize(
    ("text", "values", "rows", "columns"),
    [
        ("1,2\n3,4\n", [[1, 2], [3, 4]], None, None),
        ("1 2 3\n", [[1, 2, 3]], None, None),
        ("1\n2\n3\n", [[1], [2], [3]], None, None),
        ("x\n2\n3\n", [[2], [3]], None, "x"),
        ("1\t2 3\n4  5\t6\n", [[1, 2, 3], [4, 5, 6]], None, None),
        ("1,5 2,25\n3,5 4\n", [[1.5, 2.25], [3.5, 4]], None, None),
        ("a,b\n1,2\n", [[1, 2]], None, "a b"),
        ("x,1,2\n", [[1, 2]], "x", None),
        ("x,1,2\ny,3,4\n", [[1, 2], [3, 4]], "x y", None),
        ("a b\nx 1 2\n", [[1, 2]], "x", "a b"),
        ("# a b\n1 2\n3 4\n", [[1, 2], [3, 4]], None, "a b"),
        ("# made by us today\n1 2\n3 4\n", [[1, 2], [3, 4]], None, None),
        ("My title\n1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]], None, None),
        ("Na,K\n1,2\n3,4\n", [[1, 2], [3, 4]], None, "Na K"),
        ("a,b,2020\n1,2,3\n", [[1, 2, 3]], None, "a b 2020"),
        ("a,b\n,2\nNA,4\n5,n/a\n", [[NAN, 2], [NAN, 4], [5, NAN]], None, "a b"),
        (",2\n3,4\n,1\n", [[NAN, 2], [3, 4], [NAN, 1]], None, None),
        ("n,a,b\nx,,\ny,1,2\n", [[NAN, NAN], [1, 2]], "x y", "a b"),
        ("a,b\nTRUE,FALSE\n", [[1, 0]], None, "a b"),
        (",0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]], "0 1", "0 1"),
        (",a,b\n17,5,6\n3,7,8\n", [[5, 6], [7, 8]], "17 3", "a b"),
        ("patient_id,a\n17,5\n3,7\n", [[5], [7]], "17 3", "a"),
        ("zip,a\n01234,5\n99999,7\n", [[5], [7]], "01234 99999", "a"),
        ("lipid,a\n17,5\n3,7\n", [[17, 5], [3, 7]], None, "lipid a"),
        ("0,1\n0.5,0.25\n1.0,2.0\n", [[0.5, 0.25], [1, 2]], None, "0 1"),
        ("land,2019,2020\nPeru,1,2\nMali,3,4\n", [[1, 2], [3, 4]], "Peru Mali", "2019 2020"),
        ("sample,400,410\nx,1,2\n", [[1, 2]], "x", "400 410"),
        ("400\t410\nx\t1\t2\ny\t3\t4\n", [[1, 2], [3, 4]], "x y", "400 410"),
        ("s1,1,2,3,4\ns2,4,1,3,2\n", [[1, 2, 3, 4], [4, 1, 3, 2]], "s1 s2", None),
        ("41,42,43,44,45,46\n1,0,1,0,1,0\n2,1,2,1,2,1\n", None, None, "41 42 43 44 45 46"),
        ("c,a,b\n#f00,1,2\n#0f0,3,4\n", [[1, 2], [3, 4]], "#f00 #0f0", "a b"),
        ("t,a,b\nk;p;c,1,2\nk;p;d,3,4\n", [[1, 2], [3, 4]], "k;p;c k;p;d", "a b"),
        ("day,a\n2024-01-02,1\n2024-01-03,2\n", [[1], [2]], "2024-01-02 2024-01-03", "a"),
        ("a,b,who\n1,2,x\n3,4,y\n", [[1, 2], [3, 4]], "x y", "a b"),
        ("n,a,,b\nx,1,,2\n", [[1, 2]], "x", "a b"),
        ("| n | a | b |\n| x | 1 | 2 |\n", [[1, 2]], "x", "a b"),
    ],
)
def test_the_numbers_and_their_names_are_found(read, text, values, rows, columns):
    matrix = read(text)
    if values:
        np.testing.assert_array_equal(matrix.X, values)
    assert matrix.row_names == (rows and tuple(rows.split()))
    assert matrix.column_names == (columns and tuple(columns.split()))


def test_a_distance_matrix_keeps_its_sorted_first_row(read):
    X = abs(np.arange(8)[:, None] - np.arange(8))
    assert read("\n".join(",".join(map(str, row)) for row in X)).X.tolist() == X.tolist()


def test_labels_that_end_in_numbers_do_not_make_spaces_the_separator(read):
    matrix = read("Sample 100\t2\nSample 200\t3\n")
    assert matrix.row_names == ("Sample 100", "Sample 200")


@pytest.mark.parametrize("label", ["Beë Dübö-Baçlérî", "β-actin", "样品", "x²≥1", "a\nb", 'a "b"'])
def test_labels_are_kept(read, label):
    quoted = label.replace('"', '""')
    assert read(f'n,a,b\n"{quoted}",1,2\ny,3,4\n').row_names == (label, "y")


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (CLEAN + "Total,1.75,2011.375,12349\n", "other rows: 'Total'"),
        (
            "n,a,b,c,Sum\nx,1.5,2000.25,3,2005\ny,0,4.125,12345,12349\nz,.25,7,1,8.25",
            "other columns",
        ),
        (CLEAN.replace("\ns1", "\nunit,kg,m,(s)\ns1"), "Line 2, below the header"),
        (CLEAN.replace("\n", ",checked\n"), "holding text: column 5"),
    ],
)
def test_what_is_left_out_is_reported(read, text, warning):
    with pytest.warns(ConefactorWarning, match=warning):
        matrix = read(text)
    assert matrix.X.tolist() == VALUES
    assert matrix.column_names[0] == "a"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no numbers"),
        (CLEAN.replace("4.125", "about 4"), r"line 3, column 3 \('b é'\): 'about 4' is not"),
        (CLEAN.replace("4.125", "4_1"), "'4_1' is not"),
        ("about 1,2,3\n4,5,6\n7,8,9\n", "line 1, column 1"),
        ("n,a,b,c\nx,ND,ND,1\ny,1,2,3\nz,1,2,3\n", "line 2, column 2"),
        ("n,a,b\n#1,1,2\n#2,1,oops\n#3,3,4\n#4,3,4\n", "line 3, column 3"),
        (CLEAN + "s4,1", "line 5 has 2 cells, and most rows have 4"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 cells"),
        ("a,b,c,d\n1,2,3\n4,5,6\n", "line 1 names 4 columns"),
        (CLEAN.replace("NA", '"NA'), "line 3 opens a quote"),
        ("a\tb\n1,234\t5\n", "three decimals or a thousands mark"),
        ("a;b\n1.234;5\n", "three decimals or a thousands mark"),
        ("a\tb\n1.234\t5\n", "three decimals or a thousands mark"),
        ("Oslo,1,2,3,4\nRome,4,1,3,2\n", "--no-header or --header"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be unpacked"),
        (bytes(range(256)), "neither text nor"),
        (b"\x80\x04\x95\0\0", "pickle"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(FileError, match=rf"table\.csv: .*{cause}"):
        read(text)


@pytest.mark.parametrize("late", ["1.046;7", "7;1.046", "7;1,046"])
def test_the_decimal_mark_may_first_show_far_down(read, late):
    table = "a;b\n" + "3;870\n" * 6000 + late + "\n"
    with pytest.raises(FileError, match="three decimals or a thousands mark"):
        read(table)
    assert read(table + "0,5;1\n").X[-2].sum() == (1053 if "." in late else 8.046)
    assert read(table + "0.5;1\n").X[-2].sum() == (8.046 if "." in late else 1053)


def test_one_column_with_decimal_commas_is_not_two(read):
    assert read("mass\n1,5\n2\n0,25\n").X.tolist() == [[1.5], [2], [0.25]]
    assert read("mass\n1,5\n2,05\n").X.tolist() == [[1.5], [2.05]]
    assert read("1,5\n2,25\n", decimal=",").X.tolist() == [[1.5], [2.25]]
    assert read("a,b\n1,5\n2,05\n").X.tolist() == [[1, 5], [2, 5]]
    for doubtful in ("mass\n1,5\n2,25\n", "1,5\n2,05\n", "1,5\n2\n3,5\n"):
        with pytest.raises(FileError, match="one number or two"):
            read(doubtful)


def test_a_bad_first_value_of_one_column_is_not_dropped_in_silence(read):
    with pytest.warns(ConefactorWarning, match=r"'about 1\.5', is read as the column's name"):
        read("mass\nabout 1.5\n2.25\n3\n")


def test_options_override_what_is_inferred(read):
    assert read("a\tb\n1,234\t5\n", decimal=",").X.tolist() == [[1.234, 5]]
    assert read("a\tb\n1,234\t5\n", decimal=".").X.tolist() == [[1234, 5]]
    assert read("1,2\n3,4\n", header=True).column_names == ("1", "2")
    assert read("Oslo,1,2,3,4\nRome,4,1,3,2\n", header=False).row_names == ("Oslo", "Rome")
    assert read("1,2\n3,4\n", label_columns=1).row_names == ("1", "3")
    assert read("id,a\n1,2\n3,4\n", label_columns=0).X.shape == (2, 2)
    assert read("9,9\n1,2\n", skip_rows=1).X.tolist() == [[1, 2]]
    assert read("1:2\n3:4\n", separator=":").X.shape == (2, 2)
    assert read("n,я\nx,1\n".encode("cp1251"), encoding="cp1251").column_names == ("я",)
    turned = read(CLEAN, transpose=True)
    assert (turned.X.T.tolist(), turned.row_names[0]) == (VALUES, "a")
    assert "transposed" in turned.description
    with pytest.raises(FileError, match="--layer does not apply"):
        read(CLEAN, layer="raw")


def test_a_long_table_is_the_same_in_blocks_of_either_kind(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 2000)
    X = np.random.default_rng(0).random((3000, 8))
    X[[700, 2900], 3] = np.nan
    names = [f"row\n{i}" if i % 400 == 0 else f"row, {i}" for i in range(len(X))]
    text = pd.DataFrame(X, names, list("abcdefgh")).to_csv()
    matrix = read(text)
    np.testing.assert_array_equal(matrix.X, X)
    assert matrix.row_names == tuple(names)
    with pytest.raises(FileError, match=r"line 3010, column 9 .*'x'"):
        read(text + "last,1,2,3,4,5,6,7,x\n")


CELLS = ["1", "25", "-3.5", "1e-3", "0,5", "1.234", "", " 7", "8 ", '"9"', '""', "NA", "inf", "5%"]
ODD_CELLS = ["x", "1.", "+2", "1_0", "0x1", '"', '"a,b; c"', ' "d"', '"e""f"', '"g\nh"', "é", "1 2"]


@given(
    st.sampled_from(",;\t "),
    st.sampled_from(".,"),
    st.lists(st.lists(st.sampled_from(CELLS * 4 + ODD_CELLS), min_size=2, max_size=4), max_size=4),
    st.integers(1, 40),
)
@settings(max_examples=400)
def test_whole_blocks_are_read_as_rows_are(separator, decimal, rows, block):
    source = Source(Path(), "utf_8")
    source.data = "\n".join(map(separator.join, [["a", "1", "2"], *rows])).encode()
    layout = Layout(1, 3, None, None, Roles([0], [1, 2]), decimal)

    def outcome():
        try:
            body = delimited.read_body(source, layout, separator)
        except FileError as error:
            return str(error)
        return repr(body.X[: body.size].tolist()), body.labels, body.notes

    with patch.object(delimited, "_BLOCK", block):
        in_blocks = outcome()
        with patch.object(delimited, "parse_plain", return_value=None):
            assert in_blocks == outcome()


@pytest.mark.parametrize(
    ("text", "separator", "decimal"),
    [
        ('"a, b",1.5,NA\nc,"0.1", 2e1', ",", "."),
        ("a, b;1,5;\nc;0,1;20\n", ";", ","),
        ('  "a, b"   1.5\tnan \nc 0.1 20\n', " ", "."),
    ],
)
def test_usual_tables_need_no_reading_by_rows(text, separator, decimal):
    layout, values = Layout(1, 3, None, None, Roles([0], [1, 2]), decimal), np.empty((2, 2))
    codes, is_value = np.frombuffer(text.encode(), np.uint8), np.array([False, True, True])
    assert parse_plain(codes, layout, is_value, separator, values) == [["a, b", "c"]]
    np.testing.assert_array_equal(values, [[1.5, NAN], [0.1, 20]])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe_is_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[CLEAN.encode()])
    writer.start()
    assert read_matrix(tmp_path / "pipe").X.tolist() == VALUES
    writer.join()


def test_exact_cells_keep_every_digit(read):
    matrix = read(f"n;a;b\nx;1/3;0,1\ny;{10**400 + 1};5%\n", read_exact)
    expected = [[Fraction(1, 3), Fraction(1, 10)], [10**400 + 1, Fraction(1, 20)]]
    assert [[Fraction(cell) for cell in row] for row in matrix.X] == expected
    for text, cause in [
        ("1,inf\n3,4\n", "line 1, column 2 is not finite"),
        ("1,1e99999999\n", "digits"),
        ("1,5;2\n2,5;1,\n3;4\n", "not a number"),
    ]:
        with pytest.raises(FileError, match=cause):
            read(text, read_exact)


LABELS = st.sampled_from(
    ["=1+1", "'=x", "@a", "-b", "+3", "<script>", "a,b", 'q"', "007", "NA", "#1", "%x", "a;b", "x"]
)


@given(
    st.sampled_from([np.float32, np.float64]).flatmap(
        lambda dtype: arrays(
            dtype,
            array_shapes(min_dims=2, max_dims=2),
            elements=st.floats(0, 2.0**100, width=np.finfo(dtype).bits),
        )
    ),
    st.data(),
)
def test_what_we_write_reads_back_exactly(tmp_path_factory, X, data):
    path = tmp_path_factory.mktemp("csv") / "W.csv"
    rows = data.draw(st.none() | st.tuples(*[LABELS] * len(X)))
    columns = tuple(f"component_{j}" for j in range(X.shape[1]))
    for values, names in ((X, (rows, columns)), (X.T, (columns, rows))):
        write_csv(path, values, *names)
        matrix = read_matrix(path)
        np.testing.assert_array_equal(matrix.X.astype(X.dtype), values)
        for found, written in zip((matrix.row_names, matrix.column_names), names, strict=True):
            assert found == (written or tuple(map(str, range(len(X)))))


def test_formulas_are_written_as_text(tmp_path):
    write_rows(tmp_path / "t.csv", ["=1+1", "@SUM(A1)"], [["-2+3", -2.5], ["\t=1", "-2.5"]])
    expected = "'=1+1,'@SUM(A1)\n'-2+3,-2.5\n\"'\t=1\",-2.5\n"
    assert (tmp_path / "t.csv").read_text() == expected
