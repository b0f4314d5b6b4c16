"""Keys are what the file says."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from programs import expect_job_refusal, job, read


def keys_of(arguments):
    found = read(f"{arguments} --keys")
    return [found.keys[code] for code in found.values] if found.keys else found.values.tolist()


def write_keys(cells, path="a.csv"):
    Path(path).write_text("k,v\n" + "".join(f"{cell},{2**i}\n" for i, cell in enumerate(cells)))


@pytest.mark.parametrize(
    ("cells", "options", "keys"),
    [
        (["007", "7", "00501"], "", ["007", "7", "00501"]),
        (["1E2", "100", "+100"], "", ["1E2", "100", "+100"]),
        (["12", "A7", "13", "14"], "", ["12", "A7", "13", "14"]),
        (["7", "-12", "0"], "", [7, -12, 0]),
        (["7.0", "1e+05"], "", [7, 100_000]),
        (["True", "False"], "", [True, False]),
        (["9007199254740993", "9007199254740992"], "", [2**53 + 1, 2**53]),
        (["9007199254740993", "", "1"], "", ["9007199254740993", "", "1"]),
        (["89014103211118510720", "1"], "", ["89014103211118510720", "1"]),
        (["01", "NA", "", "None", "1"], "", ["01", "", "", "", "1"]),
        (['"clay"', "NA", '"NA"'], "", ["clay", "", "NA"]),
        (["clay", "NA", "NULL", "nan", "None", "Na"], "", ["clay", "", "", "", "None", "Na"]),
        (['"a "', '"a"', '"a ""b"""'], "", ["a ", "a", 'a "b"']),
        (["US", "NA", "", "DE"], "", ["US", "NA", "", "DE"]),
        (["US", "NA", "?", "DE"], "--missing NA,?", ["US", "", "", "DE"]),
    ],
)
def test_spellings(cells, options, keys):
    write_keys(cells)
    assert keys_of(f"a.csv:k {options}") == keys


def test_a_code_counts_wherever_it_first_appears():
    Path("p1.csv").write_text("k,v\n7,1\n")
    Path("p2.csv").write_text("v,k\n" + "1,7\n" * 20_000 + "1,007\n")
    assert keys_of("p*.csv:k") == ["7"] * 20_001 + ["007"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("before", ["x", '"x,5,y"'])
def test_a_code_is_seen_behind_other_cells(newline, before):
    Path("a.csv").write_text("s,k\n" + "x,7\n" * 20_000 + f"{before},07\n", newline=newline)
    assert keys_of("a.csv:k")[-2:] == ["7", "07"]


def test_a_footer_does_not_make_keys_text():
    write_keys([7, 12, 7, 7, "End"])
    assert keys_of("a.csv:k --skip-footer 1") == [7, 12, 7, 7]


@pytest.mark.parametrize("texts", [["1.0"] * 3, ["0704.0001", "0704.0002", "1501.00003"]])
def test_versions_and_codes_in_parquet_are_no_measurements(texts):
    pd.DataFrame({"k": texts, "v": [1.5, 2, 4]}).to_parquet("a.parquet")
    assert read("a.parquet").values.ravel().tolist() == [1.5, 2, 4]


def test_missing_words_reach_the_keys_of_parquet():
    pd.DataFrame({"k": ["a", "NA", None, "?"]}).to_parquet("a.parquet")
    assert keys_of("a.parquet:k --missing ?") == ["a", "NA", "", ""]


def test_codes_are_keys_as_written_and_numbers_in_arithmetic():
    write_keys(["007", "7", "12", "007"])
    formula = 'c = k; sum(v * k, by=c), sum(v[k == "7"]), sum(v[k == 7])'
    grouped, as_text, as_number = job(f"eval '{formula}' a.csv")["result"]["results"]
    assert (grouped["keys"], grouped["value"]) == (["007", "12", "7"], [63, 48, 14])
    assert (as_text["value"], as_number["value"]) == (2, 11)
    expect_job_refusal("eval 'sum(x[:, 1], by=x[:, 0])' a.csv", "007")


@pytest.mark.parametrize("leading", [0, 20_000])
def test_a_missing_flag_is_not_true(leading):
    flags = [None] * leading + [True, False, None]
    pd.DataFrame({"v": np.ones(len(flags)), "flag": flags}).to_csv("a.csv", index=False)
    assert job("eval 'sum(where(flag, v, 0))' a.csv")["result"]["value"] == 1
