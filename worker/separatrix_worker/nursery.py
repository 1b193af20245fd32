"""Child processes that start in a millisecond, as forks of one that has done their imports and compiling.

The standard library's fork server would import the caller's main module again, and leaves its children running when
the caller is killed. Here they all end once the owner's socket closes, as that does however the owner dies.
"""

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import NoReturn

import psutil

from separatrix_worker import messages
from separatrix_worker.process import ONE_THREAD

MAX_DESCRIPTORS = 4


class Nursery:
    """Safe to share between threads. Its process starts when first needed, and again if it dies."""

    def __init__(self, prepare: str = "") -> None:
        """`prepare` names a function, as "module:name", that is run before any child is forked."""
        self._prepare = prepare
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._closed = False

    def start(self) -> None:
        """Begin to prepare now."""
        with self._lock:
            self._door()

    def fork(self, target: Callable[..., None], *descriptors: int) -> tuple[psutil.Process, Connection]:
        """A process that runs `target(connection, *descriptors)`, and the near end of that connection.

        Waits until the nursery is prepared. Raises `ChildProcessError` if it or the child dies first.
        """
        near, far = Pipe()
        try:
            with far, self._lock:
                socket.send_fds(self._door(), [b"."], [far.fileno(), *descriptors])
            messages.send_call(near, target)
            return psutil.Process(messages.receive(near)), near
        except (EOFError, OSError, psutil.NoSuchProcess) as error:
            near.close()
            raise ChildProcessError("A new process died at its start.") from error

    def close(self) -> None:
        """Kill the nursery and all its children, for good."""
        with self._lock:
            self._closed = True
            self._kill()

    def _door(self) -> socket.socket:
        if self._closed:
            raise ChildProcessError("The nursery is closed.")
        if not self._running or self._running[0].poll() is not None:
            self._kill()
            door, far = socket.socketpair()
            with far:
                # A session of its own keeps Ctrl-C from it; -P keeps the working directory off its path.
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, str(far.fileno()), self._prepare],
                    stdin=subprocess.DEVNULL,
                    stdout=sys.__stderr__,
                    pass_fds=[far.fileno()],
                    env=os.environ | ONE_THREAD,
                    start_new_session=True,
                )
            self._running = process, door
        return self._running[1]

    def _kill(self) -> None:
        if self._running:
            (process, door), self._running = self._running, None
            with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a group of zombies.
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            door.close()


def _serve(door: socket.socket, prepare: str) -> None:
    from celery.platforms import set_pdeathsig

    # Elsewhere the system's own libraries start threads that a fork would break, so each child prepares itself.
    if prepare and sys.platform == "linux":
        resolve_name(prepare)()
    gc.freeze()  # Collecting would copy the pages that the children share.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps them.
    with suppress(ConnectionError):
        while descriptors := socket.recv_fds(door, 1, MAX_DESCRIPTORS)[1]:
            if not os.fork():
                door.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                set_pdeathsig("SIGKILL")
                _live(*descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
    os.killpg(os.getpid(), signal.SIGKILL)


def _live(line: int, *descriptors: int) -> NoReturn:
    try:
        for descriptor in (line, *descriptors):
            os.set_inheritable(descriptor, False)
        with Connection(line) as parent, suppress(EOFError, ConnectionError):
            target = messages.receive_call(parent)
            messages.send(parent, os.getpid())
            target(parent, *descriptors)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
