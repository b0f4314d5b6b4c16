"""gpubatch.run and gpubatch.eval."""

import io
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpubatch
import numpy as np
import pandas as pd
import pytest
from programs import sample

X = sample((300, 4))


@pytest.fixture(autouse=True)
def leaves_no_temporary_file(tmp_path, monkeypatch):
    folder = tmp_path / "a folder=of *odd: name"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.iterdir())


def test_a_path_and_an_array_give_the_same_on_any_ranks():
    np.save("-x.npy", X)
    from_path = gpubatch.run("cov", "-x.npy", ddof=0, ranks=2)
    assert from_path.result["rows"] == 300
    assert len(from_path.record["ranks"]) == 2
    assert isinstance(from_path.output, np.memmap)
    np.testing.assert_allclose(from_path.output, np.cov(X.T, ddof=0), rtol=1e-10)
    for same in X, np.asfortranarray(X), X.astype(">f4"), X.tolist(), pd.DataFrame(X):
        np.testing.assert_array_equal(gpubatch.run("cov", same, ddof=0).output, from_path.output)


def test_keywords_of_eval_are_inputs_or_options():
    np.save("a.npy", X[:100])
    np.save("b.npy", X[100:])
    shards = [Path("a.npy"), "b.npy"]
    found = gpubatch.eval("-x_1 * (w > t)", x_1=shards, w=X[0], t=50.5, output_dtype=np.float64)
    np.testing.assert_array_equal(found.output, (-X * (X[0] > 50.5)).astype("f8"), strict=True)
    assert gpubatch.eval("max(x)", X).output == X.max()


def test_a_formula_may_have_results_of_several_shapes():
    found = gpubatch.eval("m = min(x, axis=0); m, max(x)", x=X, save={"m": Path("m.npy")})
    assert [part["value"] for part in found.result["results"]] == [X.min(0).tolist(), X.max()]
    np.testing.assert_array_equal(np.load("m.npy"), X.min(0))


def test_further_inputs_and_outputs_are_known_from_the_description():
    found = gpubatch.run("knn", X, queries=X[[7, 3]], k=1, save_distances=True)
    assert found.output.tolist() == [[7], [3]]
    assert found.outputs["save_distances"].tolist() == [[0], [0]]


def test_a_program_of_the_users_own_is_run_by_its_path():
    Path("mine").symlink_to(gpubatch._program.front_end() + "-dot")
    assert gpubatch.run(Path("mine"), [1, 2, 3], [4, 5, 6]).result == {"value": 32}


def test_values_of_options_keep_their_meaning():
    assert gpubatch.run("generate", shape=(2, 3), dtype=np.int8, fill=-3).output.sum() == -18
    found = gpubatch.run(
        "stats", [-1, 1, 1], histogram=2, range=(-2, 2), quantiles=np.array([0, 1]), verify=False
    )
    assert (found.result["histogram"], found.result["quantiles"]) == ([1, 2], [-1, 1])
    edge = np.float32(0.7)
    assert gpubatch.run("knn", [[0], [float(edge)]], pairs=True, radius=edge).result["matches"] == 1


def test_an_output_with_a_name_stays():
    found = gpubatch.run("add", [1, 2], [3, 4], output="sum.csv")
    assert Path("sum.csv").read_text() == "4\n6\n"
    with pytest.raises(AttributeError, match="wrote no .npy"):
        _ = found.output
    assert gpubatch.run("cov", X, output=None).record["outputs"] == []
    assert gpubatch.run("cov", X, dry_run=True).record["status"] == "planned"


def test_masked_values_are_missing():
    masked = np.ma.masked_equal([1, -999, 3], -999)
    assert gpubatch.run("stats", masked).result["mean"] == 2


def test_nan_and_infinity_are_floats_but_names_are_not():
    Path("t.csv").write_text("inf,b\n-inf,1\n2,3\n")
    result = gpubatch.run("stats", "t.csv", per_column=True, header="yes").result
    assert (result["names"], result["min"]) == (["inf", "b"], [-math.inf, 1])
    assert math.isnan(result["variance"][0])


@pytest.mark.parametrize("ranks", [1, 2])
def test_errors_have_our_message_and_status(ranks):
    with pytest.raises(gpubatch.InputError, match="^[^\n]*row 1, column 0 is NaN") as caught:
        gpubatch.run("cov", [[1.0], [math.nan]], ranks=ranks)
    assert (caught.value.status, caught.value.record["status"]) == (2, "failed")
    with pytest.raises(gpubatch.InputError, match="did you mean '--ddof'"):
        gpubatch.run("cov", X, dof=0, ranks=ranks)
    with pytest.raises(gpubatch.CheckError):
        gpubatch.run("add", [1], [2], expect=[4], ranks=ranks)


def test_what_is_no_workload_or_no_input_is_refused(monkeypatch):
    with pytest.raises(gpubatch.InputError, match="did you mean 'stats'"):
        gpubatch.run("stast", X)
    with pytest.raises(gpubatch.InputError, match="at least 1"):
        gpubatch.run("stats", X, ranks=0)
    with pytest.raises(TypeError, match="neither a path nor an array of numbers"):
        gpubatch.eval("x", x=["a.npy", X[0, 0]])
    with pytest.raises(gpubatch.InputError, match="the name 'y' is unknown"):
        gpubatch.eval("x + y", x=X)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(gpubatch.NotInstalledError, match="make install"):
        gpubatch.run("stats", X)


def test_the_same_call_continues_a_stopped_run():
    job = {"samples": 3e8, "device": "cpu", "threads": 1, "checkpoint": "saved"}
    with pytest.raises(gpubatch.Stopped):
        gpubatch.run("pi", time_limit="0.001s", **job)
    assert gpubatch.run("pi", **job).record["tasks"]["resumed"] > 0


def test_messages_reach_pythons_own_stderr(capsys):
    gpubatch.eval("x / 0", x=[1.0])
    assert "warning" in capsys.readouterr().err


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink() == folder:
                found.append((process / "comm").read_text().strip())
        except OSError:
            continue
    return found


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_ranks_end_with_python(tmp_path, ending):
    folder = tmp_path / "there"
    folder.mkdir()
    script = (
        "import gpubatch, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "gpubatch.run('pi', samples=1e13, ranks=2, checkpoint='saved', checkpoint_every='0s')"
    )
    env = os.environ | {
        "PYTHONPATH": str(Path(gpubatch.__file__).parents[1]),
        "TMPDIR": str(folder),
    }
    with subprocess.Popen([sys.executable, "-c", script], cwd=folder, env=env) as python:
        wait_until((folder / "saved/gpubatch.state").exists)
        assert processes_in(folder).count("gpubatch-pi") == 2
        python.send_signal(ending)
    assert python.returncode == -ending
    wait_until(lambda: not processes_in(folder))


def test_progress_reaches_sys_stderr_while_the_job_runs(monkeypatch):
    class Notebook(io.StringIO):
        def write(self, text):
            if re.match(r"gpubatch pi: \d+%", text):
                raise KeyboardInterrupt

    monkeypatch.setattr(sys, "stderr", Notebook())
    with pytest.raises(KeyboardInterrupt):
        gpubatch.run("pi", samples=1e15, threads=1, checkpoint="saved", time_limit="1m")


def test_a_name_that_the_formula_uses_is_an_input_even_if_an_option_has_it():
    outcome = gpubatch.eval("x + offset * seed", x=X, offset=X, seed=[2.0], threads=1)
    np.testing.assert_array_equal(outcome.output, 3 * X.astype("f8"))
    assert gpubatch.eval("output = x + 1; output", x=X, output="kept.npy").output.shape == X.shape
    assert Path("kept.npy").exists()


@pytest.mark.parametrize("value", ["1G", True, False, None, X])
def test_a_misspelt_option_is_an_error(value):
    with pytest.raises(gpubatch.InputError, match="'memroy' is not .* did you mean '--memory'"):
        gpubatch.eval("sum(x)", x=X, memroy=value)


def test_a_list_of_paths_is_one_input_in_its_order():
    np.savez("b.npz", x=X[:100], y=X[0])
    np.savez("a.npz", x=X[100:], y=X[0])
    parts = ["b.npz:x", "a.npz:x"]
    np.testing.assert_array_equal(gpubatch.run("add", X, parts).output, 2 * X)
    assert gpubatch.run("knn", X, queries=parts, k=1).output.ravel().tolist() == list(range(300))
    with pytest.raises(gpubatch.InputError, match="must name the same array"):
        gpubatch.run("add", X, ["b.npz:x", "a.npz:y"])


def test_a_path_with_an_equals_sign_names_no_input():
    Path("year=2020").mkdir()
    np.save("year=2020/a.npy", X)
    assert gpubatch.eval("-max(x)", "year=2020/*.npy").output == -X.max()


def test_names_and_numpys_scalars_are_passed_as_meant():
    Path("t.csv").write_text('a,b,"a,b"\n1,2,3\n2,5,1\n')
    for columns in ["a,b", "a"], pd.Index(["a,b", "a"]), [np.int64(2), 0]:
        found = gpubatch.run(
            "cov", "t.csv", columns=columns, correlation=np.True_, verify=np.False_
        )
        assert (found.result["names"], found.result["trace"]) == (["a,b", "a"], 2)
    Path("t.csv").write_text("1.5\n2.5\n3.5\n")
    for header, first in (True, 2.5), (False, 1.5):
        assert gpubatch.run("stats", "t.csv", header=header).result["min"] == first
    with pytest.raises(gpubatch.InputError, match="may not hold a comma"):
        gpubatch.run("stats", "t.csv", missing=["-9,5"])


def test_a_python_number_compares_as_in_numpy():
    x = np.float32([0.3, -0.3])
    for edge in 0.3, -0.3, np.float64(0.3):
        assert gpubatch.eval("x > edge", x=x, edge=edge).output.tolist() == (x > edge).tolist()


def test_a_program_that_is_not_there_is_bad_input():
    with pytest.raises(gpubatch.InputError, match="absent"):
        gpubatch.run("./absent")
