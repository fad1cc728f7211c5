"""Fix It's worker on a clock that only the test moves, so that hours of retries take no sleep."""

from datetime import timedelta

from fixit_lib.app import assemble
from fixit_lib.core.settings import read_settings
from fixit_lib.queueing.testing import Simulation
from fixit_lib.queueing.worker import Worker

JOBS = assemble(read_settings({})).queues.jobs  # For reading messages and records.


def worker_of(services, release="test", **options):
    return Worker(services.queues.jobs, services.accounts, release, **options)


class Rig(Simulation):
    """It plays the host and its queues, whose delays would take real time. All else is real."""

    def __init__(self, services):
        super().__init__(services.queues)
        self.services = services
        self.requeued = []  # Bodies.
        services.accounts.send = self._send

    def put(self, *messages, queue="fixits", delay_seconds=0):
        for message in messages:
            body = message if isinstance(message, str) else message.encode()
            super().put(queue, body, delay=timedelta(seconds=delay_seconds))

    def restart(self):
        self._worker = None  # The old one goes on with what it holds.

    async def drain(self, within_seconds=60):
        await super().drain(within_seconds)

    async def _send(self, queue, body, delay_seconds=0, only_to=None):
        if delay_seconds:
            self.requeued.append(body)
        self.put(body, queue=queue, delay_seconds=delay_seconds)
        return "primary"

    def _is_busy(self):
        return True  # Storage is real.
