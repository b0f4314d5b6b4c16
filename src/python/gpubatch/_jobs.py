"""Submits jobs, and follows their runs."""

import json
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arguments import PathLike
from ._errors import Record, error_for
from ._program import attempt, call

if TYPE_CHECKING:
    import pandas

TEXT_COLUMNS = ("run", "name", "site", "workload", "label", "device", "note", "warnings")


@dataclass(frozen=True)
class Run:
    """A submitted job. `Run(folder)` takes up one that was submitted earlier."""

    folder: Path

    def __init__(self, folder: PathLike) -> None:
        object.__setattr__(self, "folder", Path(os.path.abspath(folder)))

    def __fspath__(self) -> str:
        return str(self.folder)

    def status(self) -> dict[str, Any]:
        """What `gpubatch status --json` prints."""
        status: dict[str, Any] = json.loads(call("status", "--json", os.fspath(self)))
        return status

    def wait(self, *, check: bool = True) -> "Run":
        """Waits for the end, and with `check` raises unless every point is complete.

        An interrupt ends only the waiting.
        """
        finished = attempt("status", "--wait", "--json", os.fspath(self))
        if not finished.out:
            raise finished.error()
        status = json.loads(finished.out)
        show_warnings(status)
        if check and finished.status != 0:
            message = f"{status['run']} is {status['state']}: {status['reason']}"
            raise error_for(message.removesuffix(": "), finished.status)
        return self

    def records(self) -> list[Record | None]:
        """The record of each point, step by step in a pipeline. None where there is none yet."""
        status = self.status()
        show_warnings(status)
        return [
            record_in(point.get("folder", run["run"]))
            for run in status.get("steps", [status])
            for point in run.get("points", [run])
        ]

    def table(self) -> "pandas.DataFrame":
        """A row for each point, with the columns of `gpubatch report`'s CSV. It needs pandas."""
        import pandas

        with tempfile.TemporaryDirectory(prefix="gpubatch-") as folder:
            path = Path(folder, "points.csv")
            call("report", os.fspath(self), f"--output={path}")
            # Later releases of pandas read floats exactly by default, and warn of the option.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*float_precision")
                table = pandas.read_csv(
                    path,
                    dtype=dict.fromkeys(TEXT_COLUMNS, str),
                    float_precision="round_trip",
                    keep_default_na=False,
                    na_values=["", "nan"],
                    low_memory=False,
                )
        # The apostrophe is there for spreadsheets.
        table = table.replace(r"^'(?=\s*[-=+@])", "", regex=True)
        status = self.status()
        show_warnings(status)
        # A CSV file cannot tell the text 007 from a number, so such values come from the JSON.
        rows = values_of_points(status, zip(table["run"], table["point"], strict=True))
        for column in table.columns:
            values = [row.get(column) for row in rows]
            if column.startswith("sweep."):
                values = kept_apart(column.removeprefix("sweep."), values, table["label"])
            if any(isinstance(value, str) and value not in ("inf", "-inf") for value in values):
                table[column] = values
        return table

    def logs(self) -> str:
        return call("logs", os.fspath(self))

    def stop(self) -> "Run":
        """Has the run save its work and stop."""
        call("stop", os.fspath(self))
        return self

    def cancel(self) -> "Run":
        call("cancel", os.fspath(self))
        return self

    def resume(
        self, *, site: PathLike | None = None, set: Mapping[str, Any] | None = None
    ) -> "Run":
        """Continues a run that ended unfinished."""
        call("resume", os.fspath(self), *words_for(site, set))
        return self


def show_warnings(status: Mapping[str, Any]) -> None:
    for warning in status["warnings"]:
        warnings.warn(warning, RuntimeWarning, stacklevel=3)


def record_in(folder: PathLike) -> Record | None:
    path = Path(folder, "record.json")
    return json.loads(path.read_bytes()) if path.exists() else None


def values_of_points(
    status: Mapping[str, Any], points: Iterable[tuple[str, int]]
) -> list[dict[str, Any]]:
    """The swept values and results of each point of a run, under the names of their columns."""
    runs = {run.get("step"): run for run in status.get("steps", [status])}
    jobs = {name: Path(run["run"], "job.json") for name, run in runs.items()}
    swept = {
        name: json.loads(job.read_bytes())["points"] for name, job in jobs.items() if job.exists()
    }
    rows = []
    for folder, number in points:
        name = Path(folder).name if "steps" in status else None
        run = runs[name]
        row = dict(flattened("sweep", swept[name][number]["sweep"] or {})) if name in swept else {}
        point = run.get("points", [run])[number]
        record = record_in(point.get("folder", run["run"])) or {}
        if record.get("status") == "complete" or "missed" in record:
            result = record["result"]
            row.update(
                flattened("result", result if isinstance(result, dict) else {"value": result})
            )
        rows.append(row)
    return rows


def kept_apart(key: str, values: list[Any], labels: Iterable[str]) -> list[Any]:
    """YAML reads a bare 3.10 as 3.1. Beside text or a real 3.1, it stays as it was written."""
    numbers: dict[int, str] = {}
    for row, (value, label) in enumerate(zip(values, labels, strict=True)):
        if type(value) in (int, float):
            numbers[row] = f" {label} ".partition(f" {key}=")[2].partition(" ")[0]
    collide = len(set(numbers.values())) > len({values[row] for row in numbers})
    is_respelt = any(text != str(values[row]) for row, text in numbers.items())
    if collide or (is_respelt and any(isinstance(value, str) for value in values)):
        return [numbers.get(row, value) for row, value in enumerate(values)]
    return values


def flattened(prefix: str, values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from flattened(f"{prefix}.{key}", value)
        else:
            yield f"{prefix}.{key}", value


def submit(
    job: PathLike | Mapping[str, Any],
    /,
    *,
    site: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    after: PathLike | Iterable[PathLike] = (),
    run_dir: PathLike | None = None,
) -> Run:
    """Checks and submits a job file, or a dict of its keys whose paths start in this folder.

    `set` overrides keys, as in `{"resources.nodes": 4}`. `after` names runs to wait for.
    """
    words = words_for(site, set)
    for run in [after] if isinstance(after, str | os.PathLike) else after:
        words.append(f"--after={os.fspath(run)}")
    if run_dir is not None:
        words.append(f"--run-dir={os.fspath(run_dir)}")
    with file_of(job) as path:
        return Run(call("submit", *words, "--", path).removesuffix("\n"))


@contextmanager
def file_of(job: PathLike | Mapping[str, Any]) -> Iterator[str]:
    if not isinstance(job, Mapping):
        yield os.fspath(job)
        return
    # Here, because a job's paths start at its file.
    with tempfile.NamedTemporaryFile(prefix=".gpubatch-job-", suffix=".yaml", dir=".") as file:
        file.write(yaml_of({"name": Path(job.get("workload", "job")).name, **job}).encode())
        file.flush()
        yield file.name


def words_for(site: PathLike | None, changes: Mapping[str, Any] | None) -> list[str]:
    words = [] if site is None else [f"--site={os.fspath(site)}"]
    return words + [f"--set={key}={yaml_of(value)}" for key, value in (changes or {}).items()]


def yaml_of(value: Any) -> str:
    """JSON is YAML, and quotes all text."""
    return json.dumps(value, ensure_ascii=False, default=plain)


def plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"a job cannot hold a {type(value).__name__}")
