"""A task is called missing only when that is certain, and accepted only when it has no record."""

import asyncio
import json
from datetime import timedelta

import pytest

from fixit_lib.actions import lookup, query
from fixit_lib.domain.tasks import Caller
from fixit_lib.jobs import JOBS
from fixit_lib.operations.monitor import _empty_retired, monitor
from fixit_lib.operations.recovery import recover
from fixit_lib.queueing import sightings
from fixit_lib.queueing.clock import now
from fixit_lib.queueing.errors import BadMessage, Unavailable
from fixit_lib.queueing.poison.filters import Filter
from fixit_lib.queueing.poison.records import open_records
from fixit_lib.queueing.poison.sweep import sweep
from fixit_lib.queueing.worker import Worker
from fixit_lib.storage import journal, receipts
from tests.harness.desk import act
from tests.harness.samples import task_message


@pytest.fixture
def state(wire, monkeypatch):
    monkeypatch.setattr(lookup, "_STATUS_SECONDS", 30)
    monkeypatch.setattr(query, "QUICK_SECONDS", 30)

    async def look(message, **env):
        return type(await lookup.status(wire(**env), Caller("ana"), message.task_id)).__name__

    return look


def others(count):
    return [task_message().encode() for _ in range(count)]


async def test_a_task_that_is_nowhere_is_missing_also_beside_others(state, storage):
    lost = task_message()
    assert await state(lost) == "Missing"
    storage.put("fixits", *others(5), "junk")
    assert await state(lost) == "Missing"
    storage.put("fixits", lost.encode())
    assert await state(lost) == "Accepted"


@pytest.mark.parametrize("place", ["held", "put off", "behind 32", "fixits-3", "fixits-poison"])
async def test_a_task_that_a_peek_does_not_show_is_not_missing(state, storage, place):
    message = task_message()
    storage.put("fixits", *others(32 if place == "behind 32" else 0))
    queue = storage.queues.get_queue_client("fixits")
    if place.startswith("fixits"):
        storage.put("fixits-3")
        storage.put(place, message.encode())
    else:
        queue.send_message(message.encode(), visibility_timeout=300 if place == "put off" else None)
    if place == "held":
        queue.receive_message(visibility_timeout=300)
    storage.put("fixits", *others(2))
    assert await state(message) == "Accepted"


async def test_nothing_is_missing_while_the_database_or_the_queues_are_down(state, cable):
    assert await state(task_message(), FIXIT_DATABASE_URL="") == "Accepted"
    cable.queue.mode = "refuse"
    assert await state(task_message(), FixitStorage=cable.connection_string) == "Accepted"


async def test_a_timeout_is_not_taken_for_no_record(wire, state, storage, cable, monkeypatch):
    message = task_message(resends=3)
    storage.put("fixits-poison", message.encode())
    await sweep(wire().accounts["primary"], JOBS)
    assert await state(message) == "PoisonRecord"
    monkeypatch.setattr(lookup, "_STATUS_SECONDS", 1)
    cable.blob.mode = "hang"
    with pytest.raises(Unavailable, match="storage"):
        await state(message, FixitStorage=cable.connection_string)


@pytest.fixture
def minutes_pass(wire, storage, monkeypatch):
    """With a round of the timer in each, on a queue that always has a message out of sight."""
    storage.put("fixits")
    storage.queues.get_queue_client("fixits").send_message(others(1)[0], visibility_timeout=300)
    ahead, account = timedelta(), wire().accounts["primary"]
    monkeypatch.setattr(sightings, "now", lambda: now() + ahead)
    monkeypatch.setattr(sightings, "_LOOKS", 1)

    async def advance(minutes, step=1):
        nonlocal ahead
        for _ in range(minutes // step):
            ahead += timedelta(minutes=step)
            await sightings.note_flow(account, JOBS)

    return advance


async def test_a_lost_task_is_missing_on_a_busy_queue_once_a_lease_has_passed(
    state, wire, minutes_pass
):
    lost, keyed = task_message(), task_message()
    await receipts.claim(wire().accounts["primary"], keyed)
    await monitor(wire())
    await minutes_pass(1)
    assert await state(lost) == "Accepted"
    await minutes_pass(11)
    assert await state(lost) == "Accepted"
    await minutes_pass(4, step=2)
    assert [await state(lost), await state(keyed)] == ["Missing", "Missing"]
    assert await state(task_message()) == "Accepted"


async def test_a_lost_task_is_missing_once_the_timer_has_seen_the_whole_queue(
    state, storage, minutes_pass
):
    lost, queue = task_message(), storage.queues.get_queue_client("fixits")
    assert await state(lost) == "Accepted"
    queue.clear_messages()
    await minutes_pass(2)
    queue.send_message(others(1)[0], visibility_timeout=300)
    assert await state(lost) == "Missing"
    storage.put("fixits-poison", *others(33))
    assert await state(lost) == "Accepted"


def test_the_timer_follows_a_backlog_that_moves_and_waits_out_each_lease():
    start, flow, passed = now(), sightings._Flow(), {}
    for minute in range(30, 60):
        look = sightings._Look(*(start + timedelta(minutes=m) for m in (minute, minute - 5)))
        flow = flow.after(look, has_seen_all=False)
        passed[minute] = (flow.left_before - start) / timedelta(minutes=1)
    assert passed[46] < 0
    assert (passed[47], passed[59]) == (25, 37)


@pytest.mark.parametrize("doubt", ["backlog", "one look"])
async def test_time_proves_nothing_while_the_queue_is_not_seen_to_flow(
    state, storage, minutes_pass, doubt
):
    message = task_message()
    assert await state(message) == "Accepted"
    storage.put("fixits", *others(1 if doubt == "backlog" else 0))
    await minutes_pass(40, step=10 if doubt == "backlog" else 40)
    assert await state(message) == "Accepted"


@pytest.mark.parametrize(
    "way", ["put off", "delivered again", "resent", "replayed", "recovered", "moved"]
)
async def test_a_task_that_goes_round_again_is_not_missing(
    state, wire, storage, delivery, minutes_pass, way
):
    services, message = wire(), task_message(resends=3 if way == "replayed" else 0)
    await minutes_pass(2)
    await state(message)
    await minutes_pass(16, step=4)
    assert await state(message) == "Missing"
    worker = Worker(JOBS, services, services.accounts, "test")
    if way == "put off":
        await worker.deliver(delivery(json.dumps(json.loads(message.encode()) | {"version": 99})))
    elif way == "delivered again":
        invalid = json.dumps(json.loads(message.encode()) | {"title": ""})
        with pytest.raises(BadMessage):
            await worker.deliver(delivery(invalid, attempt=2))
    elif way == "moved":
        storage.put("fixits-3", message.encode())
        await _empty_retired(services, services.accounts["primary"])
    elif way == "recovered":
        await journal.note_stored(services.accounts, [message])
        await recover(services, now())
    else:
        storage.put("fixits-poison", message.encode())
        poison = await open_records(services.accounts, JOBS)
        await act(poison, "replay", await poison.matching(Filter()))
    storage.queues.get_queue_client("fixits").receive_message(visibility_timeout=300)
    assert await state(message) == "Accepted"


async def test_a_task_is_not_missing_because_its_sighting_could_not_be_written(
    state, wire, storage, monkeypatch
):
    account, earlier = wire().accounts["primary"], now() - timedelta(hours=1)
    message = task_message(submitted_at=earlier)
    await sightings.announce(account, JOBS, "fixits", message.encode(), -3600)
    storage.put("fixits", message.encode())  # A worker's copy.
    await sightings.note_flow(account, JOBS)
    storage.queues.get_queue_client("fixits").receive_message(visibility_timeout=300)
    assert await state(message) == "Accepted"

    async def too_slow(*_):
        raise Unavailable("storage", "too slow")

    storage.put("fixits-poison", (failed := task_message(resends=3)).encode())
    poison = await open_records(wire().accounts, JOBS)
    monkeypatch.setattr(sightings, "_write", too_slow)
    with pytest.raises(Unavailable):
        await act(poison, "replay", await poison.matching(Filter()))
    assert await state(failed) == "PoisonRecord"


async def test_a_submit_with_the_same_key_renews_its_receipt(wire):
    account, message = wire().accounts["primary"], task_message()
    await receipts.claim(account, message)
    first = await receipts.last_claimed_at(account, message.task_id)
    await asyncio.sleep(1.1)  # Storage gives whole seconds.
    assert not await receipts.claim(account, message.model_copy(update={"title": "Other"}))
    assert await receipts.last_claimed_at(account, message.task_id) == first
    assert await receipts.claim(account, message)
    assert await receipts.last_claimed_at(account, message.task_id) > first
