"""What a queue trigger calls. It tries a message and does what the policy says, until it is done.

Returning makes the host delete the message. Raising spends an attempt, and after the last one the
host moves it to the poison queue. So this raises only when the message itself is at fault.
"""

import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from math import inf
from typing import Any, Final, Generic

from . import events, sightings
from .breaker import HeldBack
from .clock import REAL_CLOCK, Clock
from .errors import (
    AppError,
    BadMessage,
    DependencyError,
    NothingToDo,
    Paused,
    Rejected,
    TryLater,
    Unavailable,
)
from .job import C, Job, Jobs
from .message import Delivery, Message
from .pauses import PauseCache
from .poison import endings, notes
from .poison.record import Failure
from .policy import Fail, Finish, History, Others, Requeue, StepAside, next_step, restarts_age
from .reporter import Held, Reporter
from .runner import PastFailures, Runner
from .storage import queues
from .storage.failover import Accounts, patiently
from .text import inert

_TICK_SECONDS: Final = 0.5
_REMINDER_SECONDS: Final = 30  # Between events on an outage, which alerts count.


@dataclass
class _Invocation:
    delivery: Delivery
    job: Job[Any, Any]  # The first on its queue, until another claims the message.
    message: Message | Exception  # Or why it could not be decoded.
    held: Held
    past: PastFailures = field(default_factory=PastFailures)
    note: Failure | None = None  # On an earlier attempt.

    def mark_held_up(self, now: datetime) -> None:
        if isinstance(self.message, Message):
            self.message = self.message.model_copy(update={"held_up_at": now})


class Worker(Generic[C]):
    def __init__(
        self, jobs: Jobs[C], context: C, accounts: Accounts, release: str, clock: Clock = REAL_CLOCK
    ) -> None:
        self._jobs, self._accounts, self._release, self._clock = jobs, accounts, release, clock
        self._pauses = PauseCache(clock)
        self._runner = Runner(jobs, context, accounts, clock)
        self._reporter = Reporter(accounts, self._runner.breakers, clock)
        self._reminded_at: dict[str, float] = {}  # For each dependency that is out.

    async def deliver(self, delivery: Delivery) -> None:
        call = await self._begin(delivery)
        with self._reporter.holding(call.held), patiently():
            while True:
                outcome, others = await self._outcome(call)
                history = History(
                    submitted_at=call.held.submitted_at,
                    greatest_age=call.job.greatest_age,
                    held_seconds=self._clock.seconds() - call.held.taken_at,
                    others=others,
                    has_stepped_aside=call.held.is_requeued,
                    held_up_at=getattr(call.message, "held_up_at", None),
                )
                step = next_step(outcome, history, now := self._clock.now())
                if isinstance(step, Requeue | StepAside) and restarts_age(outcome, history, now):
                    call.mark_held_up(now)
                match step:
                    case Finish():
                        break
                    case Fail(error):
                        await self._note_failure(call, error)
                        raise error
                    case Requeue(delay_seconds):
                        if await self._requeue(call, delay_seconds):
                            break
                        await self._clock.sleep(delay_seconds)  # Storage is down, so it waits here.
                    case StepAside(delay_seconds):
                        if await self._requeue(call, delay_seconds) and delivery.pop_receipt:
                            with suppress(Unavailable):  # Then the host deletes it in the end.
                                await queues.delete(self._accounts[delivery.account], delivery)
                await self._clock.sleep(_TICK_SECONDS)
        if call.note:
            with suppress(Unavailable):
                await notes.retract(self._accounts[delivery.account], delivery)

    async def _begin(self, delivery: Delivery) -> _Invocation:
        if (job := self._jobs.owner(delivery.queue)) is None:
            raise BadMessage("unclaimed", f"no job is on {delivery.queue}")
        message: Message | Exception
        try:
            message = self._jobs.decode(delivery)
        except Exception as error:
            message = error
        submitted_at = (
            message.submitted_at if isinstance(message, Message) else delivery.inserted_at
        )
        held = Held(
            delivery.account,
            delivery.queue,
            job.queue,
            delivery.body,
            submitted_at,
            self._clock.seconds(),
        )
        call = _Invocation(delivery, job, message, held)
        if self._clock.now() - delivery.inserted_at > job.greatest_age / 2:  # No worker took it.
            call.mark_held_up(self._clock.now())
        if not isinstance(message, Message | AppError):
            call.message = self._bug(call, message)
        if delivery.dequeue_count > 1:
            account = self._accounts[delivery.account]
            with suppress(Unavailable):
                async with account.within(2, with_blobs=True):
                    call.note = await notes.read(account, delivery)
            await sightings.note(account, self._jobs, delivery.queue, delivery.body)
        return call

    async def _outcome(self, call: _Invocation) -> tuple[AppError | None, Others]:
        """Makes one attempt. Returns what it raised, and how other messages fare."""
        outcome: AppError | None = None
        others = Others.UNKNOWN
        try:
            await self._attempt(call)
        except HeldBack as held_back:
            outcome, others = held_back.failure, held_back.others
        except (BadMessage, TryLater, Paused) as error:
            outcome = error
        except Exception as error:
            failure = error if isinstance(error, DependencyError) else self._bug(call, error)
            message = call.message if isinstance(call.message, Message) else call.delivery.body
            outcome, others = await self._runner.assess(call.job, message, failure, call.past)
        call.held.waiting_for = str(outcome) if outcome else None
        self._log_outages(call, outcome, others)
        return outcome, others

    async def _attempt(self, call: _Invocation) -> None:
        delivery, message = call.delivery, call.message
        account = self._accounts[delivery.account]
        await self._pauses.check(account, call.job.queue)
        if call.held.is_requeued:
            return
        if isinstance(message, Exception):
            raise message.with_traceback(None)
        call.job = self._jobs.claimant(delivery.queue, message)
        # A verdict stands for the remaining attempts, so that no provider is asked again.
        if (note := call.note) and note.release == self._release:
            raise BadMessage(note.cause, note.reason, note.traceback)
        # Some messages take their id from the queue's, which a poison copy would lose. So the id is
        # first written into the message. The host can then no longer delete it, and it comes back.
        if (
            delivery.pop_receipt
            and message.lacks_id(delivery.body)
            and await queues.rewrite(account, delivery, message.encode())
        ):
            return

        def on_start() -> None:
            call.held.waiting_for = None

        with suppress(NothingToDo):
            async with self._runner.slot(call.job, message):
                await self._pauses.check(account, call.job.queue)  # The wait may have been long.
                await self._runner.run(call.job, message, call.past, on_start)
        if message.replay_of:
            await endings.mark(self._accounts, message.replay_of)

    async def _requeue(self, call: _Invocation, delay_seconds: int) -> bool:
        """Queues a copy, which has all of its attempts left. False if storage does not take it."""
        held = call.held
        try:
            held.body = await self._body_of_copy(call)
            account = await self._accounts.send(held.queue, held.body, delay_seconds)
        except Unavailable:
            return False
        self._reporter.note_requeued(held, account, delay_seconds)
        await sightings.note(
            self._accounts[account], self._jobs, held.queue, held.body, delay_seconds
        )
        events.info(
            "message.requeued",
            **self._about(call),
            reason=held.waiting_for,
            delay_seconds=delay_seconds,
        )
        return True

    async def _body_of_copy(self, call: _Invocation) -> str:
        message, delivery = call.message, call.delivery
        if isinstance(message, BadMessage):  # The redactor goes by its age, which a copy loses.
            return await self._jobs.redacted_body(self._accounts[delivery.account], delivery)
        return message.encode() if isinstance(message, Message) else delivery.body

    async def _note_failure(self, call: _Invocation, error: BadMessage) -> None:
        failure = Failure(
            cause=error.cause,
            reason=str(error),
            attempts=call.delivery.dequeue_count,
            queued_at=call.delivery.inserted_at,
            failed_at=self._clock.now(),
            release=self._release,
            traceback=error.traceback,
        )
        events.error(
            "message.failed", **self._about(call), **failure.model_dump(exclude={"traceback"})
        )
        failure = failure.model_copy(update=self._jobs.about(call.message))
        with suppress(Unavailable):  # Without a note, the sweep finds the reason or sends it again.
            await notes.write(self._accounts[call.delivery.account], call.delivery, failure)

    def _bug(self, call: _Invocation, error: Exception) -> DependencyError:
        where = "".join(traceback.format_exception(error))[-8000:].encode(errors="replace").decode()
        events.error("worker.bug", **self._about(call), release=self._release, traceback=where)
        verdict = BadMessage("bug", inert(f"a bug: {error!r}"[:500]), where)
        return Rejected(call.job.name, "a bug fails its messages", verdict)

    def _log_outages(self, call: _Invocation, outcome: AppError | None, others: Others) -> None:
        """The invocations that meet an outage log it, since the host keeps only their logs."""
        seconds = self._clock.seconds()
        if isinstance(outcome, DependencyError) and (
            isinstance(outcome, Unavailable) or others is Others.FAIL_TOO
        ):
            name = outcome.dependency
            if seconds - self._reminded_at.get(name, -inf) >= _REMINDER_SECONDS:
                self._reminded_at[name] = seconds
                events.warning(
                    "worker.paused",
                    dependency=name,
                    reason=outcome.reason,
                    detail=outcome.detail,
                    **self._about(call),
                )
        elif outcome is None:
            for name in list(self._reminded_at):
                if (seen := self._runner.breakers[name].observation) and not seen.is_failing:
                    del self._reminded_at[name]
                    events.info("worker.resumed", dependency=name)

    def _about(self, call: _Invocation) -> dict[str, Any]:
        delivery, subject = call.delivery, self._jobs.subject
        if isinstance(call.message, Message):
            return {"queue": delivery.queue, **self._jobs.about(call.message)}
        return {
            "queue": delivery.queue,
            subject: self._jobs.legible(delivery.queue, delivery.body)[subject],
        }
