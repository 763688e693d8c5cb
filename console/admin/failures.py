"""Error responses (400, 403, 404, 500, 503). Those for a failure of the server do not read the database."""

import logging

from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _

from console.db.errors import DATABASE_CONNECTION_ERRORS

logger = logging.getLogger(__name__)


class DatabaseDownMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, DATABASE_CONNECTION_ERRORS):
            return None
        logger.warning("The pages cannot use the database: %s", error)
        advice = _("No action starts until it is back. Try again shortly; /readyz says more.")
        response = _error_response(request, 503, _("The database is not available."), advice)
        response["Retry-After"] = 5
        return response


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        advice = _("Set AGENTOPS_URL to the address that people use, and restart.")
        return _error_response(request, 400, _("The console is not served under this host name."), advice)
    if isinstance(exception, RequestDataTooBig | TooManyFilesSent):
        advice = _("It may have 2 MB of text and 100 files.")
        return _error_response(request, 413, _("The form is too large."), advice)
    return _error_response(
        request, 400, _("The request could not be read."), _("Check the address or the form.")
    )


def csrf_failed(request: HttpRequest, reason: str = "") -> HttpResponse:
    """People are told the cause. Only the JSON names the check, for whoever writes a client."""
    signed_out = False
    if reason.startswith(("Origin checking", "Referer checking")):
        cause = _("The form came from another address than the console's, so nothing changed.")
        advice = _("Behind a proxy, check that AGENTOPS_URL is the public address.")
    elif request.user.is_authenticated or request.path == reverse("admin:login"):
        cause = _("The form is out of date, so nothing changed.")
        advice = _("Copy what you typed, reload the page and send it again. The browser must accept cookies.")
    else:
        cause, advice, signed_out = (
            _("Your session has ended, so nothing changed."),
            _("Sign in again."),
            True,
        )
    return _error_response(request, 403, cause, advice, check="CSRF", signed_out=signed_out)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _error_response(
        request,
        404,
        _("There is nothing at this address."),
        _("The pages are under /admin/, and LangGraph's server API is under /langgraph."),
    )


def server_error(request: HttpRequest) -> HttpResponse:
    return _error_response(request, 500, _("The server failed."), _("Its log has the cause."))


def _error_response(
    request: HttpRequest, status: int, cause: str, advice: str, **more: object
) -> HttpResponse:
    if "text/html" in request.headers.get("Accept", "") and not request.path.startswith("/api/"):
        # Without the request, so that no context processor looks for the user.
        html = render_to_string("console/failure.html", {"cause": cause, "advice": advice})
        return HttpResponse(html, status=status)
    # The keys that forms.js and the API use.
    key = "error" if request.path.startswith("/admin/") else "detail"
    return JsonResponse({key: f"{cause} {advice}", **more}, status=status)
