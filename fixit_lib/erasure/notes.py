"""The note of each erasure, in every account: for recovery, status, and the poison sweep."""

from collections.abc import Callable
from typing import Final, Literal, get_args

from pydantic import Field

from fixit_lib.core.erased import Erasure
from fixit_lib.core.names import ERASURES
from fixit_lib.erasure import records
from fixit_lib.queueing.admin import PoisonRecord
from fixit_lib.queueing.parts import Account, Accounts, blobs, gather_all, listings

Step = Literal["waiting", "tasks", "timelines", "lists", "poison", "journal", "files", "done"]
STEPS: Final[tuple[Step, ...]] = get_args(Step)


class Note(Erasure, frozen=True):
    """An erasure, with how far it has come."""

    step: Step = "done"
    after: str = ""  # Where that step goes on.
    counts: dict[str, int] = Field(default_factory=dict)  # Of what its preview found.

    @property
    def is_done(self) -> bool:
        return self.step == "done"


async def put(accounts: Accounts, note: Note) -> None:
    name, data = str(note.id), note.model_dump_json().encode()
    await gather_all(blobs.put_document(each, ERASURES, name, data) for each in accounts.all)


async def read(*accounts: Account) -> dict[str, Note]:
    """Return every note by its id. Where the accounts differ, an unfinished one counts."""
    found = [
        Note.model_validate_json(data)
        for account in accounts
        async for page in listings.documents(account, ERASURES, "")
        for data in page.values()
    ]
    return {str(note.id): note for note in sorted(found, key=lambda note: not note.is_done)}


async def redactor(account: Account) -> Callable[[PoisonRecord], PoisonRecord]:
    """Return a function that takes erased people out of a record whose message was still queued."""
    erasures = (await read(account)).values()

    def redact(record: PoisonRecord) -> PoisonRecord:
        for erasure in erasures:
            if not records.is_later_record(erasure, record):
                record = records.record_without(erasure, record, lambda task_id: True)
        return record

    return redact
