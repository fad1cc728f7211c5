"""Download one's own data, and erase a person: /api/me/data and /api/erase."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from fixit_lib.core.errors import NotFound
from fixit_lib.core.task import Caller
from fixit_lib.erasure import erase, notes, own_data
from fixit_lib.erasure.findings import Findings, Order
from fixit_lib.web import bodies, problems
from fixit_lib.web.api import body_schemas, headers
from fixit_lib.web.api.me import NoticeSettings
from fixit_lib.web.api.roles import User, require_operator
from fixit_lib.web.api.views import StoredTask, TimelineEntry
from fixit_lib.web.callers import services_of

router = APIRouter(tags=["Privacy"])


class OwnEntry(TimelineEntry):
    task_id: UUID


class MyData(BaseModel):
    name: str
    full_name: str | None
    object_id: UUID | None = Field(description="In Entra")
    notices: NoticeSettings
    tasks_reported: list[StoredTask]
    tasks_owned: list[StoredTask]
    comments_and_changes: list[OwnEntry]


@router.get("/me/data", responses=headers.documented(200, "Content-Disposition"))
async def download_my_data(request: Request, response: Response, caller: User) -> MyData:
    """Download all that is stored of the caller. Photos are given by their URLs."""
    data = await own_data.read(services_of(request), caller)
    person = data.account.person
    response.headers["Content-Disposition"] = 'attachment; filename="my-fix-it-data.json"'
    return MyData(
        name=person.name,
        full_name=person.full_name,
        object_id=person.object_id,
        notices=NoticeSettings.of(data.account),
        tasks_reported=list(map(StoredTask.of, data.reported)),
        tasks_owned=list(map(StoredTask.of, data.owned)),
        comments_and_changes=[
            OwnEntry(task_id=entry.task_id, **dict(TimelineEntry.of(entry)))
            for entry in data.entries
        ],
    )


class ErasureProgress(BaseModel):
    id: UUID
    is_done: bool
    step: notes.Step
    counts: dict[str, int] = Field(description="Of what it found when it began")

    @classmethod
    def of(cls, note: notes.Note) -> "ErasureProgress":
        return cls.model_validate(note, from_attributes=True)


@router.post(
    "/erase",
    responses=headers.documented(202, "Location", model=Findings, description="It has begun")
    | problems.documented(403, 409),
    openapi_extra=body_schemas.documented(Order, "ErasureOrder"),
)
async def erase_a_person(
    request: Request, response: Response, operator: Annotated[Caller, Depends(require_operator)]
) -> Findings:
    """Preview an erasure or, with `confirm`, begin it. For operators."""
    services, order = services_of(request), await bodies.model(request, Order)
    if not order.confirm:
        return await erase.preview(services, order)
    note, findings = await erase.begin(services, order, operator.name)
    await erase.queue(services, note)
    response.status_code, response.headers["Location"] = 202, f"/api/erase/{note.id}"
    return findings


@router.get(
    "/erase/{erasure_id}",
    dependencies=[Depends(require_operator)],
    responses=problems.documented(403),
)
async def follow_an_erasure(request: Request, erasure_id: UUID) -> ErasureProgress:
    """Get an erasure's progress. For operators."""
    if note := (await notes.read(*services_of(request).accounts.all)).get(str(erasure_id)):
        return ErasureProgress.of(note)
    raise NotFound("there is no such erasure, or its note has expired")
