"""Requests over HTTP, and waiting."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from operator import itemgetter
from types import SimpleNamespace
from typing import Any, TypeVar

import aiohttp
import psutil

from tests.harness.proxy import Proxy

T = TypeVar("T")

_MOST_STOLEN = 0.03
_HEADERS = {"X-Fixit-User": "ana", "Content-Type": "application/json"}
_BODY = json.dumps(
    {"title": "Leaking pipe under the sink", "owner": "bruno", "notes": "Drip. " * 15}
)


def submit(url: str, count: int, at_once: int = 16) -> list[float]:
    """Each submit's seconds."""

    async def run() -> list[float]:
        seconds, remaining = [], iter(range(count))

        async def client(session: aiohttp.ClientSession) -> None:
            for _ in remaining:
                start = time.perf_counter()
                async with session.post(f"{url}/api/tasks", data=_BODY) as response:
                    await response.read()
                seconds.append(time.perf_counter() - start)

        async with aiohttp.ClientSession(headers=_HEADERS, raise_for_status=True) as session:
            await asyncio.gather(*(client(session) for _ in range(at_once)))
        return seconds

    return asyncio.run(run())


class Client:
    def __init__(self, session: aiohttp.ClientSession, name: str, role: str = "") -> None:
        self._session = session
        self._headers = _HEADERS | {"X-Fixit-User": name, "X-Fixit-Role": role, "If-Match": "*"}

    async def get(self, path: str) -> Any:
        return await self._send("GET", path)

    async def submit(self) -> str:
        return (await self._send("POST", "/api/tasks", _BODY))["id"]

    async def edit(self, task_id: str, **change: object) -> None:
        await self._send("PATCH", f"/api/tasks/{task_id}", json.dumps(change))

    async def state(self, task_id: str) -> str | int:
        """Or the status, if it was refused."""
        try:
            return (await self.get(f"/api/tasks/{task_id}"))["state"]
        except aiohttp.ClientResponseError as refusal:
            return refusal.status

    async def _send(self, method: str, path: str, body: str | None = None) -> Any:
        options = {"headers": self._headers, "data": body, "raise_for_status": True}
        async with self._session.request(method, path, **options) as response:
            return await response.json()


class Distant(Proxy):
    """Adds 5 ms to each round trip."""

    async def _pump(self, source, sink, link, is_request):
        async def read_late(size: int) -> bytes:
            data = await source.read(size)
            await asyncio.sleep(0.005)
            return data

        late = SimpleNamespace(read=read_late)
        await super()._pump(late if is_request else source, sink, link, is_request)


@asynccontextmanager
async def repeating(actions: Iterable[Callable[[], Awaitable[object]]]) -> AsyncIterator[None]:
    """Each action runs again and again meanwhile. The last run of each is waited for."""
    is_over = False

    async def repeat(action: Callable[[], Awaitable[object]]) -> None:
        while not is_over:
            await action()

    async with asyncio.TaskGroup() as group:
        for action in actions:
            group.create_task(repeat(action))
        yield
        is_over = True


def undisturbed(measure: Callable[..., T], *arguments: object) -> T:
    """On a virtual machine, other guests may take the cores. Then this measures again."""
    tries = []
    for _ in range(6):
        stolen_before, started_at = psutil.cpu_times().steal, time.perf_counter()
        result = measure(*arguments)
        core_seconds = (time.perf_counter() - started_at) * psutil.cpu_count()
        tries.append(((psutil.cpu_times().steal - stolen_before) / core_seconds, result))
        if tries[-1][0] < _MOST_STOLEN:
            break
    return min(tries, key=itemgetter(0))[1]


def timed(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def wait_for(condition: Callable[[], object]) -> None:
    give_up_at = time.monotonic() + 600
    while not condition():
        if time.monotonic() > give_up_at:
            raise TimeoutError
        time.sleep(0.01)
