from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe
from unfold.forms import AuthenticationForm
from unfold.sites import UnfoldAdminSite

from console.actions.access import can
from console.actions.audit import audit
from console.actions.errors import Refused
from console.admin import home, routes
from console.admin.navigation import navigation
from console.admin.status import status_context
from console.admin.views import page, user_of
from console.policy.roles import Verb


class SignInForm(AuthenticationForm):
    def confirm_login_allowed(self, user: User) -> None:
        if not can(user, Verb.ENTER):
            raise ValidationError(_("This account has no role yet. Ask an admin to give it one."))

    def get_invalid_login_error(self) -> ValidationError:
        return ValidationError(_("The user name or the password is wrong."), code="invalid_login")


class ConsoleSite(UnfoldAdminSite):
    """Roles decide who enters and what they see. `is_staff` and Django's permissions play no part."""

    login_form = SignInForm

    def has_permission(self, request: HttpRequest) -> bool:
        return can(request.user, Verb.ENTER)

    def extra_urls(self) -> list[URLPattern]:
        return [path(route, self.admin_view(view), name=name) for route, view, name in routes.ROUTES]

    def extra_context(self, context: dict[str, Any], request: HttpRequest) -> dict[str, Any]:
        if not self.has_permission(request):
            return context
        return {**context, **status_context(request), "navigation": navigation(request)}

    def admin_view(self, view: Callable[..., HttpResponse], cacheable: bool = False) -> Any:
        @wraps(view)
        def explained(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            try:
                return view(request, *args, **kwargs)
            except Refused as refusal:
                return _refusal(request, refusal.status, str(refusal))
            except PermissionDenied:
                return _refusal(request, 403, _("Your role does not allow this. An admin can change it."))
            except Http404:
                return _refusal(request, 404, _("There is nothing at this address that you can see."))

        return super().admin_view(explained, cacheable)

    def index(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return require_safe(home.home)(request)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:index")

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.method != "POST":
            return super().password_change(request, extra_context)
        user = user_of(request)
        before = user.password
        with transaction.atomic():
            response = super().password_change(request, extra_context)
            if user.password != before:
                audit("user.password_changed", user, actor=user)
        return response


def _refusal(request: HttpRequest, status: int, message: str) -> HttpResponse:
    response = page(
        request, "refused", _("Not found") if status == 404 else _("Not allowed"), message=message
    )
    response.status_code = status
    return response
