"""What every command shares: reaching a service, printing, and exit codes."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, BinaryIO

import orjson
from rich.console import Console

from separatrix import display
from separatrix.client import Client, owner_of
from separatrix.embedded import PrivateService
from separatrix.errors import InputError, NotFound, ServiceError, StudyFailed, Unreachable
from separatrix.study import Study
from separatrix.sweep import Sweep

DEFAULT_DATA_DIR = Path("~/.separatrix")
"""That of `separatrix serve` too, so that both see the same studies."""
UNWRAPPED = 400
"""The width of output that goes to a file or a program."""


class Exit(IntEnum):
    FAILED = 1
    BAD_INPUT = 2
    UNREACHABLE = 3
    INTERRUPTED = 130


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Turn what a user can put right into one message and an exit code."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (InputError, ServiceError, StudyFailed, OSError) as error:
        named = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        say("\n".join([f"Error: {named}", *getattr(error, "__notes__", ())]))
        if isinstance(error, Unreachable):
            sys.exit(Exit.UNREACHABLE)
        sys.exit(Exit.BAD_INPUT if isinstance(error, InputError | NotFound | OSError) else Exit.FAILED)


@dataclass(frozen=True)
class Where:
    """The service at `url`, or else a private one on the studies in `data_dir`."""

    url: str | None
    data_dir: Path | None

    @contextmanager
    def connect(self, *, work: bool = False) -> Iterator[Client]:
        """A private service runs studies only for a command that asks it to `work`."""
        with reporting_errors(), Client(self.url) if self.url else self._start(work) as client:
            yield client

    def command(self, verb: str, id: str) -> str:
        """The line to type for this place."""
        place = ["--data-dir", str(self.data_dir)] if self.data_dir else []
        place = ["--url", re.sub("//.*@", "//", self.url)] if self.url else place
        return shlex.join(["separatrix", verb, id, *place])

    def _start(self, work: bool) -> Client:
        try:
            with Console(stderr=True).status("Starting the service"):
                return owner_of(PrivateService(data_dir=self.data_dir or DEFAULT_DATA_DIR, work=work))
        except KeyboardInterrupt:
            say("Interrupted before anything was done.")
            raise


def find(client: Client, id: str) -> Study | Sweep:
    try:
        return client.study(id)
    except NotFound as missing:
        try:
            return client.sweep(id)
        except NotFound:
            raise missing from None


def writable(path: Path) -> Path:
    """Refuse a file that cannot be written before any work is spent on it."""
    if path.is_dir() or not path.parent.is_dir():
        fault = "is a directory" if path.is_dir() else "is in a directory that does not exist"
        raise InputError("path", f"{str(path)!r} {fault}; give another")
    return path


def say(words: str) -> None:
    """Messages go to standard error, so that standard output holds the result alone."""
    display.show([words], Console(stderr=True))


def show(report: display.Report) -> None:
    display.show(report, Console(width=None if sys.stdout.isatty() else UNWRAPPED))


def show_json(value: Any, stream: BinaryIO | None = None) -> None:
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
    line = orjson.dumps(value, lambda model: model.model_dump(mode="json", by_alias=True), options)
    (stream or sys.stdout.buffer).write(line)
