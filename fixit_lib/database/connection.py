"""Run queries from async code, so that a hung database holds up nobody for long."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Final, TypeVar

import sqlalchemy as sa

from fixit_lib.database.address import Address
from fixit_lib.database.errors import BUSY, THROTTLED
from fixit_lib.database.pool import Abandoned, Call, Pool
from fixit_lib.queueing import Unavailable, still_running
from fixit_lib.queueing.admin import Observation
from fixit_lib.queueing.parts import NO_CONNECTION, TOO_SLOW

T = TypeVar("T")

IDLE_SECONDS = 60  # Any open session keeps a serverless database from pausing.
STALL_SECONDS = 1.0
_GRACE_SECONDS = 3  # After the server should have ended a statement by itself.
_REST_FACTOR: Final = 2
_LONGEST_REST_SECONDS: Final = 2
_OTHERS_SECONDS: Final = 1  # How long after their last query others still count as querying.


class Database:
    """A few connections, and what their last calls have shown of the database's health."""

    def __init__(self, address: Address, connections: int, statement_seconds: int) -> None:
        self.observed: Observation | None = None
        self.is_in_doubt = False  # It has failed, and only a write can show that all is well.
        self._new_pool = partial(Pool, address, connections, statement_seconds)
        self._limit_seconds = statement_seconds + _GRACE_SECONDS
        self._slots = asyncio.Semaphore(connections)
        self._slow_lane = asyncio.Lock()
        self._pool: Pool | None = None
        self._idle_timer: asyncio.TimerHandle | None = None
        self._unanswered: set[Call] = set()
        self._was_unreachable = False  # For the last call that ended.
        self._answered_at = self._others_queried_at = float("-inf")

    @property
    def is_stalled(self) -> bool:
        """A call is overdue, and no other has succeeded lately. It may be locked, busy or down."""
        return bool(self._overdue())

    @property
    def is_slow_lane_stalled(self) -> bool:
        before = time.monotonic() - STALL_SECONDS
        return any(call.may_be_slow and call.started_at < before for call in self._unanswered)

    @property
    def is_down(self) -> bool:
        """The last try to reach it failed. A login or a query that is only late does not count."""
        return self._was_unreachable and not any(call.is_connected for call in self._unanswered)

    async def run(
        self,
        query: Callable[[sa.Connection], T],
        seconds: float | None = None,
        *,
        in_slow_lane: bool = False,
    ) -> T:
        """Run `query` in a transaction and commit.

        `Unavailable` leaves open whether it did. But once this has raised, or was cancelled, no
        COMMIT is started.
        """
        if not in_slow_lane:
            self._others_queried_at = time.monotonic()
        call, start = Call(in_slow_lane), self._call_in_turn if in_slow_lane else self._call
        running = asyncio.create_task(start(query, call))
        running.add_done_callback(self._after_call)
        try:
            await asyncio.wait([running], timeout=seconds)
        finally:
            call.is_abandoned = True
            # A thread can't be cancelled, so a call that has begun keeps its slot until it ends.
            if call not in self._unanswered:
                running.cancel()
            if not call.is_settled():
                still_running("a commit is in doubt", call.is_settled)
        if not running.done():
            raise Unavailable("database", TOO_SLOW)
        return running.result()

    def close(self) -> None:
        """Close the connections. The next query opens new ones."""
        if self._pool:
            self._pool.retire()
            self._pool = None

    async def _call_in_turn(self, query: Callable[[sa.Connection], T], call: Call) -> T:
        """Run slow queries one at a time, so that a connection is left for the others.

        While others are querying too, the lane rests for twice as long as it has worked. So it
        takes at most a third of the time of the database, and of this process.
        """
        await self._slow_lane.acquire()
        loop, started_at, rest = asyncio.get_running_loop(), time.monotonic(), 0.0
        try:
            return await self._call(query, call)
        finally:
            if (ended_at := time.monotonic()) - self._others_queried_at < _OTHERS_SECONDS:
                rest = min(_REST_FACTOR * (ended_at - started_at), _LONGEST_REST_SECONDS)
            loop.call_later(rest, self._slow_lane.release)

    async def _call(self, query: Callable[[sa.Connection], T], call: Call) -> T:
        async with self._slots:
            pool = self._pool = self._pool or self._new_pool()
            running = asyncio.wrap_future(pool.threads.submit(pool.transact, query, call))
            call.started_at, stall_goes_on = time.monotonic(), False
            self._unanswered.add(call)
            try:
                try:
                    result = await asyncio.wait_for(running, self._limit_seconds)
                except TimeoutError:
                    raise Unavailable("database", TOO_SLOW) from None
            except Unavailable as failure:
                self.observed, self.is_in_doubt = Observation.of(failure), True
                is_reached = call.is_connected and failure.reason != NO_CONNECTION
                self._was_unreachable = not is_reached and failure.reason not in (BUSY, THROTTLED)
                if pool is self._pool:
                    self.close()  # Its threads may be stuck on dead sockets.
                stall_goes_on = call in self._overdue()
                raise
            except Abandoned:  # It was late, but the database did answer.
                self._note_answer()
                raise
            finally:
                if stall_goes_on:  # It counts until the next call can be overdue too.
                    running.get_loop().call_later(2 * STALL_SECONDS, self._unanswered.discard, call)
                else:
                    self._unanswered.discard(call)
            self._note_answer()
            return result

    def _note_answer(self) -> None:
        self.observed, self._answered_at = Observation.of(None), time.monotonic()
        self._was_unreachable = False

    def _overdue(self) -> list[Call]:
        before = time.monotonic() - STALL_SECONDS
        awaited = (c for c in self._unanswered if not (c.may_be_slow and c.is_connected))
        return [c for c in awaited if max(c.started_at, self._answered_at) < before]

    def _after_call(self, running: asyncio.Task[T]) -> None:
        if not running.cancelled():
            running.exception()  # Marks it as seen, for when the caller has left.
        if self._idle_timer:
            self._idle_timer.cancel()
        self._idle_timer = running.get_loop().call_later(IDLE_SECONDS, self.close)
