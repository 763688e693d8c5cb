"""Records who has downloaded a list."""

from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from console.actions.audit import audit

# The other filters may name a person or quote their data, and an entry can never be erased.
_IMPERSONAL_FILTERS = ("status", "stop_reason", "mode", "agent", "tool", "action", "task", "since", "until")


@transaction.atomic
def record_export(what: str, file_format: str, filters: dict[str, Any], *, actor: User) -> None:
    used = {name: value if name in _IMPERSONAL_FILTERS else "…" for name, value in filters.items() if value}
    audit(f"{what}.exported", actor, actor=actor, format=file_format, **({"filters": used} if used else {}))
