"""A loopback TCP proxy that fails on demand, and notes the HTTP requests that pass."""

import asyncio
import re
from contextlib import suppress

from tests.harness.azurite import free_port
from tests.harness.threads import ServerThread

_REQUEST = re.compile(rb"\A([A-Z]+ /\S*) HTTP/1\.1\r\n")
_SERVER_ERROR = b"HTTP/1.1 500 Full\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Proxy(ServerThread):
    """`mode` is one of these.

    pass               Forwards all.
    slow               Holds each reply back for `delay_seconds`.
    refuse             Resets every connection.
    hang               Swallows all. A connection that lost data stays dead, as behind a firewall.
    hang-at-commit     The same, from a COMMIT on.
    lose-replies       Forwards a request, and resets the connection when its reply comes.
    full               Answers 500 to each HTTP request that stores something.
    cut-after-commit   The same, but only for a COMMIT.

    A proxy answers TCP's keepalive probes, as a dead link would not. So it plays their effect: with
    `keepalive_seconds`, it closes a dead connection after that time.
    """

    def __init__(self, target_port, keepalive_seconds=None):
        self.port = free_port()
        self.mode = "pass"
        self.delay_seconds = 2.5
        self.requests = []
        self.connections = 0
        self._target_port, self._keepalive_seconds = target_port, keepalive_seconds

    async def _serve(self):
        await self._listen(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._relay)
        )

    async def _relay(self, from_client, to_client):
        self.connections += 1
        writers, pumps = [to_client], []
        try:
            with suppress(OSError, asyncio.CancelledError):
                from_server, to_server = await asyncio.open_connection(
                    "127.0.0.1", self._target_port
                )
                writers.append(to_server)
                link = {"is_dead": False, "is_doomed": False, "to_client": to_client}
                pumps.append(asyncio.create_task(self._pump(from_client, to_server, link, True)))
                pumps.append(asyncio.create_task(self._pump(from_server, to_client, link, False)))
                await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pump in pumps:
                pump.cancel()
            for writer in writers:
                writer.close()

    async def _pump(self, source, sink, link, is_request):
        with suppress(OSError):
            while data := await source.read(1 << 18):
                if self.mode == "refuse" or (link["is_doomed"] and not is_request):
                    return
                if self.mode == "full" and data.startswith((b"PUT", b"POST")):
                    link["to_client"].write(_SERVER_ERROR)
                    link["is_dead"] = True
                link["is_dead"] |= self.mode == "hang"
                link["is_dead"] |= self.mode == "hang-at-commit" and b"COMMIT" in data
                if link["is_dead"]:
                    if self._keepalive_seconds:
                        asyncio.get_running_loop().call_later(self._keepalive_seconds, sink.close)
                    continue
                if is_request:
                    is_commit = self.mode == "cut-after-commit" and b"COMMIT" in data
                    link["is_doomed"] |= is_commit or self.mode == "lose-replies"
                    self.requests += [line.decode() for line in _REQUEST.findall(data)]
                elif self.mode == "slow":
                    await asyncio.sleep(self.delay_seconds)
                sink.write(data)
                await sink.drain()


class Cable:
    """Both services of an Azurite, each through a proxy."""

    def __init__(self, azurite, stack):
        self.blob = stack.enter_context(Proxy(azurite.blob_port))
        self.queue = stack.enter_context(Proxy(azurite.queue_port))
        self.connection_string = azurite.connection_string(self.blob.port, self.queue.port)

    def set(self, mode):
        self.blob.mode = self.queue.mode = mode
