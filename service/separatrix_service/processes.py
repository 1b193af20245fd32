"""Child processes for all work that takes more than a moment, so that the API's own process only ever waits.

Threads would not do: SymPy, Matplotlib and JSON hold the GIL, and a thread cannot be stopped at a time limit.
"""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from multiprocessing import Pipe
from typing import Any, TypeVar, overload

from separatrix_service import limits
from separatrix_service.errors import Refusal
from separatrix_worker.process import ONE_THREAD

T = TypeVar("T")

PATIENCE_SECONDS = 0.5
"""How long work waits for a warm process before another is started. Starting one takes a second or more."""
_ANY_CPU_SECONDS = limits.MAX_SECONDS * (os.cpu_count() or 1)


class ProcessPool:
    """Up to `size` processes, started as they are needed. Long work never takes the last of them.

    Work is a pure function, so it is tried again if its process dies. Its process is killed if it overruns or its
    caller is cancelled. `prepare` runs first in each process, and `remedy` is told to whoever overruns.
    """

    def __init__(self, *, size: int, prepare: Callable[[], None], remedy: str) -> None:
        self._size = size
        self._remedy = remedy
        self._prepare = prepare
        self._children: set[_Child] = set()
        self._idle = asyncio.LifoQueue[_Child]()  # The last one used has the warmest caches.
        self._starting: set[asyncio.Task[None]] = set()
        self._long = asyncio.Semaphore(size - 1)
        self._waiting = {False: 0, True: 0}

    @overload
    async def run(self, work: Callable[[], Iterator[T]], *, long: bool = False) -> list[T]: ...
    @overload
    async def run(self, work: Callable[[], T], *, long: bool = False) -> T: ...
    async def run(self, work: Callable[[], Any], *, long: bool = False) -> Any:
        """What `work` returns or raises. A generator's items travel one by one and come back as a list."""
        most = limits.MAX_LONG_WAITING if long else limits.MAX_SHORT_WAITING
        if self._waiting[long] >= most:
            raise Refusal(429, "request", f"{most} like it are already in progress; try again shortly")
        cpu_seconds = _ANY_CPU_SECONDS if long else limits.MAX_SHORT_CPU_SECONDS
        self._waiting[long] += 1
        try:
            async with self._long if long else nullcontext():
                # Whatever killed one process may have killed all the idle ones.
                for _ in range(self._size + 1):
                    with suppress(_Died):
                        return await self._use(await self._take(), work, cpu_seconds)
        except _Overran as error:
            raise Refusal(422, "request", f"it took more than the limit of {error}; {self._remedy}") from None
        finally:
            self._waiting[long] -= 1
            if not self._children:
                self.grow()
        raise Refusal(503, "request", "its process kept dying, perhaps for want of memory; try again with less")

    def grow(self) -> None:
        """Start one more process in the background, if there is room and none is starting."""
        if len(self._children) < self._size and not self._starting:
            child = _Child()
            self._children.add(child)
            task = asyncio.create_task(self._start(child))
            self._starting.add(task)
            task.add_done_callback(self._starting.discard)

    async def warm(self) -> None:
        """Wait for the processes that are starting."""
        await asyncio.gather(*self._starting)

    async def close(self) -> None:
        self._size = 0
        for child in self._children:
            child.kill()
        await asyncio.gather(*self._starting, return_exceptions=True)

    async def _start(self, child: "_Child") -> None:
        # A process that fails to prepare still joins the queue, so that the work which meets it fails, not hangs.
        with suppress(_Died, _Overran):
            await self._use(child, self._prepare, _ANY_CPU_SECONDS)
            return
        self._idle.put_nowait(child)

    async def _take(self) -> "_Child":
        taking = asyncio.create_task(self._idle.get())
        try:
            if not self._children:
                self.grow()
            while not (await asyncio.wait([taking], timeout=PATIENCE_SECONDS))[0]:
                self.grow()
        except asyncio.CancelledError:
            if not taking.cancel():
                self._idle.put_nowait(taking.result())
            raise
        return taking.result()

    async def _use(self, child: "_Child", work: Callable[[], Any], cpu_seconds: float) -> Any:
        try:
            result = await child.call(work, cpu_seconds)
        except BaseException:
            child.kill()
            self._children.discard(child)
            raise
        self._idle.put_nowait(child)
        if isinstance(result, Exception):
            raise result
        return result


class _Died(Exception):
    """The process ended before it answered."""


class _Overran(Exception):
    """The work passed the limit that this names."""


class _Child:
    def __init__(self) -> None:
        self._pipe, far_end = Pipe()
        with far_end:
            # A session of its own keeps Ctrl-C from the child; -P keeps the working directory off its path.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "separatrix_service.work", str(far_end.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[far_end.fileno()],
                env=os.environ | ONE_THREAD,
                start_new_session=True,
            )
        self._thread = ThreadPoolExecutor(1)

    async def call(self, work: Callable[[], Any], cpu_seconds: float) -> Any:
        if self._process.poll() is not None:
            raise _Died
        try:
            async with asyncio.timeout(limits.MAX_SECONDS):
                return await asyncio.wrap_future(self._thread.submit(self._exchange, work, cpu_seconds))
        except TimeoutError:
            raise _Overran(f"{limits.MAX_SECONDS} s") from None
        except (EOFError, OSError) as error:
            self.kill()
            if self._process.returncode == -signal.SIGPROF:
                raise _Overran(f"{cpu_seconds} s of processor time") from None
            raise _Died from error

    def _exchange(self, work: Callable[[], Any], cpu_seconds: float) -> Any:
        self._pipe.send((work, cpu_seconds))
        items: list[Any] = []
        while True:
            kind, value = self._pipe.recv()
            if kind != "item":
                return items if kind == "end" else value
            items.append(value)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        if self._process.stdin:
            self._process.stdin.close()
        with suppress(RuntimeError):  # Killed before.
            self._thread.submit(self._pipe.close)
        self._thread.shutdown(wait=False)
