"""Receipts bind an Idempotency-Key, through the task's id, to what was first submitted with it."""

from datetime import datetime
from uuid import UUID

from fixit_lib.domain.messages import TaskMessage
from fixit_lib.domain.names import RECEIPTS
from fixit_lib.domain.spelling import name_digest
from fixit_lib.queueing.storage import blobs, listings
from fixit_lib.queueing.storage.account import Account


async def claim(account: Account, message: TaskMessage, *, replace: bool = False) -> bool:
    """False if the key stands for other content, or for the task of a former holder of the name.

    A receipt does not say that a send followed.
    """
    name, content = str(message.task_id), message.content_hash.encode()
    # A digest, since a receipt is kept for good, also after its sender is erased.
    who = {"creator": name_digest(str(message.creator_id))} if message.creator_id else {}
    if await blobs.put(account, RECEIPTS, name, content, overwrite=replace, metadata=who):
        return True
    receipt = await blobs.get(account, RECEIPTS, name)
    if receipt and (receipt.data != content or (receipt.metadata or who) != who):
        return False
    return await blobs.put(account, RECEIPTS, name, content, metadata=who)  # This renews its time.


async def last_claimed_at(account: Account, task_id: UUID) -> datetime | None:
    found, _ = await listings.entries(account, RECEIPTS, str(task_id), None, 1)
    return found[0].written_at if found else None
