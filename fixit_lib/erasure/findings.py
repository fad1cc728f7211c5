"""What an operator asks of an erasure, and what its preview shows."""

from datetime import datetime
from typing import Final

from pydantic import BaseModel, ConfigDict, Field

from fixit_lib.core.languages import N_
from fixit_lib.core.text import TypedName

OUTLASTS: Final = (
    N_("Backups of the database and deleted blobs, for 7 days by default"),
    N_("Old data in a database server's or Azurite's files, until its space is used again"),
    N_("Queued messages, until a worker takes them, and unused uploads, for 30 days"),
    N_("Logs, for 30 days, and mail, cards, exports, people's drafts and other systems' copies"),
    N_("Their words that were retyped, imported, or passed on by somebody else's repeating task"),
)


class Order(BaseModel, frozen=True, extra="forbid"):
    name: TypedName = Field(description="Their sign-in name, address or Entra object id")
    confirm: bool = Field(default=False, description="Without it, nothing is changed")
    leave_out: list[str] = Field(default=[], description="The ids of mentions that are to stay")
    include: list[str] = Field(default=[], description="The ids of mentions that are to go")

    def as_shown(self, findings: "Findings") -> "Order":
        """Return the order with the choice that a preview has shown for each mention."""
        include = [each.id for each in findings.mentions if each.is_chosen]
        leave_out = [each.id for each in findings.mentions if not each.is_chosen]
        return self.model_copy(update={"include": include, "leave_out": leave_out})


class Mention(BaseModel):
    """A line that somebody else wrote, and that names the person."""

    id: str
    context: str
    places: list[str] = Field(description="Where it stands: a task's number, or a record")
    is_chosen: bool = Field(description="It goes. By default, unless the name fits nobody")


class Findings(BaseModel):
    """What an erasure removes."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    name: str | None = Field(description="Null if nobody who has used Fix It fits")
    spellings: list[str] = Field(description="The names and addresses that are looked for")
    erased_at: datetime | None = Field(description="If this name has been erased before")
    was_cut_short: bool = Field(description="An earlier try has not finished")
    tasks_reported: int = 0
    tasks_owned: int = 0
    comments_and_changes: int = 0
    photos: int = 0
    places_and_categories: int = 0
    poison_records: int = 0
    mentioned_in: list[int] = Field([], description="The numbers of further tasks")
    mentions: list[Mention] = []
    listed_places: list[str] = Field(description="They name the person, and stay as they are")
    outlasts: list[str] = Field(default=list(OUTLASTS), description="What no erasure can reach")
