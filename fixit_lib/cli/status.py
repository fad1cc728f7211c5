"""`fixit status`. It exits with 1 if anything is down, or the schema is behind."""

import asyncio
import json
from contextlib import nullcontext
from datetime import datetime
from typing import Annotated, Final, Literal

import typer
from pydantic import BaseModel
from rich.console import Group, RenderableType
from rich.live import Live

from fixit_lib.cli.environment import load_settings
from fixit_lib.cli.pause import pause_table
from fixit_lib.cli.terminal import console, table
from fixit_lib.operations import status as operations
from fixit_lib.queueing.clock import now
from fixit_lib.queueing.errors import DependencyError
from fixit_lib.queueing.observation import Observation
from fixit_lib.wiring import DATABASE, Services

_WATCH_SECONDS: Final = 2


class DatabaseState(BaseModel):
    """As this command finds it, unless workers are failing to use it."""

    state: Literal["up", "down"]
    reason: str | None = None
    revision: str | None = None
    expected_revision: str | None = None
    is_newer: bool = False  # The schema is from a later release, and this one works on it.


class StatusWithSchema(operations.Status, frozen=True):
    database: DatabaseState

    @property
    def is_migrated(self) -> bool:
        return self.database.is_newer or self.database.revision == self.database.expected_revision

    @property
    def is_good(self) -> bool:
        is_failing = any(seen.is_failing for seen in self.dependencies.values())
        return not (self.missing or is_failing) and self.database.state == "up" and self.is_migrated


def status(
    as_json: Annotated[bool, typer.Option("--json", help="One object a line.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it live, until Ctrl-C.")] = False,
) -> None:
    """Show each queue's depth and oldest age, pauses, poison, and what workers are meeting."""

    async def run() -> StatusWithSchema:
        async with Services(load_settings()) as services:
            screen = console()
            in_place = watch and screen.is_terminal and not as_json
            with Live(console=screen, auto_refresh=False) if in_place else nullcontext() as live:
                while True:
                    found = await _look(services)
                    if as_json:
                        print(json.dumps(found.model_dump(mode="json")), flush=True)
                    elif live:
                        live.update(_view(found), refresh=True)
                    else:
                        screen.print(_view(found))
                    if not watch:
                        return found
                    await asyncio.sleep(_WATCH_SECONDS)

    raise typer.Exit(0 if asyncio.run(run()).is_good else 1)


async def _look(services: Services) -> StatusWithSchema:
    from fixit_lib.database import schema  # Alembic, which would keep other commands waiting.

    revision = expected = None
    try:  # First, since a login from outside Azure takes longer than health would wait.
        revision, expected = await services.request_database.run(schema.revisions)
    except DependencyError as failure:
        services.request_database.observed = Observation.of(failure)
    services.request_database.is_in_doubt = True  # That read says nothing of a full disk.
    found = await operations.status(services)
    seen = found.dependencies[DATABASE.name]
    database = DatabaseState(
        state="down" if seen.is_failing else "up",
        reason=_words(seen) or None,
        revision=revision,
        expected_revision=expected,
        is_newer=schema.is_newer(revision, expected),
    )
    # The app may well have the settings for a job that is off in this shell.
    known = {name: seen for name, seen in found.dependencies.items() if seen.state != "off"}
    return StatusWithSchema(**dict(found) | {"dependencies": known}, database=database)


def _view(found: StatusWithSchema) -> Group:
    queues = (
        (
            b.queue,
            b.account,
            b.depth,
            f"{b.oldest_age_seconds} s" if b.is_age_known else "unknown",
            "paused" if b.pause else "; ".join(b.waiting_for[:3]),
            _ago(b.reported_at),
        )
        for b in found.queues
    )
    parts: list[RenderableType] = [
        table(["Queue", "Account", "Depth", "Oldest", "Waiting because", "Reported"], queues),
        "",
    ]
    if found.pauses:
        parts += [pause_table(found.pauses), ""]
    dependencies = (
        (name, s.state, _ago(s.observed_at), _words(s)) for name, s in found.dependencies.items()
    )
    parts += [table(["Dependency", "State", "Seen", "Reason"], dependencies), ""]

    facts: list[tuple[str, object]] = [("left out", gap) for gap in found.missing]
    facts.append(("poison", "unknown" if found.poison is None else found.poison))
    facts += (("not collected", each) for each in found.uncollected)
    if expected := found.database.expected_revision:
        advice = "up to date" if found.is_migrated else f"not {expected}: run `fixit db upgrade`"
        if found.database.is_newer:
            advice = f"newer than this release's {expected}, which works on it"
        facts.append(("schema", f"{found.database.revision or 'none'}, {advice}"))
    return Group(*parts, table(["", ""], facts))


def _words(seen: Observation) -> str:
    return ". ".join(filter(None, [seen.reason, seen.detail]))


def _ago(time: datetime | None) -> str:
    return f"{max(int((now() - time).total_seconds()), 0)} s ago" if time else ""
