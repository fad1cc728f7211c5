"""The operators' pages: backlog, dependencies, pauses and the list of poison."""

from typing import Any

from fastapi import APIRouter, Depends, Request, Response

from fixit_lib.domain import fields
from fixit_lib.jobs import JOBS
from fixit_lib.operations import pausing
from fixit_lib.operations.status import status
from fixit_lib.queueing.errors import Invalid, Unavailable
from fixit_lib.web import bodies, problems
from fixit_lib.web.api.poison import (
    SWEEP_SECONDS,
)
from fixit_lib.web.callers import services_of
from fixit_lib.web.pages.poison_list import listing
from fixit_lib.web.pages.rendering import render, see
from fixit_lib.web.pages.visitors import Visitor, require_operator

router = APIRouter(prefix="/operations", dependencies=[Depends(require_operator)])


@router.get("")
async def operations(request: Request) -> Response:
    return render(request, "operations.html", **await listing(request, may_be_old=True))


@router.get("/poison")
async def poison_list(request: Request) -> Response:
    """The list alone, counted again if it has changed. The page fetches it every few seconds."""
    return render(request, "poison.html", **await listing(request, may_be_old=False))


@router.get("/figures")
async def figures(request: Request) -> Response:
    """The live part, which the page fetches every few seconds."""
    found = await status(services_of(request), SWEEP_SECONDS, most_counted=1)
    return render(request, "operations_status.html", figures=found)


@router.get("/pause")
async def pause_page(request: Request) -> Response:
    return await _pause_page(request, {}, None)


@router.post("/pause")
async def pause_or_resume(request: Request, operator: Visitor) -> Response:
    services, typed = services_of(request), (await bodies.read(request)).fields
    queues = {"queues": [typed["queue"]] if typed.get("queue") else []}
    try:
        if typed.get("action") == "resume":
            result = await pausing.resume(
                services, fields.check(pausing.Resume, queues), operator.name
            )
        else:
            terms = {"reason": typed.get("reason"), "for": typed.get("for")}
            order = fields.check(pausing.PauseOrder, queues | terms)
            result = await pausing.pause(services, order, operator.name)
    except (Invalid, Unavailable) as error:
        return await _pause_page(request, typed, str(error), problems.describe(error).status)
    if result.shortfall:
        return await _pause_page(request, typed, result.shortfall, 503)
    return see("/operations/pause")


async def _pause_page(
    request: Request, typed: dict[str, Any], trouble: str | None, code: int = 200
) -> Response:
    pauses, missing = await pausing.in_force(services_of(request))
    shown = {"pauses": pauses, "missing": missing, "queues": JOBS.first_on}
    return render(request, "pause.html", code, None, None, typed=typed, trouble=trouble, **shown)
