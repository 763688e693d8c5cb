from typing import Any

from django.db import InterfaceError, OperationalError

DATABASE_LOST = (OperationalError, InterfaceError)


def some_of(names: Any) -> str:
    """For a refusal that says what there is. `names` is a list or a queryset."""
    return ", ".join(names[:30]) or "none"


class Refused(Exception):
    """An action changed nothing. The message names the cause, for the person who asked."""

    status = 400


class Invalid(Refused):
    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    """Hidden and missing look alike."""

    status = 404


class Conflict(Refused):
    status = 409


class Gone(Refused):
    """Retention has deleted it."""

    status = 410


class TooMany(Refused):
    status = 429

    def __init__(self, message: str, *, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after
