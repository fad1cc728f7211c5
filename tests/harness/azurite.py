"""A real Azurite process, on ports of its own."""

import itertools
import os
import random
from pathlib import Path
from typing import Self

from fixit_lib.local import azurite
from fixit_lib.local.processes import Child, is_free

# Below the range that the system gives to outgoing connections, so that none takes a server's
# port while it restarts. For the same reason, each test process has a share of its own.
_SHARES = 16
_SHARE = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % _SHARES
_OWN = range(15000 + _SHARE, 32000, _SHARES)
_PORTS = itertools.cycle(random.SystemRandom().sample(_OWN, len(_OWN)))


def free_port() -> int:
    return next(filter(is_free, _PORTS))


class Azurite:
    def __init__(self, data_dir: Path) -> None:
        self.data_dir = Path(data_dir)
        self.blob_port = free_port()
        self.queue_port = free_port()
        self._child: Child | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        if self._child is None:
            self._child = azurite.start(self.data_dir, self.blob_port, self.queue_port)

    def stop(self) -> None:
        """Politely, so that the next start has the same data."""
        if self._child:
            azurite.stop(self._child)
            self._child = None

    def connection_string(self, blob_port: int | None = None, queue_port: int | None = None) -> str:
        """Other ports send the client through a proxy."""
        return azurite.connection_string(blob_port or self.blob_port, queue_port or self.queue_port)
