from dataclasses import dataclass

from django.conf import settings


@dataclass(frozen=True)
class Outcome:
    """How one try to send went."""

    ok: bool
    detail: str
    final: bool = False  # Another try would go the same way.
    unknown: bool = False  # It may have arrived all the same.
    retry_after: float = 0


def link_to(path: str) -> str:
    return f"{settings.PUBLIC_URL or settings.LOCAL_URL}{path}"
