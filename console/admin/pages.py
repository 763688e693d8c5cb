"""The views under /admin/ other than Django's own, each with its address and the roles that may use it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse

from console.admin.navigation import Link
from console.admin.roles import Roles, require_role, role_names

View = Callable[..., HttpResponse]
_View = TypeVar("_View", bound=View)


@dataclass(frozen=True)
class Page:
    route: str  # As for Django's `path`, below /admin/.
    view: View
    name: str
    roles: Roles
    sidebar: Link | None = None


registered_pages: list[Page] = []


def page(
    route: str, *, name: str, roles: Roles = (), sidebar: Link | None = None
) -> Callable[[_View], _View]:
    """Serve the view at /admin/`route`, under the URL name admin:`name`, to admins and to `roles`."""
    role_names(roles)  # A misspelt role stops the start, not the first request.
    if sidebar and "<" in route:
        raise ImproperlyConfigured(f"The page {name!r} has a parameter, so the sidebar cannot link to it.")

    def register(view: _View) -> _View:
        registered_pages.append(Page(route.lstrip("/"), view, name, roles, sidebar))
        return view

    return register


def restricted(view: View, roles: Roles) -> View:
    @wraps(view)
    def wrapper(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        require_role(request.user, roles)
        return view(request, *args, **kwargs)

    return wrapper
