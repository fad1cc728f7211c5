"""All that the database has of one person, for them to keep."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Final

from fixit_lib.actions import contacts, lookup
from fixit_lib.actions.query import run_query
from fixit_lib.actions.search import search
from fixit_lib.database import timeline
from fixit_lib.domain.errors import TooLarge
from fixit_lib.domain.tasks import Caller, Role, Search, Task
from fixit_lib.domain.timeline import Entry
from fixit_lib.wiring import Services

MOST: Final = 20_000  # Of each kind. The answer is made in memory.
_PAGE: Final = 200


@dataclass(frozen=True)
class OwnData:
    account: contacts.Account
    reported: list[Task]
    owned: list[Task]
    entries: list[Entry]


async def read(services: Services, caller: Caller) -> OwnData:
    caller = await lookup.identify(services, caller)

    async def tasks(role: Role) -> list[Task]:
        wanted, found = Search(role=role, order="oldest", limit=_PAGE), list[Task]()
        while len(found) <= MOST and (page := (await search(services, caller, wanted)).tasks):
            found += page
            wanted = replace(wanted, after=wanted.position(page[-1]))
        return found

    data = OwnData(
        await contacts.own(services, caller),
        await tasks("created"),
        await tasks("assigned"),
        await run_query(services, partial(timeline.by_author, key=caller.key, most=MOST + 1)),
    )
    if max(len(data.reported), len(data.owned), len(data.entries)) > MOST:
        raise TooLarge({"data": f"has more than the limit of {MOST:,} tasks or timeline entries"})
    return data
