from dataclasses import dataclass

from django.conf import settings

from console.process_state import this_process


@dataclass(frozen=True)
class Outcome:
    """The result of one attempt to send."""

    ok: bool
    detail: str
    final: bool = False  # A retry would fail the same way.
    unknown: bool = False  # The message may have arrived despite the failure.
    retry_after: float = 0


def link_to(path: str) -> str:
    return f"{settings.PUBLIC_URL or this_process.local_url}{path}"
