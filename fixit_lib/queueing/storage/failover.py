"""Writing to the primary account while it works, and to the secondary while it doesn't."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Final, TypeVar

from .. import events
from ..errors import Unavailable
from ..message import AccountName
from ..observation import Observation
from . import blobs, queues
from .account import PATIENT_SECONDS, Account, dependency_name

T = TypeVar("T")
Progress = Callable[..., Awaitable[None]]
Action = Callable[[Account, Progress], Awaitable[T]]

# Shared among the accounts: a failover ends within 3 s, and a refusal within 5 s.
_BUDGET_SECONDS: Final = 4
_RECHECK_SECONDS: Final = 3

_is_patient: Final = ContextVar("is_patient", default=False)


@contextmanager
def patiently() -> Iterator[None]:
    """Within it, writes give the last account as long as any request.

    Use it for work that no caller waits for. A write that is given up on may still land. So
    retrying on slow storage only adds to its load.
    """
    token = _is_patient.set(True)
    try:
        yield
    finally:
        _is_patient.reset(token)


class Accounts:
    def __init__(self, accounts: Sequence[Account]) -> None:
        self.all = accounts
        # Accounts that failed, each with a check of whether it is back.
        self._avoided: dict[Account, asyncio.Task[bool]] = {}

    def __getitem__(self, name: AccountName) -> Account:
        for account in self.all:
            if account.name == name:
                return account
        raise Unavailable(dependency_name(name), f"no {name} account is set")

    async def write(self, action: Action[T], *, with_blobs: bool = False) -> T:
        """Do all of `action` on one account. It may run on both, so it must be safe to repeat.

        A long upload calls its second argument after each block, which restarts the clock.
        """
        self._follow_rechecks()
        seconds = _BUDGET_SECONDS / len(self.all)
        *preferred, last = sorted(self.all, key=self._avoided.__contains__)
        for account in preferred:
            try:
                return await self._attempt(account, action, with_blobs, seconds)
            except Unavailable as failure:
                if account not in self._avoided:
                    events.warning("storage.shunned", account=account.name, reason=failure.reason)
                    self._avoided[account] = asyncio.create_task(self._is_back(account))
        seconds = PATIENT_SECONDS if _is_patient.get() else seconds
        return await self._attempt(last, action, with_blobs, seconds)

    async def send(
        self, queue: str, body: str, delay_seconds: int = 0, only_to: AccountName | None = None
    ) -> AccountName:
        """Returns the account that took it. With `only_to`, there is no failover."""

        async def send_to(account: Account, _: Progress) -> AccountName:
            await queues.send(account, queue, body, delay_seconds)
            return account.name

        if only_to:
            return await self._attempt(self[only_to], send_to, False, PATIENT_SECONDS)
        return await self.write(send_to)

    async def close(self) -> None:
        for recheck in self._avoided.values():
            recheck.cancel()
        await asyncio.gather(*self._avoided.values(), return_exceptions=True)
        self._avoided.clear()
        for account in self.all:
            await account.close()

    async def _attempt(
        self, account: Account, action: Action[T], with_blobs: bool, seconds: float
    ) -> T:
        try:
            async with account.within(seconds, with_blobs=with_blobs) as deadline:

                async def progress(*_: object) -> None:
                    deadline.reschedule(asyncio.get_running_loop().time() + seconds)

                result = await action(account, progress)
        except Unavailable as failure:
            account.failed_write = Observation.of(failure)
            raise
        account.failed_write = None
        return result

    def _follow_rechecks(self) -> None:
        for account, recheck in list(self._avoided.items()):
            if recheck.done() and recheck.result():
                events.info("storage.recovered", account=account.name)
                del self._avoided[account]
            elif recheck.done():
                self._avoided[account] = asyncio.create_task(self._is_back(account))

    async def _is_back(self, account: Account) -> bool:
        """Runs beside the requests, so that no caller waits to learn the answer."""
        await asyncio.sleep(_RECHECK_SECONDS)
        with suppress(Unavailable):
            async with account.within(_BUDGET_SECONDS / len(self.all), with_blobs=True):
                await queues.probe(account)
                await blobs.probe(account)
            account.failed_write = None
            return True
        return False
