"""Starts the front end, shows what it says, and ends it on an interrupt."""

import shutil
import subprocess
import sys
import tempfile
from collections import deque
from dataclasses import dataclass

from ._errors import Error, NotInstalledError, error_for

SECONDS_TO_END = 10
LINES_OF_A_MESSAGE = 50


@dataclass(frozen=True)
class Finished:
    status: int
    out: str
    messages: str

    def error(self) -> Error:
        return error_for(self.messages or f"gpubatch ended with status {self.status}", self.status)


def front_end() -> str:
    if path := shutil.which("gpubatch"):
        return path
    raise NotInstalledError(
        "gpubatch is not on PATH, and this package only starts it. Load its module, or run "
        "`make install PREFIX=~/.local` in its checkout and put ~/.local/bin on PATH.",
        127,
    )


def attempt(*arguments: str, shows_messages: bool = True) -> Finished:
    messages: deque[str] = deque(maxlen=LINES_OF_A_MESSAGE)
    with (
        tempfile.TemporaryFile("w+", errors="surrogateescape") as out,
        # In a session of its own, it gets one signal from us and not a second from the terminal.
        # At the second, mpirun leaves without ending its ranks.
        subprocess.Popen(
            [front_end(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        ) as process,
    ):
        try:
            # A notebook shows sys.stderr, but not what a child writes to the descriptor.
            for line in process.stderr or ():
                messages.append(line)
                if shows_messages:
                    print(line, end="", file=sys.stderr, flush=True)
            status = process.wait()
        except BaseException:
            end(process)
            raise
        out.seek(0)
        as_in_a_shell = status if status >= 0 else 128 - status
        return Finished(as_in_a_shell, out.read(), "".join(messages).strip())


def end(process: "subprocess.Popen[str]") -> None:
    process.terminate()
    try:
        process.wait(SECONDS_TO_END)
    except subprocess.TimeoutExpired:
        process.kill()


def call(*arguments: str, shows_messages: bool = True) -> str:
    """What the command prints, if it succeeds."""
    finished = attempt(*arguments, shows_messages=shows_messages)
    if finished.status != 0:
        raise finished.error()
    return finished.out
