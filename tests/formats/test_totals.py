"""A row that sums up others is refused, and a category with such a name is data."""

import numpy as np
import pandas as pd
import pytest
from programs import expect_array, expect_job_refusal, expect_refusal, job


def table(labels):
    random = np.random.default_rng(1)
    count = len(labels)
    return pd.DataFrame(
        {"k": labels, "n": random.integers(10, 999, count), "v": random.normal(size=count).round(3)}
    )


def with_summaries(label, summarise, size=2, groups=4):
    parts = []
    for _, part in table([f"part {i % size}" for i in range(size * groups)]).groupby(
        np.arange(size * groups) // size
    ):
        parts += [part, pd.DataFrame([{"k": label, **summarise(part[["n", "v"]])}])]
    return pd.concat(parts)


def expect_numbers(frame, options=""):
    expect_array(f"a.csv --columns n,v {options}", frame[["n", "v"]].to_numpy("f8"))


@pytest.mark.parametrize("label", ["All", "Mean", "Average", "median"])
@pytest.mark.parametrize("rows", [12, 3000])
def test_a_category_is_data(label, rows):
    frame = table(["Good", "Poor", "Fair", "Good", "Poor", label] * (rows // 6))
    frame.to_csv("a.csv", index=False)
    expect_numbers(frame)


def test_the_words_of_a_vocabulary_are_data():
    words = [f"w{i}" for i in range(5000)]
    words[50], words[700], words[2000], words[3000] = "all", "total", "mean", "Total"
    frame = table(words)
    frame.to_csv("a.csv", index=False)
    expect_numbers(frame)


@pytest.mark.parametrize(
    "frame",
    [
        with_summaries("All", lambda part: part.sum()),
        with_summaries("All", lambda part: part.sum())[::-1],
        with_summaries("All", lambda part: part.sum()).sort_values("k"),
        with_summaries("All", lambda part: part.sum()).assign(year=2020)[["year", "k", "n", "v"]],
        with_summaries("All", lambda part: 0.3 * part.iloc[0] + 0.7 * part.iloc[1]),
        with_summaries("Average", lambda part: part.mean().round(2), size=5),
        with_summaries("Median", lambda part: part.median(), size=5),
        with_summaries("Mean", lambda part: part.mean(), size=2500, groups=2),
        with_summaries("Total", lambda part: part.sum(), size=2500, groups=2),
    ],
)
def test_summaries_of_groups_are_refused(frame):
    frame.to_csv("a.csv", index=False)
    expect_refusal("a.csv --columns n,v", "--totals skip")
    expect_numbers(frame[frame.k.str.startswith("part")], "--totals skip")


def test_skipping_totals_keeps_a_category():
    frame = table(["Good", "Average", "Poor"] * 4)
    pd.concat([frame, pd.DataFrame([{"k": "Total", "n": frame.n.sum()}])]).to_csv(
        "a.csv", index=False
    )
    expect_numbers(frame, "--totals skip")


def test_a_formula_may_group_by_a_category_called_total():
    frame = table(["Partial", "Total", "Annular"] * 4)
    frame.to_csv("a.csv", index=False)
    assert job("eval 'sum(n, by=k)' a.csv")["result"]["value"] == list(frame.groupby("k").n.sum())
    expect_job_refusal("eval 'sum(n)' a.csv", "--totals")


def test_a_formula_may_leave_out_totals_itself():
    frame = with_summaries("Total", lambda part: part.sum())
    frame.to_csv("a.csv", index=False)
    assert job("eval 'sum(n[k != \"Total\"])' a.csv")["result"]["value"] == frame.n.sum() / 2
    expect_job_refusal("eval 'sum(n, by=k)' a.csv", "--totals")
