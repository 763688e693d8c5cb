"""The view code that the search pages share."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from rest_framework.exceptions import ValidationError

from console.admin.views import render_page
from console.api.inputs import Choice, Input
from console.errors import Invalid
from console.queries.keyset_pagination import Scan

PAGE_SIZE = 50
RANGE_NAMES = {"1h": _("1 hour"), "24h": _("24 hours"), "7d": _("7 days"), "30d": _("30 days")}

# As the forms label them.
_FILTER_NAMES = {
    "status": _("Status"),
    "stop_reason": _("Stop reason"),
    "mode": _("Mode"),
    "metadata": _("Metadata"),
    "task": _("Task"),
    "thread": _("Thread"),
    "since": _("From"),
    "until": _("Until"),
    "range": _("Range of time"),
    "background": _("Background"),
}


def read_filters(filters: type[Input], request: HttpRequest) -> dict[str, Any]:
    try:
        return filters.read(request.GET)
    except ValidationError as error:
        errors: Any = error.detail
        name, (cause, *_more) = next(iter(errors.items()))
        if isinstance(field := filters().fields.get(name), Choice):
            cause = gettext("“%(text)s” is not one of the choices.") % {"text": request.GET[name][:60]}
        raise Invalid(f"{_FILTER_NAMES.get(name, field and field.label)}: {cause}", field=name) from error


def search_page(
    request: HttpRequest,
    template: str,
    title: str,
    filters: type[Input],
    search: Callable[..., Scan[Any]],
    choices: Callable[[], dict[str, list[str]]] = dict,
    **context: Any,
) -> HttpResponse:
    """Render a search page. An invalid filter gives a 400 that shows the error and keeps the form."""
    try:
        criteria = read_filters(filters, request)
        context |= {"criteria": criteria, "filtered": any(criteria.values())}
        context["found"] = search(**criteria).page(request.GET.get("cursor", ""), PAGE_SIZE)
    except Invalid as error:
        context["filter_error"] = str(error)
    if "X-Live" not in request.headers:  # A refresh leaves the form alone.
        context["choices"] = choices()
    response = render_page(request, template, title, **context)
    response.status_code = 400 if "filter_error" in context else 200
    return response
