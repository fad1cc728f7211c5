"""Starts the storage, database and mail that the settings leave open, and names them there."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from fixit_lib.local import azurite
from fixit_lib.local.mail import catch_mail
from fixit_lib.local.processes import LOOPBACK, Child, any_free_port, is_free
from fixit_lib.local.sources import HOST_STORAGE, PRIMARY, overlay, pick, read_file

_DATABASE = "FIXIT_DATABASE_URL"
_SMTP = "FIXIT_SMTP_URL"


class LocalServices:
    """`environment` is the app's. `stack` stops what was started."""

    def __init__(self, data_dir: Path, stack: ExitStack) -> None:
        self.environment = overlay(os.environ, _file_values())
        self.children: list[Child] = []
        self.summary: dict[str, str] = {}
        self._provide_storage(data_dir / "azurite", stack)
        self._provide_database(data_dir / "fixit.db")
        self._provide_mail(data_dir / "mail", stack)

    def _get(self, name: str) -> str | None:
        return pick(self.environment, name).get(name.lower())

    def _set(self, name: str, value: str) -> None:
        others = {k: v for k, v in self.environment.items() if k.lower() != name.lower()}
        self.environment = {**others, name: value}

    def _provide_storage(self, folder: Path, stack: ExitStack) -> None:
        self.summary["Storage"] = f"the account that {PRIMARY} names"
        if not pick(self.environment, PRIMARY):
            # Two that start at once would both find the standard ports free.
            with FileLock(user_cache_path("fixit", False, ensure_exists=True) / "ports.lock"):
                ports = azurite.BLOB_PORT, azurite.QUEUE_PORT
                if not all(map(is_free, ports)):
                    ports = any_free_port(), any_free_port()
                child = azurite.start(folder, *ports)
                stack.callback(azurite.stop, child)
            self.children.append(child)
            self._set(PRIMARY, azurite.connection_string(*ports))
            self.summary["Storage"] = f"Azurite, blobs on port {ports[0]}, queues on {ports[1]}"
            # Otherwise the SDKs would send Azurite's requests to the user's HTTP proxy.
            os.environ["no_proxy"] = ",".join(filter(None, [self._get("no_proxy"), LOOPBACK]))
            self._set("no_proxy", os.environ["no_proxy"])
        connection = self._get(PRIMARY)
        if connection and not pick(self.environment, HOST_STORAGE):
            self._set(HOST_STORAGE, connection)

    def _provide_database(self, default: Path) -> None:
        self.summary["Database"] = f"the one that {_DATABASE} names"
        with suppress(ArgumentError, ValueError):  # The upgrade says what is wrong with it.
            url = make_url(self._get(_DATABASE) or URL.create("sqlite", database=str(default)))
            if url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query:
                path = Path(url.database).resolve()  # The host runs in another folder.
                self._set(_DATABASE, url.set(database=str(path)).render_as_string())
                self.summary["Database"] = str(path)

    def _provide_mail(self, folder: Path, stack: ExitStack) -> None:
        self.summary["Mail"] = f"sent through {_SMTP}"
        if self._get("FIXIT_GRAPH_MAILBOX"):
            self.summary["Mail"] = "sent through Microsoft Graph"
        elif not self._get(_SMTP):
            self._set(_SMTP, stack.enter_context(catch_mail(folder)))
            self.summary["Mail"] = f"not sent; read it in {folder}"


def _file_values() -> dict[str, str]:
    """The sample's `UseDevelopmentStorage=true` stands for our Azurite, whatever its ports."""
    return {
        name: value
        for name, value in read_file(Path.cwd()).items()
        if name.lower() not in (PRIMARY.lower(), HOST_STORAGE.lower())
        or value.lower().strip(" ;") != "usedevelopmentstorage=true"
    }
