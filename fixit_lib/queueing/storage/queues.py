"""Queue requests. A missing queue reads as empty, and a write makes it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Final, TypeVar

from azure.core.exceptions import HttpResponseError, ResourceExistsError, ResourceNotFoundError

from ..clock import now
from ..message import Delivery
from .account import Account

if TYPE_CHECKING:
    from azure.storage.queue import QueueMessage

T = TypeVar("T")

BATCH: Final = 32  # The most that a peek or a receive gives.

_NEVER_EXPIRE: Final = -1
_LEASE_SECONDS: Final = 30
_PROBE_QUEUE: Final = "write-probe"


async def create(account: Account, queue: str) -> None:
    async with account.within():
        with suppress(ResourceExistsError):
            await account.queue(queue).create_queue()


async def send(account: Account, queue: str, body: str, delay_seconds: int = 0) -> None:
    options = {"time_to_live": _NEVER_EXPIRE, "visibility_timeout": delay_seconds or None}
    await _write(account, queue, partial(account.queue(queue).send_message, body, **options))


async def probe(account: Account) -> None:
    """A real write, since a full or read-only account still answers reads."""
    client = account.queue(_PROBE_QUEUE)
    sent = await _write(account, _PROBE_QUEUE, partial(client.send_message, "x", time_to_live=60))
    await _if_still_held(account, partial(client.delete_message, sent))


async def metadata(account: Account, queue: str) -> dict[str, str]:
    async with account.within():
        with suppress(ResourceNotFoundError):
            return (await account.queue(queue).get_queue_properties()).metadata or {}
    return {}


async def set_metadata(account: Account, queue: str, values: dict[str, str]) -> None:
    await _write(account, queue, partial(account.queue(queue).set_queue_metadata, values))


async def _write(account: Account, queue: str, request: Callable[[], Awaitable[T]]) -> T:
    async with account.within():
        try:
            return await request()
        except ResourceNotFoundError:
            await create(account, queue)
            return await request()


async def receive(account: Account, queue: str) -> list[Delivery]:
    async with account.within():
        with suppress(ResourceNotFoundError, StopAsyncIteration):
            pages = account.queue(queue).receive_messages(
                messages_per_page=BATCH, visibility_timeout=_LEASE_SECONDS
            )
            return [_delivery(account, queue, m) async for m in await anext(pages.by_page())]
    return []


async def peek(account: Account, queue: str) -> list[Delivery]:
    async with account.within():
        with suppress(ResourceNotFoundError):
            found = await account.queue(queue).peek_messages(BATCH)
            return [_delivery(account, queue, message) for message in found]
    return []


async def delete(account: Account, delivery: Delivery) -> None:
    client = account.queue(delivery.queue)
    await _if_still_held(account, partial(client.delete_message, delivery.id, delivery.pop_receipt))


async def rewrite(account: Account, delivery: Delivery, body: str) -> bool:
    """Change a message in place and let go of it. False if it was no longer held."""
    update = account.queue(delivery.queue).update_message
    request = partial(update, delivery.id, delivery.pop_receipt, body, visibility_timeout=0)
    return await _if_still_held(account, request)


async def _if_still_held(account: Account, request: Callable[[], Awaitable[object]]) -> bool:
    async with account.within():
        try:
            await request()
        except HttpResponseError as error:
            if error.status_code in (400, 404):  # The lease ran out: another may hold it now.
                return False
            raise
    return True


async def depth(account: Account, queue: str) -> int:
    """An upper bound, which includes the messages that are leased or delayed."""
    async with account.within():
        with suppress(ResourceNotFoundError):
            properties = await account.queue(queue).get_queue_properties()
            return properties.approximate_message_count or 0
    return 0


async def existing(account: Account, prefix: str) -> list[str]:
    async with account.within():
        listing = account.queue_service.list_queues(name_starts_with=prefix or None)
        return [queue.name async for queue in listing]


def _delivery(account: Account, queue: str, message: "QueueMessage") -> Delivery:
    return Delivery(
        account=account.name,
        queue=queue,
        id=message.id,
        body=message.content or "",
        inserted_at=message.inserted_on or now(),
        dequeue_count=message.dequeue_count or 0,
        pop_receipt=message.pop_receipt,
    )
