from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from programs import expect_array, expect_refusal, public, read, sample
from savers import parquet_list, parquet_table


def save(name="a.parquet", options=None, **columns):
    pq.write_table(pa.table(columns), name, **(options or {}))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "zstd", "data_page_version": "2.0", "use_dictionary": False},
        {"compression": "none"},
    ],
)
def test_a_row_group_of_many_chunks(options):
    x = sample((30_000, 100)).round()
    assert expect_array(parquet_list(x, **options), x).decoded > 2
    x = sample((1_200_000, 2), "f8").round()
    assert expect_array(parquet_table(x, row_group_size=2_000_000, **options), x).decoded > 4


@pytest.mark.parametrize("statistics", [True, False])
def test_nulls_are_nan(statistics):
    options = {"write_statistics": statistics}
    save("p1.parquet", options, a=[1, 2], b=[True, False])
    save("p2.parquet", options, b=[None, True], a=[3, None])
    expect_array("p1.parquet", [[1, 1], [2, 0]])
    expect_array("p*.parquet", [[1, 1], [2, 0], [3, np.nan], [np.nan, 1]])
    save(options=options, e=[None, [1, None], [3, 4], None])
    expect_array("a.parquet", [[np.nan, np.nan], [1, np.nan], [3, 4], [np.nan, np.nan]])


def test_an_index_that_came_from_text_is_warned_of():
    save(**{"Unnamed: 0": [0, 1], "a": [5, 6]})
    expect_array("a.parquet", [[0, 5], [1, 6]], "--columns 1 leaves it out")


def test_null_vectors_in_a_large_group():
    x = sample((30_000, 100))
    absent = np.arange(len(x)) % 7 == 3
    save(
        e=pa.array(
            [None if gone else row for gone, row in zip(absent, x, strict=True)],
            pa.list_(pa.float32()),
        )
    )
    x[absent] = np.nan
    expect_array("a.parquet", x)


@pytest.mark.parametrize("odd", [[[1.0]], [[]], [[1.0, 2, 3]], [[1.0], [1.0, 2, 3]]])
@pytest.mark.parametrize("place", [1, 40_000])
def test_ragged_lists_are_refused(odd, place):
    save(e=[[1.0, 2.0]] * place + odd + [[1.0, 2.0]] * 5)
    expect_refusal("a.parquet:e", "a.parquet:e", "ragged")


def test_the_index_of_pandas_is_not_data():
    frame = pd.DataFrame({"a": [1.5, 2.5], "b": [3.0, 4.0]}, index=[70, 30])
    for named in frame, frame.rename_axis("id"), frame.set_index([["x", "y"], [5, 6]]):
        named.to_parquet("a.parquet")
        assert expect_array("a.parquet", frame.to_numpy()).names == ["a", "b"]


def test_which_columns_are_the_array():
    save(city=["Graz", None, "Bern"], n=[1, 2, 3], price=[Decimal("0.1"), Decimal("2.25"), None])
    expect_array("a.parquet", [[1, 0.1], [2, 2.25], [3, np.nan]], "'city' is not numbers")
    expect_array("a.parquet:n", [1, 2, 3])
    expect_array("a.parquet --columns 1", [1, 2, 3])
    expect_refusal("a.parquet --columns city,n", "('city') does not hold")
    assert expect_array("a.parquet:city --keys", np.int32([2, 0, 1])).keys == ["", "Bern", "Graz"]
    save(id=[1, 2], e=[[1.0, 2.0], [3.0, 4.0]])
    expect_array("a.parquet", [[1.0, 2], [3, 4]], "without 'id'")
    expect_array("a.parquet --columns e", [[1.0, 2], [3, 4]])
    expect_array("a.parquet:e --columns 1", [2.0, 4])
    save(d=[[1.0]], e=[[1.0]])
    expect_refusal("a.parquet", "name an array")


def test_integers_are_never_rounded_unasked():
    save(id=[2**60 + 1], x=[0.5])
    expect_refusal("a.parquet", "would round the integers of 'id'")
    expect_array("a.parquet --dtype float64", [[2.0**60, 0.5]])


def test_a_page_checksum_is_checked():
    parquet_table(sample((5000, 2)), write_page_checksum=True, compression="none")
    data = bytearray(Path("a.parquet").read_bytes())
    data[3000] ^= 1
    Path("a.parquet").write_bytes(data)
    expect_refusal("a.parquet", "a.parquet is damaged")


@pytest.mark.parametrize(
    "name",
    [
        "alltypes_plain",
        "byte_stream_split.zstd",
        "datapage_v2.snappy",
        "float16_nonzeros_and_nans",
        "int32_decimal",
        "int32_with_null_pages",
    ],
)
def test_public_files(name):
    path = public(f"parquet/{name}.parquet")
    found = read(path)
    table = pq.read_table(path, columns=found.names)
    columns = [
        [np.nan if it is None else float(it) for it in column.to_pylist()] for column in table
    ]
    np.testing.assert_array_equal(found.values.reshape(len(table), -1), np.transpose(columns))


def test_a_public_file_of_ragged_lists():
    expect_refusal(public("parquet/list_columns.parquet"), "ragged")
