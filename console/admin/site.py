from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib import admin
from django.contrib.admin.exceptions import DisallowedModelAdminLookup
from django.core.exceptions import ImproperlyConfigured, PermissionDenied
from django.db.models import Model
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.translation import gettext as _
from unfold.sites import UnfoldAdminSite

from console.actions.accounts.users import changing_password
from console.admin import team_admin
from console.admin.accounts.sign_in import SignInForm
from console.admin.base import RoleAdmin
from console.admin.discovery import may_add_pages
from console.admin.navigation import Entry, navigation
from console.admin.pages import Page, registered_pages, restricted
from console.admin.status import status_context
from console.admin.views import current_user, refusal_json, render_page
from console.errors import Forbidden, Invalid, NotFound, Refused
from console.policy.limits import QUERY_CHARACTERS
from console.policy.roles import Verb
from console.queries.access import can

# Unfold's search repeats the sidebar, Django's shortcut tells any user whether any row exists, and the home
# page is ours.
_UNUSED_ROUTES = ("search", "view_on_site", "index")


class ConsoleSite(UnfoldAdminSite):
    """Roles decide who enters and what they see. `is_staff` and Django's permissions play no part."""

    login_form = SignInForm
    login_template = "console/accounts/sign_in.html"

    def has_permission(self, request: HttpRequest) -> bool:
        return can(request.user, Verb.ENTER)

    def register(self, model_or_iterable: Any, admin_class: Any = None, **options: Any) -> None:
        """Ignore what a library registers when it is imported, and put a plain model admin under roles."""
        admin_class = admin_class or admin.ModelAdmin
        is_wanted = may_add_pages(apps.get_containing_app_config(admin_class.__module__))
        if issubclass(team_admin.ModelAdmin, admin_class):
            admin_class = team_admin.ModelAdmin
        elif not issubclass(admin_class, RoleAdmin):
            admin_class = type(admin_class.__name__, (admin_class, team_admin.ModelAdmin), {})
        models: list[type[Model]] = (
            [model_or_iterable] if isinstance(model_or_iterable, type) else model_or_iterable
        )
        wanted = [model for model in models if is_wanted or may_add_pages(model._meta.app_config)]
        if issubclass(admin_class, team_admin.ModelAdmin):
            for model in wanted:
                team_admin.require_team_model(model)
        super().register(wanted, admin_class, **options)

    def get_urls(self) -> list[URLPattern]:
        stock = [url for url in super().get_urls() if getattr(url, "name", None) not in _UNUSED_ROUTES]
        pages = [*registered_pages, *(page for one in self._registry.values() for page in one.get_pages())]
        _require_distinct(pages, stock)
        # Ours first, because Django's last route takes every address.
        return [
            *(
                path(one.route, self.admin_view(restricted(one.view, one.roles)), name=one.name)
                for one in pages
            ),
            *stock,
        ]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []  # No page shows it, and building it would ask every model admin on every page.

    def extra_context(self, context: dict[str, Any], request: HttpRequest) -> dict[str, Any]:
        if not self.has_permission(request):
            return {**context, "sso": settings.OIDC_NAME}
        return {**context, **status_context(request), "navigation": navigation(request, self._sidebar())}

    def _sidebar(self) -> Iterator[Entry]:
        for page in registered_pages:
            if page.sidebar:
                yield Entry(page.sidebar, reverse(f"admin:{page.name}"), page.roles)
        for one in self._registry.values():
            if one.sidebar:
                yield Entry(one.sidebar, one.list_url(), one.view_roles)

    def admin_view(self, view: Callable[..., HttpResponse], cacheable: bool = False) -> Any:
        @wraps(view)
        def with_error_pages(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            refusal: Refused
            try:
                _sanitize_query(request)
                return view(request, *args, **kwargs)
            except Refused as error:
                refusal = error
            except DisallowedModelAdminLookup:
                refusal = Invalid(_("This list has no such filter."))
            except PermissionDenied:
                refusal = Forbidden(_("Your role does not allow this. An admin can change it."))
            except Http404:
                refusal = NotFound(_("There is nothing at this address that you can see."))
            if getattr(view, "answers_in_json", False) and request.method == "POST":
                return refusal_json(refusal)
            return _error_page(request, refusal)

        return super().admin_view(with_error_pages, cacheable)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:index")

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.method != "POST":
            return super().password_change(request, extra_context)
        with changing_password(current_user(request), actor=current_user(request)):
            return super().password_change(request, extra_context)


def _require_distinct(pages: list[Page], stock: list[URLPattern]) -> None:
    """Otherwise a team's page could hide one of the console's, or take over its links, without a word."""
    taken = list(_routes_and_names(stock))
    routes, names = {route for route, _name in taken}, {name for _route, name in taken}
    for page in pages:
        if page.route in routes or page.name in names:
            what = f"the address /admin/{page.route}" if page.route in routes else f"the name {page.name!r}"
            raise ImproperlyConfigured(f"Two pages have {what}. Give yours another.")
        routes.add(page.route)
        names.add(page.name)


def _routes_and_names(urls: Iterable[Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    for url in urls:
        route = f"{prefix}{url.pattern}"
        yield route, getattr(url, "name", None)
        yield from _routes_and_names(getattr(url, "url_patterns", ()), route)


def _sanitize_query(request: HttpRequest) -> None:
    """Replace NUL, which PostgreSQL rejects, and refuse values too long for SQLite to search for."""
    query = QueryDict(request.GET.urlencode().replace("%00", "\ufffd"))
    if any(len(text) > QUERY_CHARACTERS for _name, texts in query.lists() for text in texts):
        raise Invalid(_("A search or filter has at most %(most)d characters.") % {"most": QUERY_CHARACTERS})
    vars(request)["GET"] = query


def _error_page(request: HttpRequest, refusal: Refused) -> HttpResponse:
    title = {404: _("Not found"), 410: _("No longer kept")}.get(refusal.status, _("Not allowed"))
    response = render_page(request, "console/refused.html", title, message=str(refusal))
    response.status_code = refusal.status
    return response
