"""Publishes what one worker process holds and meets, beside the work, so that none waits for it."""

import asyncio
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final, NamedTuple
from uuid import uuid4

from . import reports
from .breaker import Breaker
from .clock import Clock
from .errors import Unavailable
from .message import AccountName
from .reports import Evidence, Hidden, Report
from .storage.failover import Accounts

_LEASE: Final = timedelta(minutes=10)  # The host's. It hides a dead worker's messages this long.
_SLACK: Final = timedelta(seconds=30)


@dataclass(eq=False)
class Held:
    """A message in an invocation."""

    account: AccountName
    queue: str
    job_queue: str  # Without the number of a numbered queue.
    body: str
    due_at: datetime
    taken_at: float
    waiting_for: str | None = None  # None while it runs, or waits for its turn to.
    is_requeued: bool = False


class _Unfinished(NamedTuple):
    job_queue: str
    what: str
    is_over: Callable[[], bool]


_invocation: Final = ContextVar[tuple["Reporter", Held] | None]("invocation", default=None)


def still_running(what: str, is_over: Callable[[], bool]) -> None:
    """Say that the handler has given up on work which may yet take effect, such as a commit.

    A pause then waits until `is_over()`, or fails and quotes `what`. Outside a handler, this does
    nothing.
    """
    if current := _invocation.get():
        reporter, held = current
        reporter.note_unfinished(_Unfinished(held.job_queue, what, is_over))


class _Published(NamedTuple):
    summary: object
    observed_at: datetime | None
    at_seconds: float


class Reporter:
    def __init__(self, accounts: Accounts, breakers: Mapping[str, Breaker], clock: Clock) -> None:
        self._accounts, self._breakers, self._clock = accounts, breakers, clock
        self._process = uuid4().hex
        self._held: set[Held] = set()
        self._unfinished: list[_Unfinished] = []
        self._requeued: dict[int, Hidden] = {}  # By a hash of the body.
        self._published: dict[str, _Published] = {}
        self._was_waiting_at: dict[str, datetime] = {}  # By queue.
        self._has_news = False
        self._publisher: asyncio.Task[None] | None = None

    def hold(self, held: Held) -> None:
        """Report on the current invocation's message, until `release`."""
        self._held.add(held)
        self._requeued.pop(hash(held.body), None)
        if self._publisher is None or self._publisher.done():
            self._publisher = asyncio.create_task(self._publish_while_busy())
        _invocation.set((self, held))

    def release(self, held: Held) -> None:
        _invocation.set(None)
        self._held.remove(held)
        self._has_news = True

    def note_unfinished(self, work: _Unfinished) -> None:
        self._unfinished.append(work)

    def close(self) -> None:
        if self._publisher:
            self._publisher.cancel()

    def note_requeued(self, held: Held, delay_seconds: int) -> None:
        held.is_requeued = True
        until = self._clock.now() + timedelta(seconds=delay_seconds) + _SLACK
        self._requeued[hash(held.body)] = _hidden(held, until)

    async def _publish_while_busy(self) -> None:
        while self._held or self._unfinished or self._has_news:
            await self._clock.sleep(reports.TICK_SECONDS)
            self._has_news = False
            try:
                await self._publish_report()
                await self._publish_evidence()
            except Unavailable:
                self._has_news = True

    async def _publish_report(self) -> None:
        report = self._report()
        if report.hidden or report.running_on or self._process in self._published:
            summary = {(h.queue, h.waiting_for, h.oldest_submitted_at) for h in report.hidden}
            work = report.running_on, report.unfinished
            renew_seconds = (
                reports.HEARTBEAT_SECONDS if report.running_on else reports.RENEW_SECONDS
            )
            await self._publish(self._process, report, (summary, work), renew_seconds)
        if not (report.hidden or report.running_on):
            self._published.pop(self._process, None)

    async def _publish_evidence(self) -> None:
        for name, breaker in list(self._breakers.items()):
            if seen := breaker.observation:
                rejected = {"in_doubt": {*breaker.in_doubt}, "singled_out": {*breaker.singled_out}}
                evidence = Evidence.model_validate(dict(seen) | rejected)
                summary = (seen.state, seen.reason, rejected)
                await self._publish(name, evidence, summary, reports.RENEW_SECONDS)

    async def _publish(
        self, name: str, document: Evidence | Report, summary: object, renew_seconds: float
    ) -> None:
        """Publish a document at once if its summary changed, and else every `renew_seconds`."""
        last, seconds = self._published.get(name), self._clock.seconds()
        if last and last.summary == summary:
            if last.observed_at == document.observed_at:
                return
            if seconds < last.at_seconds + renew_seconds:
                self._has_news = True  # Another instance may have published something else.
                return
        await reports.publish(self._accounts, name, document)
        self._published[name] = _Published(summary, document.observed_at, seconds)

    def _report(self) -> Report:
        time, long_ago = self._clock.now(), self._clock.seconds() - reports.LONG_SECONDS
        self._was_waiting_at |= {held.queue: time for held in self._held if held.waiting_for}
        # While a queue is stuck, its copies stay at the back, where no peek reaches them.
        stuck = {queue for queue, at in self._was_waiting_at.items() if time < at + _SLACK}
        self._requeued = {
            key: copy
            for key, copy in self._requeued.items()
            if time < copy.hidden_until or copy.queue in stuck
        }
        held = [each for each in self._held if each.taken_at <= long_ago and not each.is_requeued]
        soon = time + 2 * _SLACK  # By when this report is renewed, if there is still cause to.
        groups: dict[object, list[Hidden]] = {}
        for each in (*self._requeued.values(), *(_hidden(h, time + _LEASE) for h in held)):
            groups.setdefault((each.account, each.queue, each.waiting_for), []).append(each)
        hidden = (
            min(group, key=lambda each: each.oldest_submitted_at).model_copy(
                update={"hidden_until": max(soon, *(each.hidden_until for each in group))}
            )
            for group in groups.values()
        )
        self._unfinished = [each for each in self._unfinished if not each.is_over()]
        running = [each.job_queue for each in held if not each.waiting_for]
        return Report(
            observed_at=time,
            hidden=tuple(hidden),
            running_on=frozenset([*running, *(each.job_queue for each in self._unfinished)]),
            unfinished=frozenset(each.what for each in self._unfinished),
        )


def _hidden(held: Held, until: datetime) -> Hidden:
    return Hidden(
        account=held.account,
        queue=held.queue,
        waiting_for=held.waiting_for,
        oldest_submitted_at=held.due_at,
        hidden_until=until,
    )
