"""Downloads that are made once, however many ask for them and however close together."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from typing import Any

MAX_ENTRIES = 256


class Cache:
    """The most recently used files, up to `capacity` bytes. A file is a list of chunks."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._files = OrderedDict[Hashable, list[bytes]]()
        self._making: dict[Hashable, asyncio.Task[list[bytes]]] = {}

    async def get(self, key: Hashable, make: Callable[[], Coroutine[Any, Any, list[bytes]]]) -> list[bytes]:
        if key in self._files:
            self._files.move_to_end(key)
            return self._files[key]
        if key not in self._making:
            self._making[key] = asyncio.create_task(make())
            self._making[key].add_done_callback(lambda _: self._keep(key))
        return await asyncio.shield(self._making[key])

    def _keep(self, key: Hashable) -> None:
        task = self._making.pop(key)
        if task.cancelled() or task.exception() or size(task.result()) > self._capacity:
            return
        self._files[key] = task.result()
        while len(self._files) > MAX_ENTRIES or sum(map(size, self._files.values())) > self._capacity:
            self._files.popitem(last=False)


def size(chunks: list[bytes]) -> int:
    return sum(map(len, chunks))
