"""Storage that is slow, but alive."""

import pytest

from fixit_lib.queueing.errors import Unavailable
from fixit_lib.queueing.storage import blobs, failover
from fixit_lib.tasks.message import TaskMessage
from tests.harness.samples import task_message
from tests.harness.stepped import Rig


async def probe(services):
    await services.accounts.write(lambda account, _: blobs.probe(account), with_blobs=True)


async def test_a_worker_waits_for_a_write_that_a_caller_would_give_up_on(wire, cable, monkeypatch):
    monkeypatch.setattr(failover, "_BUDGET_SECONDS", 0.2)
    rig = Rig(wire(FixitStorage=cable.connection_string))

    @rig.services.job("slow-writes")
    async def write(message: TaskMessage) -> None:
        await probe(rig.services)

    await blobs.probe(rig.services.accounts["primary"])
    cable.blob.mode, cable.blob.delay_seconds = "slow", 0.4
    rig.restart()
    rig.put(task_message(), queue="slow-writes")
    await rig.drain(within_seconds=5)
    assert rig.poison == []
    with pytest.raises(Unavailable):
        await probe(rig.services)
