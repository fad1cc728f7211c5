"""Every foreseen way to fail. No error's text holds a secret."""

from typing import Final

# Reasons that several dependencies give.
TOO_SLOW: Final = "it did not answer in time"
NO_CONNECTION: Final = "the connection failed"
NO_TOKEN: Final = "there is no Entra token for it (outside Azure, run `az login`)"


class AppError(Exception):
    """The root of all foreseen errors. Any other exception is a bug."""


# What a handler may raise. `policy.py` says what follows from each.


class BadMessage(AppError):
    """The message can never succeed as it is. `cause` is a short name for failures of its kind."""

    def __init__(self, cause: str, reason: str, traceback: str | None = None) -> None:
        super().__init__(reason)
        self.cause = cause
        self.traceback = traceback


class TryLater(AppError):
    """This one message has to wait. Others can go on."""


class NothingToDo(AppError):
    """The message is finished without using its dependencies, so it says nothing about them."""


class DependencyError(AppError):
    """A request to a dependency failed. Anybody may read `reason`; only operators see `detail`.

    `retry_after_seconds` is how long it asked to get no request, as with HTTP's `Retry-After`.
    """

    def __init__(
        self, dependency: str, reason: str, detail: str = "", retry_after_seconds: float = 0
    ) -> None:
        super().__init__(f"{dependency} is unavailable: {reason}")
        self.dependency = dependency
        self.reason = reason
        self.detail = detail
        self.retry_after_seconds = retry_after_seconds


class Unavailable(DependencyError):
    """The dependency is down, slow or misconfigured, whatever is asked of it."""


class Rejected(DependencyError):
    """The dependency refused one request, and it is not known whether it would take others.

    If it turns out to take others, the message is to blame, and `verdict` applies to it.
    `successes_needed` is how many in a row show that, when several recipients were rejected: none
    if the answer itself says so, and more than one if it may come from a quota that frees a little.
    """

    def __init__(
        self,
        dependency: str,
        reason: str,
        verdict: BadMessage | TryLater,
        successes_needed: int = 3,
    ) -> None:
        super().__init__(dependency, reason, str(verdict))
        self.verdict = verdict
        self.successes_needed = successes_needed


# What the worker finds before it calls a handler.


class NewerVersion(TryLater):
    """A later release wrote the message, and this one can't read all of it."""


class Paused(AppError):
    """An operator has paused the message's queue."""


# What a caller, such as an operator, may be told.


class Invalid(AppError):
    """Input breaks a rule. `causes` maps each field to what is wrong with it."""

    def __init__(self, causes: dict[str, str]) -> None:
        super().__init__("; ".join(f"{field}: {cause}" for field, cause in causes.items()))
        self.causes = causes


class NotFound(AppError):
    """There is no such thing, or the caller may not see it."""


class Conflict(AppError):
    """The thing is not in a state that allows this."""


class Outdated(AppError):
    """Somebody changed the thing after the caller read it."""
