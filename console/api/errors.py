"""Every error response is `{"detail": SENTENCE}`, with `field` when one input is the cause."""

import logging
from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions
from rest_framework.response import Response

from console.db.errors import DATABASE_CONNECTION_ERRORS
from console.errors import Refused, TooManyRequests

NO_DATABASE = "The database is not available. Try again shortly; /readyz says more."
NO_CREDENTIALS = "Send `Authorization: Bearer TOKEN`, or sign in. The command `token` makes a token."
logger = logging.getLogger(__name__)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response:
    match error:
        case TooManyRequests():
            return Response({"detail": str(error)}, 429, headers={"Retry-After": str(error.retry_after)})
        case Refused():
            return _error_response(error.status, str(error), getattr(error, "field", None))
        case exceptions.ValidationError(detail=dict(faults)):
            return _validation_response(faults)
        case exceptions.NotAuthenticated() | exceptions.AuthenticationFailed():
            detail = NO_CREDENTIALS if isinstance(error, exceptions.NotAuthenticated) else str(error.detail)
            return Response({"detail": detail}, 401, headers={"WWW-Authenticate": "Bearer"})
        case exceptions.UnsupportedMediaType():
            return _error_response(415, "Send the body as JSON, with `Content-Type: application/json`.")
        case exceptions.APIException():
            return _error_response(error.status_code, str(error.detail))
        case SuspiciousOperation():
            return _error_response(400, str(error))
    if isinstance(error, DATABASE_CONNECTION_ERRORS):
        logger.warning("The API cannot use the database: %s", error)
        return Response({"detail": NO_DATABASE}, 503, headers={"Retry-After": "5"})
    logger.error("The API failed on %s", context["request"].path, exc_info=error)
    return _error_response(500, "The server failed. Its log has the cause.")


def _validation_response(faults: dict[Any, Any]) -> Response:
    found = dict(islice(_flatten_errors(faults), 20))
    return _error_response(
        400, " ".join(f"`{name}`: {cause}" for name, cause in found.items()), next(iter(found))
    )


def _flatten_errors(faults: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Yield (path, message) for each error. One inside a list has a path like `rules.0.effect`."""
    for key, inner in faults.items() if isinstance(faults, dict) else enumerate(faults):
        if isinstance(inner, str):
            yield ".".join(path), inner
            return
        yield from _flatten_errors(
            inner, path if key == "non_field_errors" and path else (*path, str(key)[:100])
        )


def _error_response(status: int, detail: str, field: str | None = None) -> Response:
    return Response({"detail": detail} | ({"field": field} if field else {}), status)


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    # Not a redirect to the address with a slash: most clients would follow it with a GET.
    hint = "/api/v1/schema/ lists them" if request.path.endswith("/") else "every route ends with a slash"
    return JsonResponse({"detail": f"There is no such route, or its id is malformed; {hint}."}, status=404)
