"""A child of `ProcessPool`: call each function that the parent sends, and send back what comes of it."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any


def _answer(pipe: Connection, work: Callable[[], Any], cpu_seconds: float) -> None:
    # The kernel then ends this process, even in native code that holds the GIL, and even if the parent is gone.
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        result = work()
        if isinstance(result, Iterator):
            for item in result:
                pipe.send(("item", item))
        pipe.send(("end", None) if isinstance(result, Iterator) else ("value", result))
    except Exception as error:
        error.add_note(traceback.format_exc())
        pipe.send(("value", error))
    signal.setitimer(signal.ITIMER_PROF, 0)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with Connection(int(sys.argv[1])) as parent, suppress(EOFError, ConnectionError):
        while True:
            _answer(parent, *parent.recv())
