"""Where a command finds its settings, and who is running it."""

import getpass
import os
import socket
from pathlib import Path

from fixit_lib.domain.errors import BadSettings
from fixit_lib.domain.names import CONNECTIONS
from fixit_lib.local import settings_file
from fixit_lib.local.sources import PRIMARY, overlay, pick, read_file
from fixit_lib.settings import Settings, read_settings


def load_settings() -> Settings:
    """The environment, over the first of these that exists.

    1. A running `fixit dev` that was started in this folder.
    2. This folder's local.settings.json.
    3. The only running `fixit dev`.
    """
    fallback = _fallback(Path.cwd())
    account, other = pick(os.environ, PRIMARY), pick(fallback, PRIMARY)
    if account and other and account != other:  # A failover must not write to another Fix It.
        second = pick(fallback, CONNECTIONS["secondary"])
        fallback = {name: value for name, value in fallback.items() if name.lower() not in second}
    return read_settings(overlay(os.environ, fallback))


def operator_name() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return socket.gethostname()


def _fallback(folder: Path) -> dict[str, str]:
    try:
        from fixit_lib.local.running import records
    except ModuleNotFoundError:  # Without the `local` extra there is no `fixit dev`.
        return read_file(folder)
    # One on another account would pair the environment's queues with the wrong database.
    account = pick(os.environ, PRIMARY)
    runs = [run for run in records() if not account or pick(run.settings, PRIMARY) == account]
    here = [run for run in runs if Path(run.folder) == folder]
    if not here and (folder / settings_file.NAME).exists():
        return read_file(folder)
    runs = here or runs
    if len(runs) == 1:
        return runs[0].settings
    if runs and not account and not pick(os.environ, "FIXIT_DATABASE_URL"):
        places = ", ".join(f"{run.url} from {run.folder}" for run in runs)
        raise BadSettings(
            f"more than one fixit dev is running ({places}): run this in a folder that has just "
            f"one, or set {PRIMARY} and FIXIT_DATABASE_URL"
        )
    return {}
