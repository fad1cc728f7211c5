"""Erasing a reporter from a campus's year of tasks, and from ten times as many."""

import asyncio
import time
from unittest.mock import patch

from benchmarks import campus
from benchmarks.arena import FIX_IT, Arena
from benchmarks.throughput import Figures
from fixit_lib.app import assemble
from fixit_lib.core.settings import read_settings
from fixit_lib.erasure import erase
from fixit_lib.erasure.findings import Order

_CAMPUS = 36_500  # A hundred tasks a day.
_COMMENTS = """
    INSERT INTO timeline (id, task_id, kind, author, author_key, at, text)
    SELECT gen_random_uuid(), id, 'comment', owner, owner_key, updated_at, left(notes, 100)
    FROM tasks
"""


def measure(arena: Arena) -> Figures:
    """The figures leave out the fixed wait for work that is under way."""
    seconds = []
    for size in (_CAMPUS, 10 * _CAMPUS):
        with campus.filled(arena, size) as connection:
            connection.exec_driver_sql(_COMMENTS)
            connection.commit()
            env = arena.settings() | {"FIXIT_DATABASE_URL": campus.url_of(connection)}
            with patch.object(erase, "SETTLE_SECONDS", 0):
                seconds.append(asyncio.run(_preview_and_erase(env)))
    (_, few), (preview, many) = seconds
    return {
        f"The preview of an erasure, at {10 * _CAMPUS:,} tasks, s": {FIX_IT: preview},
        f"An erasure with its preview, at {10 * _CAMPUS:,} tasks, s": {FIX_IT: many},
        f"The same, against {_CAMPUS:,} tasks": {FIX_IT: many / few},
    }


async def _preview_and_erase(env: dict[str, str]) -> tuple[float, float]:
    async with assemble(read_settings(env)) as services:
        started_at = time.perf_counter()
        note, found = await erase.begin(services, Order(name="reporter 7"), "operator")
        previewed_at = time.perf_counter()
        assert found.tasks_reported
        await erase.advance(services, note)
        return previewed_at - started_at, time.perf_counter() - started_at
