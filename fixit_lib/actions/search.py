"""Lists of stored tasks, at a bounded cost for each request."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Final

import sqlalchemy as sa

from fixit_lib.actions.query import Crowded, long_read, run_query, run_slow_query
from fixit_lib.database import listing, scanning, sign_ins
from fixit_lib.database.scanning import Found
from fixit_lib.domain.tasks import Caller, Search
from fixit_lib.wiring import Services

BUDGET_SECONDS = 5.0
FEWEST_ROWS = 1000  # In one step. Steps grow for as long as they stay short.
_MOST_ROWS: Final = 64_000
_STEP_SECONDS: Final = 0.05


async def search(services: Services, caller: Caller, wanted: Search) -> Found:
    """A search that needs more than its time gives what it has, and says where it stopped."""
    stop_at, rows = time.monotonic() + BUDGET_SECONDS, FEWEST_ROWS
    is_indexed = scanning.is_indexed(caller, wanted)

    def begin(connection: sa.Connection) -> tuple[Caller, Found]:
        known = sign_ins.identify(connection, caller, collect=wanted.after is None)
        if is_indexed or scanning.has_few_candidates(connection, known, wanted, rows):
            return known, Found(listing.search(connection, known, wanted))
        return known, scanning.step(connection, known, wanted, rows)

    caller, (tasks, stopped_at) = await (run_query if is_indexed else run_slow_query)(
        services, begin
    )
    if stopped_at:
        with suppress(Crowded), long_read(services):
            while stopped_at and time.monotonic() < stop_at:
                rest = replace(wanted, after=stopped_at, limit=wanted.limit - len(tasks))
                step = partial(_step, caller=caller, wanted=rest, rows=rows)
                (more, stopped_at), rows = await run_slow_query(services, step)
                tasks += more
    return Found(tasks, stopped_at)


def _step(
    connection: sa.Connection, caller: Caller, wanted: Search, rows: int
) -> tuple[Found, int]:
    """Also gives the size of the next step."""
    started_at = time.monotonic()
    found = scanning.step(connection, caller, wanted, rows)
    is_short = time.monotonic() - started_at < _STEP_SECONDS
    return found, min(2 * rows, _MOST_ROWS) if is_short else max(rows // 2, FEWEST_ROWS)
