"""What travels on a queue.

No top-level key may be named like trigger metadata (`id`, `DequeueCount`), since the Functions
host lets the body overwrite that.
"""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, Final, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field

from .clock import now
from .errors import BadMessage
from .text import inert

AccountName = Literal["primary", "secondary"]

POISON_SUFFIX: Final = "-poison"


@dataclass(frozen=True)
class Delivery:
    """A message as a queue hands it over."""

    account: AccountName
    queue: str
    id: str
    body: str
    inserted_at: datetime
    dequeue_count: int = 0
    pop_receipt: str | None = None

    @property
    def source_queue(self) -> str:
        """The queue that it was sent to, also when it is taken from that queue's poison queue."""
        return self.queue.removesuffix(POISON_SUFFIX)


@dataclass(frozen=True)
class AddedIn:
    """Marks a field that came after version 1: `Annotated[str | None, AddedIn(2)] = None`.

    A message has that version only if the field differs from its default. So the release before
    can still read every message that does not use the field.
    """

    version: int


def _in_utc(time: datetime) -> datetime:
    if not 1970 <= time.year <= 9000:
        raise ValueError("must be in the years 1970 to 9000")
    return time.astimezone(UTC)


class Message(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """These five fields mean the same in every version, so any release can read them."""

    version: int = Field(default=1, ge=1)
    submitted_at: Annotated[AwareDatetime, AfterValidator(_in_utc)] = Field(default_factory=now)
    resends: int = Field(default=0, ge=0)  # How often it left poison with no operator's help.
    replay_of: str | None = Field(default=None, pattern=r"^[0-9a-f]{16}$")  # A record's id.
    # When a long pause or outage last held it up. Its greatest age then counts from here.
    held_up_at: Annotated[AwareDatetime, AfterValidator(_in_utc)] | None = None

    @classmethod
    def read_fields(cls, body: str) -> dict[str, Any]:
        """The body's JSON object. Override it to take other encodings."""
        try:
            return dict(json.loads(body))
        except (ValueError, TypeError, RecursionError):
            raise BadMessage("not-json", "the body is not a JSON object") from None

    @classmethod
    def from_fields(cls, found: dict[str, Any], delivery: Delivery) -> Self:
        """Override it to take other shapes."""
        return cls.model_validate(found)

    @classmethod
    def lacks_id(cls, body: str) -> bool:
        """Whether `from_fields` derives the message's id from the delivery's."""
        return False

    @classmethod
    def decode(cls, delivery: Delivery) -> "Message":
        """One of this class, or a `NewerMessage`. Raises `BadMessage`."""
        found = cls.read_fields(delivery.body)
        version = found.get("version")
        is_newer = isinstance(version, int) and version > max([1, *added_fields(cls).values()])
        try:
            return (NewerMessage if is_newer else cls).from_fields(found, delivery)
        except ValueError as invalid:
            raise BadMessage("invalid-message", inert(str(invalid)[:500])) from None

    @property
    def additions(self) -> dict[str, Any]:
        """The fields that were added after version 1 and are in use."""
        values, defaults = self.__dict__, _defaults_of_added(type(self))
        return {name: values[name] for name, default in defaults if values[name] != default}

    def needed_version(self) -> int:
        """The first version that can carry it. Override it if an old field takes a new value."""
        added = added_fields(type(self))
        used = added if self.held_up_at else self.additions  # Version 1 may not know that field.
        return max((added[name] for name in used), default=1)

    def encode(self) -> str:
        added, used, version = added_fields(type(self)), self.additions, self.needed_version()
        message = self if version == self.version else self.model_copy(update={"version": version})
        nulls = {
            name for name, value in self.__dict__.items() if value is None and name not in used
        }
        return _for_xml(message.model_dump_json(exclude=nulls | (added.keys() - used.keys())))


class NewerMessage(Message, frozen=True, extra="allow"):
    """A later release's message. It keeps the fields that this release does not know."""

    def encode(self) -> str:
        known = self.model_dump(mode="json", include=set(Message.model_fields), exclude_none=True)
        text = json.dumps(
            known | (self.model_extra or {}), ensure_ascii=False, separators=(",", ":")
        )
        return _for_xml(text.encode(errors="backslashreplace").decode())


@cache
def added_fields(kind: type[BaseModel]) -> dict[str, int]:
    """The version in which each field that is marked `AddedIn` came."""
    return {
        name: mark.version
        for name, field in kind.model_fields.items()
        for mark in field.metadata
        if isinstance(mark, AddedIn)
    }


@cache
def _defaults_of_added(kind: type[BaseModel]) -> list[tuple[str, object]]:
    return [(name, kind.model_fields[name].default) for name in added_fields(kind)]


def _for_xml(text: str) -> str:
    """The queue service speaks XML, which can't carry these two characters."""
    return text.replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")
