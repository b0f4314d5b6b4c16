"""No line that could be data is passed over, and no label counted, without a message."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from programs import expect_array, expect_refusal, read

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
    ("0,1,2\n3,4,5\n", "", [[0, 1, 2], [3, 4, 5]], "may be a header"),
    ("0,1,2\n3,4,5\n", "--header no", [[0, 1, 2], [3, 4, 5]], None),
    ("0\n0.5\n0.25\n", "", [0, 0.5, 0.25], "may be a header"),
    ("#FF0000,1,5\nblue,2,5\nred,6,5\n", "--columns 1", [1, 2, 6], None),
    ("# a remark, 1\nblue,2,5\nred,6,5\n", "--columns 1", [2, 6], None),
    ("id,v\n1,1\n#2,2\n3,6\n", "--columns v", [1, 6], ":3: the line may be a row"),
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
    ("k,v\na,1\nSubtotal,1\nb,2\n", "--columns v", [1, 1, 2], "may be a total"),
    ("k,v\na,1\nb,2\n,3\n", "--columns v", [1, 2, 3], "may sum up"),
    ("k,v\na,1\nb,2\nTotal (2 rows),3\n", "--columns v", [1, 2, 3], "may sum up"),
    ("k,v\na,1\na Total,1\nTotal,1\n", "--columns v --skip-footer 1", [1, 1], ":3: the line may"),
    ("1,2\n0.5,1.5\n2.5,0.5\n", "", [[1, 2], [0.5, 1.5], [2.5, 0.5]], "may be a header"),
    ("4,6,8,10\n1,5,2,2\n0,0,0,0\n", "", [[4, 6, 8, 10], [1, 5, 2, 2], [0] * 4], "may be a header"),
    ("1,2,3,4\n5,6,7,8\n0,0,0,0\n", "", [[1, 2, 3, 4], [5, 6, 7, 8], [0] * 4], None),
    ("# made by hand\n1 2\n3 4\n", "--header yes", [[3, 4]], ":2: '1 2' is taken for the header"),
    ("up,n\nTrue,1\nFALSE,2\n", "", [[1, 1], [0, 2]], None),
    ("p,q\nTrue,False\nFalse,False\n", "", [[1, 0], [0, 0]], None),
    ("true,guess\n1.5,10\n2.5,20\n", "", XY, None),
    ("a,b\n***,M\n-999.0,2\n", "--missing '***,M,-999'", [[nan, nan], [nan, 2]], None),
    ("***\n1\n2\n", "", [1, 2], "taken for the header"),
    ("g1,,\ng2,1,2\ng3,3,4\n", "--columns 1", [1, 3], "passed over as a title"),
    ("g1,,\ng2,1,2\ng3,3,4\n", "--columns 1 --header no", [nan, 1, 3], None),
]

REFUSED = [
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


@pytest.mark.parametrize("saving", [{"index_label": "id"}, {"header": False}])
def test_an_index_that_looks_like_data_is_warned_of(saving):
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(9, 2)), columns=["a", "b"])
    frame.to_csv("a.csv", **saving)
    expect_array("a.csv", frame.reset_index().to_numpy(), "--columns 1-2 leaves it out")
    expect_array("a.csv --columns 0-2", frame.reset_index().to_numpy())


def test_missing_rows_keep_their_places_in_a_long_file():
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(150_000, 2)), columns=["a", "b"])
    frame.iloc[random.integers(0, len(frame) - 1, 30_000)] = nan
    frame.to_csv("a.csv", index=False)
    expect_array("a.csv", frame.to_numpy(), f"like {frame.a.isna().sum() - 1} more")


def test_text_as_keys():
    Path("p1.csv").write_text('k,v\nZürich,1\n"a ""b""",2\n', encoding="cp1252")
    Path("p2.csv").write_text("v,k\n1,Zürich\n2,\n", encoding="utf-16")
    found = read("p*.csv --columns k --keys")
    assert [found.keys[code] for code in found.values] == ["Zürich", 'a "b"', "Zürich", ""]
    assert found.keys == sorted(found.keys)
