"""The clients that jobs and actions share. Making them does no I/O: each connects on first use."""

from collections.abc import Sequence
from functools import partial
from typing import Final, Self

import sqlalchemy as sa

from fixit_lib import credentials
from fixit_lib.database import announcements, arrivals
from fixit_lib.database.connection import REQUEST_CONNECTIONS, WORKER_CONNECTIONS, Database
from fixit_lib.database.readers import Readers
from fixit_lib.domain import names
from fixit_lib.domain.messages import TaskMessage
from fixit_lib.domain.rate_limit import SubmitLimit
from fixit_lib.pictures.decoder import Decoder
from fixit_lib.queueing.batcher import Batcher
from fixit_lib.queueing.job import Dependency, Job, M
from fixit_lib.queueing.storage.account import PATIENT_SECONDS, Account
from fixit_lib.queueing.storage.failover import Accounts
from fixit_lib.settings import Settings
from fixit_lib.storage import journal

# It bounds a login too. One that is lost in the network holds up the next, and a worker is to
# notice within 10 s that the database is back. So this is far below the 30 s that Azure advises.
_WORKER_STATEMENT_SECONDS: Final = 5


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        tokens_for = partial(credentials.tokens, settings)
        self.accounts = Accounts(
            [
                Account(name, names.CONNECTIONS[name], connection, tokens_for)
                for name, connection in settings.accounts.items()
            ]
        )
        # Two pools, so that a slow search never delays a commit, nor a backlog a request.
        self.worker_database = Database(settings, WORKER_CONNECTIONS, _WORKER_STATEMENT_SECONDS)
        self.request_database = Database(settings, REQUEST_CONNECTIONS, statement_seconds=8)
        self.readers = Readers(self.request_database)
        self.new_tasks = Batcher(self._store, arrivals.MOST_PER_COMMIT, _WORKER_STATEMENT_SECONDS)
        note_stored = partial(journal.note_stored, self.accounts)
        self.journal = Batcher(note_stored, arrivals.MOST_PER_COMMIT, PATIENT_SECONDS)
        self.photo_decoder = Decoder()
        self.submit_limit = SubmitLimit()

    async def send(self, job: Job["Services", M], message: M, delay_seconds: int = 0) -> None:
        """Queue work for a job. A job that the settings turn off gets none."""
        if job.queues(self):
            await self.accounts.send(job.queue, message.encode(), delay_seconds)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.worker_database.close()
        self.request_database.close()
        await self.photo_decoder.close()
        await self.accounts.close()

    async def _store(self, messages: Sequence[TaskMessage]) -> list[arrivals.Arrival]:
        def store(connection: sa.Connection) -> list[arrivals.Arrival]:
            stored = arrivals.store(connection, messages, self.settings.channels)
            announcements.make_due(connection, stored, self.settings.receivers)
            return stored

        return await self.worker_database.run(store)


DATABASE: Final = Dependency[Services](
    "database",
    longest_backoff_seconds=4,
    probe=lambda services: services.worker_database.run(arrivals.probe),
)
