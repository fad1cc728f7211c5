"""Notes on why a message failed. They are filed by its body, since only that reaches poison."""

import hashlib
from typing import Final

from ..message import Delivery
from ..storage import blobs, listings
from ..storage.account import Account
from .archive import POISON
from .record import Failure

FOLDER: Final = "failures/"


async def write(account: Account, delivery: Delivery, failure: Failure) -> None:
    await blobs.put(account, POISON, _name(delivery), failure.model_dump_json().encode())


async def read(account: Account, delivery: Delivery) -> Failure | None:
    blob = await blobs.get(account, POISON, _name(delivery))
    return Failure.model_validate_json(blob.data) if blob else None


async def retract(account: Account, delivery: Delivery) -> None:
    await blobs.delete(account, POISON, _name(delivery))


async def about(account: Account, poisoned: Delivery, most: int) -> list[tuple[str, Failure]]:
    """Notes on messages with this body, by blob name, the most often tried first."""
    found = []
    for name in await listings.names(account, POISON, _folder(poisoned), most):
        if blob := await blobs.get(account, POISON, name):
            found.append((name, Failure.model_validate_json(blob.data)))
    return sorted(found, key=lambda entry: entry[1].attempts or 0, reverse=True)


async def forget(account: Account, name: str) -> None:
    await blobs.delete(account, POISON, name)


def _folder(delivery: Delivery) -> str:
    return f"{FOLDER}{delivery.source_queue}/{_digest(delivery.body)}/"


def _name(delivery: Delivery) -> str:
    # A body can overwrite the id that the host reports, so that is not fit for a name as it is.
    return _folder(delivery) + _digest(delivery.id)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
