"""gpubatch.submit, on the site `local`."""

from pathlib import Path

import gpubatch
import numpy as np
import pytest

ON_CPU = {"device": "cpu"}


def test_a_dict_gives_a_record_and_a_row_for_each_point():
    np.save("é 😀.npy", [1.0, 2.0, 4.0])
    job = {"workload": "stats", "inputs": [Path("é 😀.npy")], "options": ON_CPU}
    run = gpubatch.submit(job | {"sweep": {"ddof": np.arange(2)}}, site="local").wait()
    variances = [record["result"]["variance"] for record in run.records()]
    assert variances == pytest.approx([14 / 9, 14 / 6])
    table = gpubatch.Run(str(run.folder)).table()
    assert table["sweep.ddof"].tolist() == [0, 1]
    assert table["result.variance"].tolist() == variances
    assert Path(run).name.startswith("stats-")
    assert sorted(path.name for path in Path().iterdir()) == ["runs", "é 😀.npy"]


def test_a_file_takes_changes_and_waits_for_another_run():
    Path("pi.yaml").write_text("workload: pi\noptions: {samples: 10, device: cpu}\n")
    first = gpubatch.submit("pi.yaml", run_dir="first")
    second = gpubatch.submit(Path("pi.yaml"), set={"options.samples": 1e3}, after=first).wait()
    assert first.status()["state"] == "complete"
    assert [record["result"]["samples"] for record in second.records()] == [1000]


def test_text_stays_text():
    words = ["=1+1", "$(touch ran)", "NA"]
    run = gpubatch.submit({"command": ["echo", "{{word}}"], "sweep": {"word": words}}).wait()
    assert run.table()["sweep.word"].tolist() == words
    assert "\n$(touch ran)\n" in run.logs()


def test_text_that_looks_like_a_number_stays_text():
    words = ["007", "3.1", "3.10", "1e3"]
    script = 'printf \'{"id": {"code": "%s"}, "n": 1}\' $0 >$GPUBATCH_RESULT'
    job = {"name": "01", "command": ["sh", "-c", script, "{{word}}"], "launch": "once"}
    table = gpubatch.submit(job | {"sweep": {"word": words}}).wait().table()
    assert table["sweep.word"].tolist() == table["result.id.code"].tolist() == words
    assert table["result.n"].tolist() == [1] * 4
    assert set(table["name"]) == {"01"}


def test_bare_values_that_one_number_would_confuse_stay_text(tmp_path):
    job = tmp_path / "job.yaml"
    job.write_text(
        "command: ['true']\npack: true\n"
        "sweep: [{id: 007, python: 3.1, rate: 0.10}, {id: 3.10, python: 3.10, rate: 1e-3}]"
    )
    table = gpubatch.submit(job).wait().table()
    assert table["sweep.id"].tolist() == ["007", "3.10"]
    assert table["sweep.python"].tolist() == ["3.1", "3.10"]
    assert table["sweep.rate"].tolist() == [0.1, 0.001]


def test_the_warnings_of_a_run_are_pythons():
    np.save("x.npy", [[1.0, 2.0], [3.0, 5.0]])
    job = {"workload": "knn", "inputs": ["x.npy"], "options": {"k": 5, "output": "y.npy"}}
    run = gpubatch.submit(job)
    for look in run.wait, run.records, run.table:
        with pytest.warns(RuntimeWarning, match="neighbours"):
            look()


def test_a_pipeline_has_a_record_for_each_step():
    steps = {
        "make": {
            "workload": "generate",
            "options": {"shape": 5, "dtype": "int8", "fill": 2, "output": "x.npy"},
        },
        "sum": {"workload": "stats", "after": ["make"], "inputs": ["${steps.make}/x.npy"]},
    }
    records = gpubatch.submit({"steps": steps}).wait().records()
    assert [record["workload"] for record in records] == ["generate", "stats"]
    assert records[1]["result"]["sum"] == 10


def test_a_failure_is_raised_unless_it_is_not_to_be():
    run = gpubatch.submit({"command": ["sh", "-c", "exit {{n}}"], "sweep": {"n": [0, 7]}})
    with pytest.raises(gpubatch.Error, match="is failed: .*status 7") as caught:
        run.wait()
    assert caught.value.status == 7
    assert run.wait(check=False).table()["state"].tolist() == ["complete", "failed"]
    with pytest.raises(gpubatch.InputError, match="did you mean 'resources'"):
        gpubatch.submit({"workload": "pi", "resorces": {}})
    with pytest.raises(gpubatch.InputError):
        gpubatch.Run("absent").wait(check=False)


def test_a_run_stops_resumes_and_is_cancelled():
    run = gpubatch.submit({"workload": "pi", "options": {"samples": 1e14} | ON_CPU})
    with pytest.raises(gpubatch.Stopped):
        run.stop().wait()
    assert run.resume().status()["state"] in ("queued", "running")
    assert run.cancel().wait(check=False).status()["state"] == "cancelled"
    (record,) = run.records()
    assert record is None or record["status"] == "failed"  # if the script had begun


def test_a_run_keeps_its_folder_when_the_current_one_changes(monkeypatch):
    gpubatch.submit({"workload": "pi", "options": {"samples": 100}}, run_dir="here").wait()
    run = gpubatch.Run("here")
    monkeypatch.chdir("/")
    assert (run.folder / "record.json").exists()
    assert run.records()[0]["workload"] == "pi"
