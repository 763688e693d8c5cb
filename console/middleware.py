"""Redacts the rows that a request loads for a viewer (docs/reference/redaction.md)."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from django.http import HttpRequest, HttpResponse

from console.models import Task
from console.models.redaction import Personal, current_redactor
from console.policy.redaction import Redactor
from console.policy.roles import Verb
from console.queries.access import can
from console.queries.redaction import current_settings, is_viewer_only


class _RequestRedaction:
    def __init__(self, request: HttpRequest) -> None:
        self._request = request  # The API learns its user only inside the view.
        self._owned: dict[tuple[str, Any], bool] = {}

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(current_settings(), wants_previews=True)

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
