"""Helpers for the two kinds of view: pages, which only read, and form handlers, which call an action."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, cast

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from console.admin.status import status_context
from console.errors import Refused, TooManyRequests


def current_user(request: HttpRequest) -> User:
    """The site lets only signed-in users reach a view."""
    return cast(User, request.user)


def render_page(request: HttpRequest, template: str, title: Any, /, **context: Any) -> HttpResponse:
    """Render a template that begins with {% extends layout %} and fills the block `content`."""
    frame = status_context(request) if "X-Live" in request.headers else admin.site.each_context(request)
    return render(request, template, {**frame, **page_layout(request), "title": title, **context})


def page_layout(request: HttpRequest) -> dict[str, str]:
    """A live refresh gets only the content and the live parts of the frame."""
    return {
        "layout": "console/layout/refresh.html" if "X-Live" in request.headers else "admin/base_site.html"
    }


@dataclass(frozen=True)
class FormResult:
    """Tells static/console/forms.js what to do after a successful POST."""

    notice: Any = ""
    go_to: str = ""
    reveal: str = ""  # Shown once in the form, such as a new token.


def form_handler(view: Callable[..., FormResult]) -> Callable[..., HttpResponse]:
    """Wrap a POST view to answer in JSON. The form stays on the page, so an error loses no input."""

    @require_POST
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return JsonResponse(vars(view(request, **kwargs)))

    vars(wrapper)["answers_in_json"] = True  # So that the site reports a refusal with `refusal_json`.
    return wrapper


def refusal_json(refusal: Refused) -> HttpResponse:
    headers = {"Retry-After": str(refusal.retry_after)} if isinstance(refusal, TooManyRequests) else {}
    body = {"error": str(refusal), "field": getattr(refusal, "field", None)}
    return JsonResponse(body, status=refusal.status, headers=headers)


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
