"""The two kinds of view: a page, which only reads, and a change, which calls an action."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, cast

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from console.actions.errors import Invalid, Refused, TooMany
from console.admin.status import status_context


def user_of(request: HttpRequest) -> User:
    """The site lets only signed-in users reach a view."""
    return cast(User, request.user)


def page(request: HttpRequest, template: str, title: str, /, **context: Any) -> HttpResponse:
    """A whole page or, when an open one asks again with `X-Live`, only what it needs to stay current."""
    if "X-Live" in request.headers:
        frame = {**status_context(request), "layout": "console/refresh.html"}
    else:
        frame = {**admin.site.each_context(request), "layout": "admin/base_site.html"}
    return render(request, f"console/{template}.html", {**frame, "title": title, **context})


@dataclass(frozen=True)
class Done:
    """What the page does after a change (static/console/forms.js)."""

    notice: str = ""
    go_to: str = ""
    reveal: str = ""  # Shown in the form, and never again.


def change(view: Callable[..., Done]) -> Callable[..., HttpResponse]:
    """The form stays on the page while it is sent, so a refusal loses nothing that was typed."""

    @require_POST
    @wraps(view)
    def answer(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            return JsonResponse(vars(view(request, **kwargs)))
        except Refused as refusal:
            field = getattr(refusal, "field", None)
            wait = {"Retry-After": str(refusal.retry_after)} if isinstance(refusal, TooMany) else {}
            return JsonResponse({"error": str(refusal), "field": field}, status=refusal.status, headers=wait)

    return answer


def typed(request: HttpRequest, name: str) -> str:
    """A field's text. Browsers send each line break as CRLF."""
    return request.POST.get(name, "").replace("\r\n", "\n")


def read_json(text: str, *, label: str, field: str) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)  # Python reads NaN and 1e999; JSON and the database do not.
    except (ValueError, RecursionError) as error:
        message = _("%(label)s is not valid JSON: %(cause)s") % {"label": label, "cause": error}
        raise Invalid(message, field=field) from error
    return value


def whole_number(text: str | None) -> int:
    """A position from an address or a header. Anything else means the start."""
    return int(text) if text and text.isdecimal() and len(text) < 10 else 0


@dataclass(frozen=True)
class Slice:
    rows: list[Any]
    previous: int | None
    next: int | None


def paged(request: HttpRequest, rows: QuerySet[Any], size: int = 50) -> Slice:
    """One row more than fits shows whether there is a next page, without counting the table."""
    number = whole_number(request.GET.get("page")) or 1
    found = list(rows[(number - 1) * size : number * size + 1])
    return Slice(found[:size], number - 1 or None, number + 1 if len(found) > size else None)
