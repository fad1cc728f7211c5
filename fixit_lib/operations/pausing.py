"""What an operator may ask of a pause, whether by command, API or page."""

from datetime import timedelta
from typing import Annotated, Final

from pydantic import AfterValidator, BaseModel, Field

from fixit_lib.domain.durations import read_duration
from fixit_lib.domain.fields import shown
from fixit_lib.domain.text import storable
from fixit_lib.jobs import JOBS
from fixit_lib.queueing import pauses
from fixit_lib.queueing.errors import Unavailable
from fixit_lib.queueing.gather import gather_all
from fixit_lib.queueing.pauses import Pause, PauseResult
from fixit_lib.queueing.storage.account import Account
from fixit_lib.wiring import Services

_LONGEST: Final = timedelta(days=7)  # A timed pause raises no alert, so it must not be for ever.


def _duration(typed: str) -> str:
    if typed.strip() and not timedelta() < (read_duration(typed) or timedelta()) <= _LONGEST:
        raise ValueError("must be a length of time up to 7 days, such as 90s, 30m, 2h or 1d")
    return typed


def _job_queues(typed: list[str]) -> list[str]:
    """A job's numbered queues are paused together. Naming no queue means all."""
    found = []
    for name in typed:
        if (job := JOBS.owner(name.strip().lower())) is None:
            raise ValueError(f"there is no queue {shown(name)}, only {', '.join(JOBS.first_on)}")
        found.append(job.queue)
    return list(dict.fromkeys(found or JOBS.first_on))


class Resume(BaseModel, frozen=True, extra="forbid"):
    queues: Annotated[list[str], AfterValidator(_job_queues)] = Field(
        default=[], validate_default=True, description="Without it, all"
    )


class PauseOrder(Resume, frozen=True):
    reason: Annotated[str, storable(200)] | None = None
    duration: Annotated[str, AfterValidator(_duration)] | None = Field(
        default=None, alias="for", description="Such as `2h`. Without it, until a resume"
    )


async def pause(services: Services, order: PauseOrder, by: str) -> PauseResult:
    duration = read_duration(order.duration or "")
    return await pauses.pause(services.accounts, order.queues, by, order.reason or None, duration)


async def resume(services: Services, order: Resume, by: str) -> PauseResult:
    return await pauses.resume(services.accounts, order.queues, by)


async def in_force(services: Services, seconds: float = 5) -> tuple[list[Pause], list[Unavailable]]:
    """The pauses in the accounts that answer, and why the others did not."""
    found: list[Pause] = []
    missing = []

    async def read(account: Account) -> None:
        try:
            async with account.within(seconds):
                found.extend(await pauses.in_force(account, list(JOBS.first_on)))
        except Unavailable as failure:
            missing.append(failure)

    await gather_all(map(read, services.accounts.all))
    return found, missing
