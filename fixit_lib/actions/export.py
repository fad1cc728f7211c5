"""Reading a whole list, a page at a time, so that no query holds a connection for long."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from typing import Final, get_args

from fixit_lib.actions import lookup
from fixit_lib.actions.query import run_query
from fixit_lib.database import listing
from fixit_lib.domain.errors import TooLarge
from fixit_lib.domain.tasks import Caller, Priority, Search, Task
from fixit_lib.wiring import Services

MOST_DOWNLOADED = 10_000  # The Functions host holds a whole answer in memory.
PAGE_TASKS = 500

_BY_URGENCY: Final = get_args(Priority)


async def pages(services: Services, caller: Caller, wanted: Search) -> AsyncIterator[list[Task]]:
    """Oldest first. No edit moves a task in that order, so none is missed or read twice."""
    wanted = replace(wanted, order="oldest", limit=PAGE_TASKS, after=None)
    while True:
        page = await run_query(services, partial(listing.search, caller=caller, wanted=wanted))
        yield page
        if len(page) < wanted.limit:
            return
        wanted = replace(wanted, after=wanted.position(page[-1]))


async def for_download(services: Services, caller: Caller, wanted: Search) -> list[Task]:
    """In the order that was asked for."""
    tasks: list[Task] = []
    async for page in pages(services, await lookup.identify(services, caller), wanted):
        tasks += page
        if len(tasks) > MOST_DOWNLOADED:
            raise TooLarge(
                {"tasks": f"are more than the {MOST_DOWNLOADED:,} that a download holds"}
            )
    tasks.sort(key=lambda t: (wanted.position(t).time, t.seq), reverse=wanted.order != "oldest")
    if wanted.order == "priority":
        tasks.sort(key=lambda task: _BY_URGENCY.index(task.priority), reverse=True)
    return tasks
