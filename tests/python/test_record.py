"""Real records against the published schema."""

import json
import re
from pathlib import Path

import gpubatch
import jsonschema
import numpy as np
import pytest
from programs import attempt, sample

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "schemas/record.schema.json").read_text())


def closed(schema):
    """Refuses the keys that it does not describe, so that none goes unpublished."""
    if not isinstance(schema, dict):
        return schema
    closing = {"additionalProperties": False} if schema.get("type") == "object" else {}
    return closing | {key: closed(part) for key, part in schema.items()}


def validate(record):
    jsonschema.validate(record, closed(SCHEMA))
    return record["status"]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("stats x.npz:x x.npy --verify --per-column", "complete"),
        ("eval x/0-mean(x) x.npy -o y.npy", "complete"),
        ("kmeans x.npy -k 3 --save-labels y.npy", "complete"),
        ("devices", "complete"),
        ("cov x.npy -o y.npy --dry-run", "planned"),
        ("cov absent.npy --dry-run", "failed"),
        ("cov absent.npy", "failed"),
        ("add x.npy x.npy --expect x.npy", "failed"),
        ("pi --samples 1e14 --checkpoint saved --time-limit 0.001s", "stopped"),
    ],
)
def test_of_a_workload(arguments, status):
    np.save("x.npy", sample((50, 3)))
    np.savez("x.npz", x=sample((50, 3)))
    assert validate(json.loads(attempt(f"gpubatch {arguments} --json", ranks=2).stdout)) == status


def test_of_a_command():
    script = "echo [1] >$GPUBATCH_RESULT; exit {{n}}"
    run = gpubatch.submit({"command": ["sh", "-c", script], "sweep": {"n": [0, 1, 75]}})
    statuses = [validate(record) for record in run.wait(check=False).records()]
    assert statuses == ["complete", "failed", "stopped"]


def test_of_release_0_1_0_and_not_of_a_damaged_one():
    record = json.loads((ROOT / "tests/batch/stored-0.1.0/pi/record.json").read_text())
    assert validate(record) == "complete"
    for damage in {"status": "failed"}, {"tasks": {}}, {"ranks": [{"rank": 0}]}, {"new": 1}:
        with pytest.raises(jsonschema.ValidationError):
            validate(record | damage)


def test_the_manual_names_every_key():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/record.md").read_text()))
    for part in SCHEMA, *SCHEMA["definitions"].values():
        assert set(part.get("properties", ())) <= named
