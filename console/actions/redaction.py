"""Who gets personal data hidden (docs/reference/redaction.md).

Exports and notifications go through `redact`. Rows that pages and the API load are redacted automatically:
see `Personal`. For a task's other data, they call `redact_for_user`.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from django.contrib.auth.models import AnonymousUser, User
from django.http import HttpRequest, HttpResponse

from console import logs
from console.actions.access import can
from console.models import RedactionRule, Task
from console.models.prepared import Prepared
from console.models.redaction import Personal, current_redactor
from console.policy.redaction import Redactor, Settings
from console.policy.roles import Verb

_rules = Prepared(lambda: RedactionRule.objects.values_list("kind", "text"))


def redact(value: Any) -> Any:
    """Return a copy of the value with personal data and keys hidden. For many, reuse one `redactor()`."""
    return redactor()(value)


def redactor() -> Redactor:
    """Build one from the current settings.

    Call it on a value, or call its `record` on the `data` of an event or audit entry.
    """
    return Redactor(current_settings())


def current_settings() -> Settings:
    """Load the rules, and pass them on to logging, which must work without the database."""
    rules = _rules.rows()
    logs.redaction_settings = settings = Settings(
        fields=tuple(text for kind, text in rules if kind == RedactionRule.Kind.FIELD),
        patterns=tuple(text for kind, text in rules if kind == RedactionRule.Kind.PATTERN),
    )
    return settings


def is_viewer_only(user: User | AnonymousUser) -> bool:
    """Return whether the user sees redacted data.

    Those who decide need the real values, and those who cannot observe see only their own tasks.
    """
    return can(user, Verb.OBSERVE) and not can(user, Verb.DECIDE)


def redact_for_user(user: User | AnonymousUser, task: Task, value: Any) -> Any:
    """Redact, if this user needs it, task data that is not a model row, such as a checkpoint's state."""
    return redact(value) if is_viewer_only(user) and task.requester_id != user.pk else value


class _RequestRedaction:
    def __init__(self, request: HttpRequest) -> None:
        self._request = request  # The API learns its user only inside the view.
        self._owned: dict[tuple[str, Any], bool] = {}

    @cached_property
    def _redactor(self) -> Redactor:
        return redactor()

    def __call__(self, row: Personal) -> Redactor | None:
        return self._redactor if is_viewer_only(self._request.user) and not self._owns(row) else None

    def _owns(self, row: Personal) -> bool:
        user = self._request.user
        if isinstance(row, Task):
            return row.requester_id == user.pk
        link = next((name for name in ("task", "thread") if hasattr(type(row), name)), None)
        if link is None or not can(user, Verb.SUBMIT):
            return False
        key = ("pk" if link == "task" else link, getattr(row, f"{link}_id"))
        if key not in self._owned:
            self._owned[key] = Task.objects.filter(key, requester=user.pk).exists()
        return self._owned[key]


def redaction_middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[..., HttpResponse]:
    """Redact the rows that are loaded during a viewer's request."""

    def middleware(request: HttpRequest) -> HttpResponse:
        token = current_redactor.set(_RequestRedaction(request))
        try:
            return get_response(request)
        finally:
            current_redactor.reset(token)

    return middleware
