"""Storage that is slow, but alive."""

import pytest

from fixit_lib.queueing.errors import Unavailable
from fixit_lib.queueing.storage import blobs, failover
from tests.harness.samples import task_message
from tests.harness.stepped import Rig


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
