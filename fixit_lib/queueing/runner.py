"""Calls a job's handler behind the circuit breakers, and works out whose fault a failure is."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Final, Generic

from . import reports
from .breaker import Breaker
from .clock import Clock
from .errors import DependencyError, Rejected, Unavailable
from .job import C, Job, Jobs
from .message import Message
from .policy import Others
from .storage.failover import Accounts
from .text import inert

_LONGEST_BACKOFF_SECONDS: Final = 10  # For what no job declares: storage, or a job's own code.
_FAILURES_TO_BLAME: Final = 3  # Of one message, by timeouts say, while most others succeed.
_MOST_LONE_BUGS: Final = 3  # More in a row are taken for an outage, whatever the probe says.


@dataclass
class PastFailures:
    """What one invocation has met so far."""

    dependencies: set[str] = field(default_factory=set)  # Declared or not.
    was_rejected_alone: bool = False  # It was rejected, and then a probe succeeded.
    failures_alone: int = 0  # Between each and the one before, most other messages succeeded.
    totals: tuple[int, int] | None = None  # The breaker's successes and failures at the last one.


class Runner(Generic[C]):
    """A job's own code has a breaker too, under the job's name. Bugs and time limits trip it."""

    def __init__(self, jobs: Jobs[C], context: C, accounts: Accounts, clock: Clock) -> None:
        self._jobs, self._context, self._accounts, self._clock = jobs, context, accounts, clock
        declared = [need for job in jobs for need in job.needs]
        self.breakers = {
            n.name: Breaker(n.name, n.longest_backoff_seconds, clock) for n in declared
        }
        self._probes = {each.name: each.probe for each in (*declared, *jobs) if each.probe}
        self._slots: dict[object, asyncio.Semaphore] = {}
        self._restoring: asyncio.Task[None] | None = None

    def slot(self, job: Job[C, Any], message: Message) -> asyncio.Semaphore:
        """Apart for each set of dependencies, so that one that hangs holds up no other."""
        key = (job, *job.also_needs(message))
        if key not in self._slots:
            self._slots[key] = asyncio.Semaphore(job.at_once)
        return self._slots[key]

    async def run(
        self, job: Job[C, Any], message: Message, past: PastFailures, on_start: Callable[[], object]
    ) -> None:
        """Raises what the handler does, or `HeldBack`."""
        if not job.probe:
            await self._restore_doubts()
        names = {
            job.name,
            *(n.name for n in job.needs),
            *job.also_needs(message),
            *past.dependencies,
        }
        needed = {
            self._breaker(name): self._recipient(job, message, name) for name in sorted(names)
        }
        with ExitStack() as admitted:
            for breaker, recipient in needed.items():
                admitted.enter_context(breaker.admit(job.name, recipient))
            on_start()
            try:
                async with asyncio.timeout(job.time_limit.total_seconds()) as limit:
                    await job.handler(self._context, message)
            except TimeoutError:
                if not limit.expired():
                    raise
                raise Unavailable(job.name, "it ran past its time limit") from None
        for breaker, recipient in needed.items():
            breaker.note_success(recipient)

    async def assess(
        self, job: Job[C, Any], message: Message | str, failure: DependencyError, past: PastFailures
    ) -> tuple[DependencyError, Others]:
        """Notes a failure. Returns it, or the outage that it is part of, and how others fare."""
        breaker = self._breaker(failure.dependency)
        past.dependencies.add(breaker.name)
        if not isinstance(failure, Rejected):
            breaker.note_outage(failure)
            return failure, _others_since_last_failure(breaker, past)

        probe, recipient = (
            self._probes.get(breaker.name),
            self._recipient(job, message, breaker.name),
        )
        if probe and (outage := await self._probe(breaker, probe)):
            past.was_rejected_alone = False
            return outage, Others.FAIL_TOO
        if probe and breaker.name != job.name:  # A dependency's probe is as good as a message.
            breaker.note_working()
            is_second, past.was_rejected_alone = past.was_rejected_alone, True
            return failure, Others.KEEP_SUCCEEDING if is_second else Others.SUCCEED_NOW

        await self._restore_doubts()
        # A job's probe can't run all of its code, so it vouches for only a few bugs in a row.
        if probe and breaker.doubts(recipient) and len(breaker.in_doubt) <= _MOST_LONE_BUGS:
            breaker.note_working()
            return failure, Others.KEEP_SUCCEEDING
        return failure, breaker.note_rejection(failure, recipient)

    async def _probe(
        self, breaker: Breaker, probe: Callable[[C], Awaitable[None]]
    ) -> DependencyError | None:
        """None if it succeeds. One runs at a time, and those in line share its failure."""
        async with breaker.probing:
            if breaker.recent_outage:
                return breaker.recent_outage
            try:
                await probe(self._context)
            except DependencyError as failure:
                outage = Unavailable(failure.dependency, failure.reason, failure.detail)
            except Exception as error:
                outage = Unavailable(
                    breaker.name, "a bug fails every message", inert(repr(error)[:500])
                )
            else:
                return None
            self._breaker(outage.dependency).note_outage(outage)
            return outage

    def _breaker(self, name: str) -> Breaker:
        if name not in self.breakers:
            self.breakers[name] = Breaker(name, _LONGEST_BACKOFF_SECONDS, self._clock)
        return self.breakers[name]

    def _recipient(self, job: Job[C, Any], message: Message | str, dependency: str) -> str:
        """A body that a bug kept from being decoded stands for itself."""
        if isinstance(message, str):
            return message
        if job.recipient and dependency != job.name:
            return job.recipient(message)
        return str(self._jobs.about(message)[self._jobs.subject])

    async def _restore_doubts(self) -> None:
        """Once in a process. On a quiet day, no instance lives to see two messages."""

        async def restore() -> None:
            for name, seen in (await reports.read_board(self._accounts, 2)).dependencies.items():
                self._breaker(name).restore(seen.in_doubt, seen.singled_out)

        self._restoring = self._restoring or asyncio.create_task(restore())
        await asyncio.shield(self._restoring)


def _others_since_last_failure(breaker: Breaker, past: PastFailures) -> Others:
    """Tells one message that always times out from a dependency that comes and goes."""
    if past.totals:
        succeeded, failed = breaker.successes - past.totals[0], breaker.failures - past.totals[1]
        if succeeded >= failed:
            past.failures_alone += 1
    past.totals = (breaker.successes, breaker.failures)
    return Others.KEEP_SUCCEEDING if past.failures_alone >= _FAILURES_TO_BLAME else Others.UNKNOWN
