"""Runs gpubatch's workloads and jobs from Python. The work is done by the programs on PATH."""

from ._errors import CheckError, Error, InputError, NotInstalledError, Stopped
from ._jobs import Run, submit
from ._workloads import Outcome, eval, run

__all__ = [
    "CheckError",
    "Error",
    "InputError",
    "NotInstalledError",
    "Outcome",
    "Run",
    "Stopped",
    "eval",
    "run",
    "submit",
]
