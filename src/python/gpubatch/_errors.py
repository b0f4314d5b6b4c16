"""An exception for each exit status."""

from typing import Any

Record = dict[str, Any]


class Error(RuntimeError):
    """A program did not succeed. `status` is its exit status, and `record` is any that it left."""

    def __init__(self, message: str, status: int = 1, record: Record | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.record = record


class InputError(Error):
    """Status 2: bad usage or input."""


class CheckError(Error):
    """Status 3: `verify` or `expect` did not hold."""


class Stopped(Error):
    """Status 75: the work is saved, and the same call continues it."""


class NotInstalledError(Error):
    """Status 127: there is no `gpubatch` on PATH."""


def error_for(message: str, status: int, record: Record | None = None) -> Error:
    kind = {2: InputError, 3: CheckError, 75: Stopped}.get(status, Error)
    return kind(message, status, record)
