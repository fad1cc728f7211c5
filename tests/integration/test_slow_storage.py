"""Storage that is slow, but alive."""

import json
from datetime import timedelta

import pytest

from fixit_lib.queueing.clock import now
from fixit_lib.queueing.errors import Unavailable
from fixit_lib.queueing.storage import blobs, failover
from tests.harness.samples import task_message
from tests.harness.stepped import Rig, worker_of
from tests.harness.system import run_sql


async def test_a_worker_waits_for_a_write_that_a_caller_would_give_up_on(
    wire, cable, storage, monkeypatch
):
    monkeypatch.setattr(failover, "_BUDGET_SECONDS", 0.2)
    rig = Rig(wire(FixitStorage=cable.connection_string))
    await blobs.create_container(rig.services.accounts["primary"], "journal")
    cable.blob.mode, cable.blob.delay_seconds = "slow", 0.4
    rig.put(task_message())
    await rig.drain(within_seconds=5)
    assert len(storage.names("journal")) == 1
    with pytest.raises(Unavailable):
        await rig.services.accounts.write(lambda account, _: blobs.probe(account), with_blobs=True)


async def test_a_slow_account_makes_one_copy_of_a_message_and_not_two(
    wire, cable, storage, secondary, delivery, monkeypatch
):
    monkeypatch.setattr(failover, "_BUDGET_SECONDS", 0.2)
    both = {"FixitStorageSecondary": secondary.connection_string}
    services = wire(FixitStorage=cable.connection_string, **both)
    cable.queue.mode, cable.queue.delay_seconds = "slow", 0.3
    storage.put("fixits", "Another")
    early = json.loads(task_message().encode()) | {"$not_before": str(now() + timedelta(hours=1))}
    await worker_of(services).deliver(delivery(json.dumps(early)))
    assert (storage.depth("fixits"), secondary.depth("fixits")) == (2, 0)


async def test_a_copy_whose_answer_is_lost_is_not_sent_again_and_again(wire, sqlite):
    rig, tries = Rig(wire()), []

    async def lose_the_answer(queue, *_):
        tries.append(queue)
        raise Unavailable("storage", "the connection failed")

    rig.services.accounts.send = lose_the_answer
    run_sql(sqlite, "DROP TABLE tasks")
    rig.put(task_message())
    await rig.advance(minutes=9)
    assert tries == ["fixits"] * 4  # Every two minutes.
