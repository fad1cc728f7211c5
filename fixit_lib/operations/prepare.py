"""Make the queues and containers. On Azure the templates do this."""

from typing import Final

from fixit_lib.domain import names
from fixit_lib.jobs import JOBS
from fixit_lib.queueing.gather import gather_all
from fixit_lib.queueing.message import POISON_SUFFIX
from fixit_lib.queueing.poison.archive import POISON
from fixit_lib.queueing.sightings import SIGHTINGS
from fixit_lib.queueing.storage import blobs, queues
from fixit_lib.queueing.storage.account import Account
from fixit_lib.settings import Settings
from fixit_lib.wiring import Services

CONTAINERS: Final = (
    names.PHOTOS,
    names.RECEIPTS,
    names.JOURNAL,
    names.ERASURES,
    POISON,
    SIGHTINGS,
    blobs.STATUS,
)


async def prepare_storage(settings: Settings) -> None:
    """Prepares each account that answers, and then raises if one did not."""

    async def prepare(account: Account) -> None:
        for queue in JOBS.triggers(services):
            await queues.create(account, queue)
            await queues.create(account, queue + POISON_SUFFIX)
        for container in CONTAINERS:
            await blobs.create_container(account, container)

    async with Services(settings) as services:
        await gather_all(map(prepare, services.accounts.all))
