"""The view code that the search pages share."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from rest_framework.exceptions import ValidationError

from console.admin.views import render_page
from console.api.inputs import Input
from console.errors import Invalid
from console.queries.keyset_pagination import Scan

PAGE_SIZE = 50


def search_page(
    request: HttpRequest,
    template: str,
    title: str,
    filters: type[Input],
    search: Callable[..., Scan[Any]],
    **context: Any,
) -> HttpResponse:
    """Render a search page. An invalid filter gives a 400 that shows the error and keeps the form."""
    try:
        criteria = filters.read(request.GET)
        context |= {"criteria": criteria, "filtered": any(criteria.values())}
        context["found"] = search(**criteria).page(request.GET.get("cursor", ""), PAGE_SIZE)
    except ValidationError as error:
        errors: Any = error.detail
        context["filter_error"] = " ".join(f"{name}: {messages[0]}" for name, messages in errors.items())
    except Invalid as error:
        context["filter_error"] = str(error)
    response = render_page(request, template, title, **context)
    response.status_code = 400 if "filter_error" in context else 200
    return response
