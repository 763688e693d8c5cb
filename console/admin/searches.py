"""What the pages that search have in common."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from rest_framework.exceptions import ValidationError

from console.actions.errors import Invalid
from console.actions.scans import Scan
from console.admin.views import page
from console.api.inputs import Input

ROWS = 50


def search_page(
    request: HttpRequest,
    template: str,
    title: str,
    filters: type[Input],
    search: Callable[..., Scan[Any]],
    **context: Any,
) -> HttpResponse:
    """A filter that cannot be read is explained above the form, which keeps what was typed."""
    try:
        asked = filters.read(request.GET)
        context |= {"asked": asked, "filtered": any(asked.values())}
        context["found"] = search(**asked).page(request.GET.get("cursor", ""), ROWS)
    except ValidationError as error:
        faults: Any = error.detail
        context["fault"] = " ".join(f"{name}: {sentences[0]}" for name, sentences in faults.items())
    except Invalid as error:
        context["fault"] = str(error)
    response = page(request, template, title, **context)
    response.status_code = 400 if "fault" in context else 200
    return response
