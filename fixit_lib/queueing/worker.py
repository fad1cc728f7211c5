"""What a queue trigger calls. It tries a message and does what the policy says, until it is done.

Returning makes the host delete the message. Raising spends an attempt, and after the last one the
host moves it to the poison queue. So this raises only when the message itself is at fault.
"""

import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from math import inf
from typing import Any, Final

from . import events, tracing
from .breaker import HeldBack
from .clock import REAL_CLOCK, Clock
from .errors import (
    BadMessage,
    DependencyError,
    NotDue,
    NothingToDo,
    Paced,
    Paused,
    QueueError,
    Rejected,
    TryLater,
    Unavailable,
)
from .job import Job
from .jobs import Jobs
from .message import Delivery, Message, PastFailures
from .pauses import PauseCache
from .poison import endings, notes
from .poison.record import Failure
from .policy import (
    LONGEST_DELAY_SECONDS,
    LONGEST_STAY_SECONDS,
    Fail,
    Finish,
    History,
    Others,
    Requeue,
    StepAside,
    next_step,
    restarts_age,
)
from .reporter import Held, Reporter
from .runner import Runner
from .storage import queues
from .storage.failover import Accounts, patiently
from .text import inert

_TICK_SECONDS: Final = 0.5
_REMINDER_SECONDS: Final = 30  # Between events on an outage, which alerts count.


@dataclass(slots=True)
class _Invocation:
    delivery: Delivery
    job: Job[Any]  # The first on its queue, until another claims the message.
    message: Message | Exception  # Or why it could not be decoded.
    held: Held
    past: PastFailures
    note: Failure | None = None  # On an earlier attempt.
    was_paced: bool = False
    copy_failed_at: float = -inf

    @property
    def held_up_at(self) -> datetime | None:
        return self.message.envelope.held_up_at if isinstance(self.message, Message) else None

    def carry(self, **changes: object) -> None:
        if isinstance(self.message, Message):
            self.message = self.message.carrying(**changes)


class Worker:
    def __init__(
        self, jobs: Jobs, accounts: Accounts, release: str | None, clock: Clock = REAL_CLOCK
    ) -> None:
        self._jobs, self._accounts, self._release, self._clock = jobs, accounts, release, clock
        self._pauses = PauseCache(clock)
        self.runner = Runner(jobs, accounts, clock)
        self._reporter = Reporter(accounts, self.runner.breakers, clock)
        self._reminded_at: dict[str, float] = {}  # For each dependency that is out.

    async def deliver(self, delivery: Delivery) -> None:
        call = await self._begin(delivery)
        self._reporter.hold(call.held)
        try:
            with tracing.processing(delivery, self._trace_of(call)), patiently():
                await self._see_through(call)
        finally:
            self._reporter.release(call.held)
        if call.note:
            with suppress(Unavailable):
                await notes.retract(self._accounts[delivery.account], delivery)

    def close(self) -> None:
        self._reporter.close()

    async def _begin(self, delivery: Delivery) -> _Invocation:
        if (job := self._jobs.owner(delivery.queue)) is None:
            raise BadMessage("unclaimed", f"no job is on {delivery.queue}")
        message: Message | Exception
        due_at, past = delivery.inserted_at, PastFailures()
        try:
            message = self._jobs.codec.decode(job.model, delivery)
        except Exception as error:
            message = error
        else:
            due_at, earlier = message.envelope.due_at, message.envelope.failures
            past = replace(earlier) if earlier else past
        seconds, now = self._clock.seconds(), self._clock.now()
        held = Held(delivery.account, delivery.queue, job.queue, delivery.body, due_at, seconds)
        call = _Invocation(delivery, job, message, held, past)
        if now - max(delivery.inserted_at, due_at) > job.greatest_age / 2:  # No worker took it.
            call.carry(held_up_at=now)
        if delivery.dequeue_count > 1:
            account = self._accounts[delivery.account]
            with suppress(Unavailable):
                async with account.within(2, with_blobs=True):
                    call.note = await notes.read(account, delivery)
        return call

    def _trace_of(self, call: _Invocation) -> dict[str, str]:
        """Return the message's trace headers. One that brought none keeps its first attempt's."""
        if not isinstance(call.message, Message):
            found = self._jobs.labels_in(call.delivery.queue, call.delivery.body)["traceparent"]
        elif found := call.message.envelope.traceparent:
            return call.message.envelope.trace_headers
        found = found or (call.note.traceparent if call.note else None)
        return {"traceparent": found} if found else {}

    async def _see_through(self, call: _Invocation) -> None:
        delivery = call.delivery
        if not isinstance(call.message, Message | QueueError):
            call.message = self._bug(call, call.message)
        while True:
            outcome, others = await self._outcome(call)
            if outcome is None:
                return
            history = History(
                due_at=call.held.due_at,
                greatest_age=call.job.greatest_age,
                held_seconds=self._clock.seconds() - call.held.taken_at,
                others=others,
                can_step_aside=delivery.pop_receipt is not None,
                has_stepped_aside=call.held.is_requeued,
                held_up_at=call.held_up_at,
            )
            step = next_step(outcome, history, now := self._clock.now())
            if isinstance(step, Requeue | StepAside) and restarts_age(outcome, history, now):
                call.carry(held_up_at=now)
            match step:
                case Finish():
                    return
                case Fail(error):
                    await self._note_failure(call, error)
                    raise error.with_traceback(None) from None  # The host logs it five times.
                case Requeue(delay_seconds):
                    if await self._requeue(call, delay_seconds):
                        if not isinstance(outcome, Paced | NotDue):
                            tracing.note_error(outcome)
                        return
                    # Storage is down, so it waits here.
                    await self._clock.sleep(min(delay_seconds, LONGEST_DELAY_SECONDS))
                case StepAside(delay_seconds):
                    if await self._requeue(call, delay_seconds) and not await self._delete(call):
                        return  # The host deletes it. Holding it would leave two on the queue.
            await self._clock.sleep(_TICK_SECONDS)

    async def _outcome(self, call: _Invocation) -> tuple[QueueError | None, Others]:
        """Make one attempt. Return what it raised, and how other messages fare."""
        outcome: QueueError | None = None
        others = Others.UNKNOWN
        try:
            await self._attempt(call)
        except HeldBack as held_back:
            outcome, others = held_back.failure, held_back.others
        except (BadMessage, TryLater, Paused, Paced, NotDue) as error:
            outcome = error
        except Exception as error:
            failure = error if isinstance(error, DependencyError) else self._bug(call, error)
            message = call.message if isinstance(call.message, Message) else call.delivery.body
            outcome, others = await self.runner.assess(call.job, message, failure, call.past)
        call.was_paced |= isinstance(outcome, Paced) and outcome.requeue_seconds is None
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
        envelope = message.envelope
        if envelope.not_before and envelope.not_before > (now := self._clock.now()):
            raise NotDue((envelope.not_before - now).total_seconds())
        call.job = self._jobs.claimant(delivery.queue, message)
        # A verdict stands for the remaining attempts, so that no provider is asked again.
        if (note := call.note) and note.release == self._release:
            raise BadMessage(note.cause, note.reason, note.traceback)
        # After a rewrite the host can no longer delete the message, so it comes back.
        if (
            message.is_provisional
            and delivery.pop_receipt
            and await queues.rewrite(account, delivery, self._jobs.codec.encode(message))
        ):
            return

        def on_start() -> None:
            call.held.waiting_for = None

        with suppress(NothingToDo):
            async with self.runner.slot(call.job, message):
                if call.job.at_once:  # The wait for a slot may have been long.
                    await self._pauses.check(account, call.job.queue)
                await self.runner.run(
                    call.job, message, call.past, on_start, was_paced=call.was_paced
                )
        if envelope.replay_of:
            await endings.mark_ending(self._accounts, envelope.replay_of)

    async def _requeue(self, call: _Invocation, delay_seconds: int) -> bool:
        """Queue a copy, which has all of its attempts left. False if storage does not take it.

        A copy that was given up on may have landed, and its own copies would slow storage further.
        So no other account is tried, and this one not again soon.
        """
        held = call.held
        if self._clock.seconds() < call.copy_failed_at + LONGEST_STAY_SECONDS:
            return False
        try:
            body = await self._body_of_copy(call)
            if len(body.encode()) > queues.room(self._accounts[held.account]):
                return False  # Another producer has left no room for the envelope.
            await self._accounts.send(held.queue, body, delay_seconds, held.account)
        except Unavailable:
            call.copy_failed_at = self._clock.seconds()
            return False
        held.body = body
        self._reporter.note_requeued(held, delay_seconds)
        events.info(
            "message.requeued",
            **self._about(call),
            reason=held.waiting_for,
            delay_seconds=delay_seconds,
        )
        return True

    async def _delete(self, call: _Invocation) -> bool:
        with suppress(Unavailable):
            return await queues.delete(self._accounts[call.delivery.account], call.delivery)
        return False

    async def _body_of_copy(self, call: _Invocation) -> str:
        message, delivery = call.message, call.delivery
        # Redact now, because the copy's new timestamp would make it look later than it is.
        if isinstance(message, BadMessage):
            return await self._jobs.redacted_body(self._accounts[delivery.account], delivery)
        if not isinstance(message, Message):
            return delivery.body
        trace = message.envelope.trace_headers or tracing.trace_headers()
        failures = call.past if call.past.dependencies else None
        return self._jobs.codec.encode(message.carrying(failures=failures, **trace))

    async def _note_failure(self, call: _Invocation, error: BadMessage) -> None:
        failure = Failure(
            cause=error.cause,
            reason=str(error).encode(errors="replace").decode(),
            attempts=call.delivery.dequeue_count,
            queued_at=call.delivery.inserted_at,
            failed_at=self._clock.now(),
            release=self._release,
            traceback=error.traceback,
            traceparent=(self._trace_of(call) or tracing.trace_headers()).get("traceparent"),
        )
        facts = failure.model_dump(exclude={"traceback", "traceparent"})
        events.error("message.failed", **self._about(call), **facts)
        failure = failure.model_copy(update=call.job.about(self._subject(call)))
        with suppress(Unavailable):  # Without a note, the sweep finds the reason or sends it again.
            await notes.write(self._accounts[call.delivery.account], call.delivery, failure)

    def _bug(self, call: _Invocation, error: Exception) -> DependencyError:
        where = "".join(traceback.format_exception(error))[-8000:].encode(errors="replace").decode()
        events.error("worker.bug", **self._about(call), release=self._release, traceback=where)
        verdict = BadMessage("bug", inert(f"a bug: {error!r}"[:500]), where)
        return Rejected(call.job.name, "a bug fails its messages", verdict)

    def _log_outages(self, call: _Invocation, outcome: QueueError | None, others: Others) -> None:
        """Log an outage and its end. An invocation does, since the host keeps no other logs."""
        if outcome is None:
            for name in list(self._reminded_at):
                if (seen := self.runner.breakers[name].observation) and not seen.is_failing:
                    del self._reminded_at[name]
                    events.info("worker.resumed", dependency=name)
        elif isinstance(outcome, DependencyError) and (
            isinstance(outcome, Unavailable) or others is Others.FAIL_TOO
        ):
            name, seconds = outcome.dependency, self._clock.seconds()
            if seconds - self._reminded_at.get(name, -inf) >= _REMINDER_SECONDS:
                self._reminded_at[name] = seconds
                events.warning(
                    "worker.paused",
                    dependency=name,
                    reason=outcome.reason,
                    detail=outcome.detail,
                    **self._about(call),
                )

    def _subject(self, call: _Invocation) -> str | None:
        if isinstance(call.message, Message):
            return call.job.subject_of(call.message.payload)
        return self._jobs.subject_in(call.delivery.queue, call.delivery.body)

    def _about(self, call: _Invocation) -> dict[str, Any]:
        return {"queue": call.delivery.queue, **call.job.about(self._subject(call))}
