"""A visitor's own data, and the operators' page that erases a person."""

from uuid import UUID

from fastapi import APIRouter, Depends, Request, Response

from fixit_lib.core import fields
from fixit_lib.core.errors import Conflict, Invalid
from fixit_lib.erasure import erase
from fixit_lib.erasure.findings import OUTLASTS, Order
from fixit_lib.erasure.notes import STEPS
from fixit_lib.queueing import Unavailable
from fixit_lib.web import bodies, problems
from fixit_lib.web.api import privacy
from fixit_lib.web.callers import services_of
from fixit_lib.web.pages.once import OnceRoute
from fixit_lib.web.pages.rendering import render, see
from fixit_lib.web.pages.visitors import Visitor, require_operator

router = APIRouter(route_class=OnceRoute)

_FOR_OPERATORS = [Depends(require_operator)]


@router.get("/me/data")
async def own_data(request: Request, response: Response, caller: Visitor) -> privacy.MyData:
    return await privacy.download_my_data(request, response, caller)


@router.get("/operations/erase", dependencies=_FOR_OPERATORS)
async def erase_page(request: Request) -> Response:
    return render(request, "erase.html", name="")


@router.post("/operations/erase", dependencies=_FOR_OPERATORS)
async def preview_or_begin(request: Request, operator: Visitor) -> Response:
    """Show what would go or, with `confirm`, begin. A mention that is not ticked is left out."""
    services, form = services_of(request), (await bodies.read(request)).fields
    name, shown = form.get("name", ""), str(form.get("mentions", "")).split()
    ticked = [each for each in shown if f"mention_{each}" in form]
    ticked += str(form.get("further", "")).split()
    choice = {"include": ticked, "leave_out": list({*shown} - {*ticked})}
    try:
        order = fields.check(Order, {"name": name, **choice})
        if "confirm" not in form:
            findings = await erase.preview(services, order)
            return render(request, "erase.html", name=name, findings=findings)
        note, _ = await erase.begin(services, order, operator.name, was_shown=True)
        await erase.queue(services, note)
    except (Invalid, Conflict, Unavailable) as error:
        status = problems.describe(error).status
        return render(request, "erase.html", status, name=name, trouble=str(error))
    return see(f"/operations/erase/{note.id}")


@router.get("/operations/erase/{erasure_id}", dependencies=_FOR_OPERATORS)
async def erasure_page(request: Request, erasure_id: UUID) -> Response:
    progress = await privacy.follow_an_erasure(request, erasure_id)
    return render(request, "erasing.html", progress=progress, steps=STEPS, outlasts=OUTLASTS)
