"""Helpers for the two kinds of view: pages, which only read, and form handlers, which call an action."""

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

from console.admin.status import status_context
from console.errors import Invalid, Refused, TooManyRequests


def current_user(request: HttpRequest) -> User:
    """The site lets only signed-in users reach a view."""
    return cast(User, request.user)


def render_page(request: HttpRequest, template: str, title: str, /, **context: Any) -> HttpResponse:
    """Render a whole page or, for an `X-Live` refresh, only its content and the live parts of the layout."""
    if "X-Live" in request.headers:
        layout = {**status_context(request), "layout": "console/layout/refresh.html"}
    else:
        layout = {**admin.site.each_context(request), "layout": "admin/base_site.html"}
    return render(request, template, {**layout, "title": title, **context})


@dataclass(frozen=True)
class FormResult:
    """Tells static/console/forms.js what to do after a successful POST."""

    notice: str = ""
    go_to: str = ""
    reveal: str = ""  # Shown once in the form, such as a new token.


def form_handler(view: Callable[..., FormResult]) -> Callable[..., HttpResponse]:
    """Wrap a POST view to answer in JSON. The form stays on the page, so an error loses no input."""

    @require_POST
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            return JsonResponse(vars(view(request, **kwargs)))
        except Refused as refusal:
            field = getattr(refusal, "field", None)
            headers = (
                {"Retry-After": str(refusal.retry_after)} if isinstance(refusal, TooManyRequests) else {}
            )
            return JsonResponse(
                {"error": str(refusal), "field": field}, status=refusal.status, headers=headers
            )

    return wrapper


def post_value(request: HttpRequest, name: str) -> str:
    """Return a POST field's text, with the CRLF that browsers send turned into LF."""
    return request.POST.get(name, "").replace("\r\n", "\n")


def parse_json(text: str, *, label: str, field: str) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)  # Python reads NaN and 1e999; JSON and the database do not.
    except (ValueError, RecursionError) as error:
        message = _("%(label)s is not valid JSON: %(cause)s") % {"label": label, "cause": error}
        raise Invalid(message, field=field) from error
    return value


def int_or_zero(text: str | None) -> int:
    """Parse a non-negative integer of up to nine digits. Return 0 for anything else."""
    return int(text) if text and text.isdecimal() and len(text) < 10 else 0


@dataclass(frozen=True)
class RowPage:
    rows: list[Any]
    previous: int | None
    next: int | None


def paginate(request: HttpRequest, rows: QuerySet[Any], size: int = 50) -> RowPage:
    """Return the requested page. One extra row shows whether there is a next, without counting the table."""
    number = int_or_zero(request.GET.get("page")) or 1
    found = list(rows[(number - 1) * size : number * size + 1])
    return RowPage(found[:size], number - 1 or None, number + 1 if len(found) > size else None)
