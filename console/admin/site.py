from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib.admin.exceptions import DisallowedModelAdminLookup
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe
from unfold.sites import UnfoldAdminSite

from console.actions.accounts.users import changing_password
from console.admin import home, routes
from console.admin.accounts.sign_in import SignInForm
from console.admin.navigation import navigation
from console.admin.status import status_context
from console.admin.views import current_user, render_page
from console.errors import Invalid, Refused
from console.policy.limits import QUERY_CHARACTERS
from console.policy.roles import Verb
from console.queries.access import can

# Unfold's search repeats the sidebar, and Django's shortcut tells any user whether any row exists.
_UNUSED_ROUTES = ("search", "view_on_site")


class ConsoleSite(UnfoldAdminSite):
    """Roles decide who enters and what they see. `is_staff` and Django's permissions play no part."""

    login_form = SignInForm
    login_template = "console/accounts/sign_in.html"

    def has_permission(self, request: HttpRequest) -> bool:
        return can(request.user, Verb.ENTER)

    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if getattr(url, "name", None) not in _UNUSED_ROUTES]

    def extra_urls(self) -> list[URLPattern]:
        return [path(route, self.admin_view(view), name=name) for route, view, name in routes.ROUTES]

    def extra_context(self, context: dict[str, Any], request: HttpRequest) -> dict[str, Any]:
        if not self.has_permission(request):
            return {**context, "sso": settings.OIDC_NAME}
        return {**context, **status_context(request), "navigation": navigation(request)}

    def admin_view(self, view: Callable[..., HttpResponse], cacheable: bool = False) -> Any:
        @wraps(view)
        def with_error_pages(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            try:
                _sanitize_query(request)
                return view(request, *args, **kwargs)
            except Refused as refusal:
                return _error_page(request, refusal.status, str(refusal))
            except DisallowedModelAdminLookup:
                return _error_page(request, 400, _("This list has no such filter."))
            except PermissionDenied:
                return _error_page(request, 403, _("Your role does not allow this. An admin can change it."))
            except Http404:
                return _error_page(request, 404, _("There is nothing at this address that you can see."))

        return super().admin_view(with_error_pages, cacheable)

    def index(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return require_safe(home.home)(request)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:index")

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.method != "POST":
            return super().password_change(request, extra_context)
        with changing_password(current_user(request), actor=current_user(request)):
            return super().password_change(request, extra_context)


def _sanitize_query(request: HttpRequest) -> None:
    """Replace NUL, which PostgreSQL rejects, and refuse values too long for SQLite to search for."""
    query = QueryDict(request.GET.urlencode().replace("%00", "\ufffd"))
    if any(len(text) > QUERY_CHARACTERS for _name, texts in query.lists() for text in texts):
        raise Invalid(_("A search or filter has at most %(most)d characters.") % {"most": QUERY_CHARACTERS})
    vars(request)["GET"] = query


def _error_page(request: HttpRequest, status: int, message: str) -> HttpResponse:
    title = {404: _("Not found"), 410: _("No longer kept")}.get(status, _("Not allowed"))
    response = render_page(request, "console/refused.html", title, message=message)
    response.status_code = status
    return response
