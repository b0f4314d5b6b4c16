"""No line that could be data is passed over, and no label counted, on a guess."""

import gzip
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
from programs import expect_array, expect_job_refusal, expect_refusal, job, read

nan = np.nan
XY = [[1.5, 10], [2.5, 20]]

# The text, the options, the table, and part of the warning.
READ = [
    (",a,b\n0,1.5,10\n1,2.5,20\n", "", XY, "left out as an index"),
    (",a,b\n0,1.5,10\n1,2.5,20\n", "--columns 1-2", XY, None),
    (",a,b\n0,1.5,10\n1,2.5,20\n", "--columns 0", [0, 1], None),
    ('"","a","b"\n"1",1.5,10\n"2",2.5,20\n', "", XY, "left out as an index"),
    ('"a" "b"\n"1" 1.5 10\n"2" 2.5 20\n', "", XY, "left out as an index"),
    ("a\tb\n1\t1.5\t10\n2\t2.5\t20\n", "", XY, "left out as an index"),
    (",Unnamed: 0,a,b\n0,0,1.5,10\n1,1,2.5,20\n", "", XY, "--columns 2-3"),
    (",a,b\ng1,1.5,10\ng2,2.5,20\n", "", XY, None),
    ("a\tb\ng1\t1.5\t10\ng2\t2.5\t20\n", "--header yes --columns 1-2", XY, None),
    ("a\tb\ng1\t1.5\t10\ng2\t2.5\t20\n", "--columns b", [10, 20], None),
    (",0,1\n0,1.5,10\n1,2.5,20\n", "", XY, "left out as an index"),
    (",2019,2020\nA,1.5,10\nB,2.5,20\n", "", XY, None),
    ("0,1,2\n3,4,5\n", "--header no", [[0, 1, 2], [3, 4, 5]], None),
    ("#FF0000,1,5\nblue,2,5\nred,6,5\n", "--columns 1", [1, 2, 6], None),
    ("# a remark, 1\nblue,2,5\nred,6,5\n", "--columns 1", [2, 6], None),
    ("id,v\n1,1\n#2,2\n3,6\n", "--columns v --comments no", [1, 2, 6], None),
    ("id,v\n1,1\n#2,2\n3,6\n", "--columns v --comments yes", [1, 6], None),
    ("a;b\n1;2\n#NV;3\n", "", [[1, 2], [nan, 3]], None),
    (
        "a,b\n,\n1,1\n,\n3,3\n",
        "",
        [[nan, nan], [1, 1], [nan, nan], [3, 3]],
        "counts as a row of missing",
    ),
    ("a,b\n1,1\n,\n3,3\n", "--empty-rows skip", [[1, 1], [3, 3]], None),
    ("a,b\n1,1\n,\n", "", [[1, 1]], ":3: the line has only delimiters and no row follows"),
    ("a,b\n1,1\n,\n", "--empty-rows keep", [[1, 1], [nan, nan]], None),
    ("a\n1\n\n3\n", "", [1, 3], ":3: the line is empty"),
    ("a\n1\n\n3\n", "--empty-rows keep", [1, nan, 3], None),
    ("a\n1\n3\n\n", "", [1, 3], None),
    ("k,v\na,1\nb,2\nTotal,3\n", "--columns v --skip-footer 1", [1, 2], None),
    ("k,v\na,1\nb,2\nTotal,3\n", "--columns v --skip-footer 0", [1, 2, 3], None),
    ("1,2,3,4\n5,6,7,8\n0,0,0,0\n", "", [[1, 2, 3, 4], [5, 6, 7, 8], [0] * 4], None),
    ("up,n\nTrue,1\nFALSE,2\n", "", [[1, 1], [0, 2]], None),
    ("p,q\nTrue,False\nFalse,False\n", "", [[1, 0], [0, 0]], None),
    ("true,guess\n1.5,10\n2.5,20\n", "", XY, None),
    ("a,b\n***,M\n-999.0,2\n", "--missing '***,M,-999'", [[nan, nan], [nan, 2]], None),
    ("g1,,\ng2,1,2\ng3,3,4\n", "--columns 1 --header no", [nan, 1, 3], None),
    ("0,1,2\n3,4,5\n", "", [[0, 1, 2], [3, 4, 5]], None),
    ("0\n0.5\n0.25\n", "--header yes", [0.5, 0.25], None),
    ("Yields\ng2,1,2\ng3,3,4\n", "--columns 1", [1, 3], None),
    ("id,v\n1,1\n# 2,2\n3,6\n", "--columns v", [1, 6], ":3: the line is like a row"),
    ("k,v\na,1\nSubtotal,1\nb,2\nMean,1.5\n", "--columns v --totals skip", [1, 2], None),
    ("k,v\na,1\nSubtotal,1\nb,2\nMean,1.5\n", "--columns v --totals keep", [1, 1, 2, 1.5], None),
    ("y,k,v\n1,a,1\n1,Total,1\n2,a,2\n", "--columns v --totals skip", [1, 2], None),
    ("k,v\na,1\nb,2\nMean,1.5\nStd,0.5\n", "--columns v --skip-footer 2", [1, 2], None),
    ("k,v\na,1\nb,2\n,8\n", "--columns v", [1, 2, 8], None),
    ("k,r,v\na,Good,1\nb,Poor,2\nc,Average,8\n", "--columns v", [1, 2, 8], None),
    ("k,v\nUSD,1\nALL,2\nEUR,4\n", "--columns v", [1, 2, 4], None),
    ("column,v\ntotal,1\nmean,2\n", "", [1, 2], None),
    (",0,1\n0,1.5,10\n1,2.5,20\n", "--columns '\"0\"'", [1.5, 2.5], None),
    (",0,1\n0,1.5,10\n1,2.5,20\n", "--columns @0", [0, 1], None),
    ("0,1\n1.5,10\n2.5,20\n", "--header yes --columns 1", [10, 20], None),
    ("k,v\na,1\nb,1\n,1\n", "--columns v", [1, 1, 1], None),
    ("a,b\n0,0\n0,1\n1,0\n1,1\n", "", [[0, 0], [0, 1], [1, 0], [1, 1]], None),
    (
        "k,v\na,1\nSum,1\nb,2\nMean,2\nSD,1\n",
        "--columns v --totals skip --skip-footer 2",
        [1, 2],
        None,
    ),
    ("k,v\na,1\n# b,2\nc,4\n", "--columns v --comments yes", [1, 4], None),
    ('"a" "b"\n0 1.5 10\n1 2.5 20\n', "", XY, "left out as an index"),
    ("...1,a,b\n1,1.5,10\n2,2.5,20\n", "", XY, "left out as an index"),
    ("0 1\n0 2\n1 2\n", "", [[0, 1], [0, 2], [1, 2]], None),
    ("2,4,6,8\n1,4,6,8\n1,4,6,9\n", "", [[2, 4, 6, 8], [1, 4, 6, 8], [1, 4, 6, 9]], None),
    ("a,b\n1,2\n1,2\n2,4\n4,8\n", "", [[1, 2], [1, 2], [2, 4], [4, 8]], None),
    ("1.0000\n2.0000\n3.0000\n6.0000\n", "", [1, 2, 3, 6], None),
]

REFUSED = [
    ("k,v\na,1\n# b,2\nc,4\n", "--columns v", "--comments"),
    ("g1 1 2 late\ng2 1 2\ng3 3 4\ng4 3 4\n", "--columns 1", "may be a title or a row"),
    ("0,1,2\n7,3,9\n4,4,1\n", "", "--header"),
    ("0\n0.5\n0.25\n", "", "--header"),
    ("1,2\n0.5,1.5\n2.5,0.5\n", "", "--header"),
    ("4,6,8,10\n1,5,2,2\n0,0,0,0\n", "", "--header"),
    ("# made by hand\n1 2\n3 4\n", "--header yes", ":2: '1 2' may be a row"),
    ("***\n1\n2\n", "", "--missing"),
    ("<0.1\n1\n2\n", "", "may be a header or a row"),
    ("a,b\n-,-\n1,2\n3,4\n5,6\n", "", "may be units or a row"),
    ("a,b\n(1.5),(20)\n1,2\n3,4\n5,6\n", "", "may be units or a row"),
    ("g1,,\ng2,1,2\ng3,3,4\n", "--columns 1", "may be a title or a row"),
    ("id,v\n1,1\n#2,2\n3,6\n", "--columns v", ":3: '#2,2' may be a row or a comment"),
    ("k,v\na,1\nSubtotal,1\nb,2\n", "--columns v", ":3: 'Subtotal,1' may sum up"),
    ("k,v\na,1\na Total,1\nTotal,1\n", "--columns v --skip-footer 1", "--totals skip"),
    ("y,k,v\n1,a,1\n1,Total,1\n2,a,2\n", "--columns v", "--totals skip"),
    ("y,v\n1,1\n2,5\nMean,3\n3,1\n4,1\n5,1\n", "--columns v", ":4: 'Mean,3'"),
    ("k,v\na,1\nb,2\nMean,1.5\nSD,0.5\n", "--columns v", ":4: 'Mean,1.5'"),
    ("k,v\na,1\nb,2\nAll,3\n", "--columns v", "--skip-footer 1"),
    ("k,v\na,1\nb,2\nTotal (2 rows),3\n", "--columns v", "may sum up"),
    ("k,v\na,1\nb,2\n,3\n", "--columns v", "may sum up"),
    ("k,v\na,1\nb,2\n,1.5\n", "--columns v", "may sum up"),
    ("a,b\n1.5,7\n2,1\n4,2\n7.5,10\n", "", "may sum up"),
    ("a,b\n-1.5,17\n2,-1\n4,2\n4.5,18\n", "", "may sum up"),
    ("a,b\n1.5,17\n2,-1\n4.1,3\n2.533,6.333\n", "", "may sum up"),
    ("k,v\nAsia,4700\nAfrica,1431\nRest,1802\nWorld,7933\n", "--columns v", "may sum up"),
    (",0,1\n0,1.5,10\n1,2.5,20\n", "--columns 0", "@0"),
    (",0,1\n0,1.5,10\n1,2.5,20\n", "--columns '\"2\"'", "no column named '2'"),
    ("0,1,2\n0.5,,0.25\n0.5,0.5,0.5\n", "", "--header"),
    ("0,1,2\n0.5,1,1e-05\n0.5,0.5,0.5\n", "", "--header"),
    ("k,v\na,1\nb,2\nTotal,3\n", "--columns v", ":4: 'Total,3' may sum up"),
    ("n,k,v\n1,a,1\n2,b,2\n,Grand total:,3\n", "--columns v", "--skip-footer 1"),
    ("a,b\n1,2,3,4\n5,6,7,8\n", "--header yes", "it has 2 cells"),
    ("a;b\n1;2\n#WERT!;3\n4;5\n6;7\n", "", "holds '#WERT!'"),
    ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 0.5\n", "", "Matrix Market"),
    ("a,b\n1,2\n3,?\n4,5\n6,7\n", "", "--missing"),
]


@pytest.mark.parametrize(("text", "options", "table", "warning"), READ)
def test_read(text, options, table, warning):
    for newline in "\n", "\r\n":
        Path("a.csv").write_text(text, newline=newline)
        expect_array(f"a.csv {options}", np.array(table, "f8"), warning)


@pytest.mark.parametrize(("text", "options", "message"), REFUSED)
def test_refused(text, options, message):
    Path("a.csv").write_text(text)
    expect_refusal(f"a.csv {options}", message)


@pytest.mark.parametrize("saving", [{"index_label": "id"}, {"header": False, "sep": " "}])
def test_a_column_that_counts_the_rows_is_data(saving):
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(9, 2)), columns=["a", "b"])
    frame.to_csv("a.csv", **saving)
    expect_array("a.csv", frame.reset_index().to_numpy(), "--columns 1-2 leaves it out")


def test_what_may_be_an_index_without_a_header_is_refused():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(9, 2)), columns=["a", "b"])
    frame.to_csv("a.csv", header=False)
    expect_refusal("a.csv", "--columns 1-2 leaves it out")
    expect_array("a.csv --columns 0-2", frame.reset_index().to_numpy())


def test_missing_rows_keep_their_places_in_a_long_file():
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(150_000, 2)), columns=["a", "b"])
    frame.iloc[random.integers(0, len(frame) - 1, 30_000)] = nan
    frame.to_csv("a.csv", index=False)
    expect_array("a.csv", frame.to_numpy(), f"like {frame.a.isna().sum() - 1} more")


def test_a_column_named_by_a_number_is_found_by_its_name():
    pd.DataFrame(XY).to_csv("a.csv")
    expect_array("a.csv:0", [1.5, 2.5])
    assert job("eval 'sum(`1`)' a.csv")["result"]["value"] == 30


def test_a_result_that_looks_like_a_header_can_be_expected():
    Path("a.csv").write_text("0,1,2\n7,3,9\n4,4,1\n")
    np.save("a.npy", np.loadtxt("a.csv", delimiter=","))
    assert job("eval x a.npy --expect a.csv")["checks"]["expect"]["compared"] == 9


def test_rows_are_matched_by_the_index_that_pandas_wrote():
    frame = pd.DataFrame({"v": [1.5, 20, 300]})
    frame.to_csv("a.csv")
    frame[::-1].to_csv("b.csv")
    assert job("dot a.csv b.csv")["result"]["value"] == (frame.v**2).sum()


@pytest.mark.parametrize(
    ("encoding", "options", "name"),
    [
        ("utf-8-sig", "", "Größe"),
        ("utf-16", "", "大きさ"),
        ("utf-32", "", "Größe"),
        ("utf-16-be", "--encoding utf-16be", "Größe"),
        ("cp1252", "--encoding cp1252", "Größe"),
        ("cp1251", "--encoding cp1251", "Размер"),
        ("shift_jis", "--encoding shift_jis", "ポイント"),  # Its second byte is that of "|".
    ],
)
def test_encodings(encoding, options, name):
    text = f"k|{name}\n{name}|1.5\nb|2.5\n".encode(encoding)
    Path("a.dat").write_bytes(text)
    Path("a.csv.gz").write_bytes(gzip.compress(text))
    for path in "a.dat", "a.csv.gz":
        assert expect_array(f"{path}:{name} {options}", [1.5, 2.5]).names == [name]
        assert read(f"{path}:k --keys {options}").keys == sorted([name, "b"])


def test_a_character_may_lie_across_two_blocks():
    Path("a.csv").write_text("kk,v\n" + "東京都東京都東京都,1\n" * 60_000, encoding="shift_jis")
    assert read("a.csv:kk --keys --encoding shift_jis").keys == ["東京都東京都東京都"]


def test_only_text_that_is_needed_must_decode():
    Path("a.csv").write_text("Größe,k,v\n1,Zürich,1.5\n2,Bern,2.5\n", encoding="cp1252")
    for options in "", "--encoding ascii":
        expect_array(f"a.csv:v {options}", [1.5, 2.5])
        expect_refusal(f"a.csv:Größe {options}", "--encoding")
        expect_refusal(f"a.csv:k --keys {options}", "--encoding")
    expect_refusal("a.csv:v --encoding klingon", "klingon")
    Path("b.csv").write_text("1,2.5\n", encoding="utf-16-le")
    expect_refusal("b.csv", "--encoding")


def test_names_must_decode_where_they_are_written():
    Path("a.csv").write_text("Größe,v\n1,1.5\n2,3.5\n", encoding="cp1252")
    assert job("stats a.csv")["result"]["sum"] == 8
    assert job("cov a.csv -o c.npy")["result"]["names"] == ["Gr\\xf6\\xdfe", "v"]
    for command in "stats a.csv --per-column", "cov a.csv -o c.csv":
        expect_job_refusal(command, "--encoding")
        assert job(f"{command} --encoding cp1252")["result"]["names"] == ["Größe", "v"]


def test_the_encoding_reaches_coordinates_of_text():
    with netCDF4.Dataset("a.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("city", 2)
        file.createDimension("letter", 4)
        letters = np.frombuffer("KölnBonn".encode("latin1"), "S1").reshape(2, 4)
        file.createVariable("city", "S1", ["city", "letter"])[:] = letters
        file.createVariable("v", "f8", ["city"])[:] = [1, 2]
    assert read("a.nc:v --encoding latin1").axes == [["city", ["Köln", "Bonn"]]]


def test_hex_text_meets_bytes_only_in_a_stated_order():
    codes = np.random.default_rng(1).integers(0, 256, (5, 8), "u1")
    Path("a.txt").write_text("".join(row.tobytes().hex() + "\n" for row in codes))
    np.save("bytes.npy", codes)
    np.save("number.npy", codes[:, ::-1])
    expect_job_refusal("hamming a.txt --queries bytes.npy --all -o d.npy", "--hex-order")
    for order in "bytes", "number":
        job(f"hamming a.txt --queries {order}.npy --all -o d.npy --hex-order {order}")
        assert not np.load("d.npy").diagonal().any()
