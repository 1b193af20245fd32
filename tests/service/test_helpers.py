import asyncio
import os
import signal
import time
from contextlib import closing
from functools import partial

import psutil
import pytest

from separatrix_service import limits
from separatrix_service.cache import Cache
from separatrix_service.errors import Refusal
from separatrix_service.helpers import Crashed, Helpers
from separatrix_worker.nursery import Nursery
from tests.servers import is_alive, wait_for

FOR_EVER = partial(time.sleep, 1000)


def with_pool(test):
    async def main():
        pool = Helpers(nursery, size=2, prepare=os.getpid, remedy="do less")
        try:
            await test(pool)
        finally:
            await pool.close()

    with closing(Nursery()) as nursery:
        asyncio.run(main())


@pytest.mark.parametrize(
    ("limit", "work"),
    [("MAX_SHORT_CPU_SECONDS", partial(pow, 9, 9**9)), ("MAX_SECONDS", FOR_EVER)],
    ids=["GIL", "sleep"],
)
def test_work_past_its_time_limit_is_killed(monkeypatch, limit, work):
    async def test(pool):
        first = await pool.run(os.getpid)
        with monkeypatch.context() as patch:
            patch.setattr(limits, limit, 0.2)
            with pytest.raises(Refusal, match=r"limit of 0\.2 s.*; do less"):
                await pool.run(work)
        wait_for(lambda: not psutil.pid_exists(first), "the process to end")
        assert await pool.run(partial(iter, "ab")) == ["a", "b"]

    with_pool(test)


def test_work_outlives_a_killed_process_and_its_errors_come_back():
    async def test(pool):
        first = await pool.run(os.getpid)
        os.kill(first, signal.SIGKILL)
        second = await pool.run(os.getpid)
        with pytest.raises(Crashed, match=r"ValueError.*nope"):
            await pool.run(partial(int, "nope"))
        assert first != second
        with pytest.raises(Refusal, match="kept dying"):
            await pool.run(partial(os._exit, 1))

    with_pool(test)


def test_a_killed_nursery_is_replaced():
    async def test(pool):
        first = await pool.run(os.getppid)
        os.kill(first, signal.SIGKILL)
        await asyncio.to_thread(wait_for, lambda: not is_alive(psutil.Process(first)), "the nursery to end")
        with pytest.raises(Refusal, match="kept dying"):
            await pool.run(partial(os._exit, 1))
        assert await pool.run(os.getppid) != first

    with_pool(test)


def test_long_work_leaves_a_process_for_short_work_and_has_a_bounded_queue(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LONG_WAITING", 3)

    async def test(pool):
        first = await pool.run(os.getpid)
        long = [asyncio.create_task(pool.run(FOR_EVER, long=True)) for _ in range(3)]
        await asyncio.sleep(0.05)
        assert await pool.run(partial(abs, -1)) == 1
        with pytest.raises(Refusal) as refused:
            await pool.run(FOR_EVER, long=True)
        assert refused.value.status == 429
        for task in long:
            task.cancel()
        await asyncio.wait(long)
        wait_for(lambda: not psutil.pid_exists(first), "the process to end")
        assert await pool.run(partial(abs, -2), long=True) == 2

    with_pool(test)


def test_a_download_is_made_once_until_it_is_pushed_out():
    made = []

    async def make(name):
        made.append(name)
        await asyncio.sleep(0)
        return [name.encode()]

    async def main():
        cache = Cache(capacity=2)
        assert await asyncio.gather(*(cache.get("a", partial(make, "a")) for _ in range(3))) == [[b"a"]] * 3
        for name in ("b", "a", "c", "a", "large", "a", "b"):
            await cache.get(name, partial(make, name))

    asyncio.run(main())
    assert made == ["a", "b", "c", "large", "b"]
