"""The sign-in form, and the django-axes callbacks that throttle it."""

from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from unfold.forms import AuthenticationForm

from console.policy.roles import Verb
from console.queries.access import can


class SignInForm(AuthenticationForm):
    def confirm_login_allowed(self, user: User) -> None:
        if not can(user, Verb.ENTER):
            raise ValidationError(_("This account has no role yet. Ask an admin to give it one."))

    def get_invalid_login_error(self) -> ValidationError:
        if getattr(self.request, "axes_locked_out", False):
            message = _(
                "Too many failed attempts. Wait %(minutes)d minutes, or ask an admin for a new password."
            )
            return ValidationError(message % {"minutes": settings.AXES_COOLOFF_TIME.seconds // 60})
        return ValidationError(_("The user name or the password is wrong."), code="invalid_login")


def locked_out(request: HttpRequest, response: HttpResponse, credentials: Any) -> HttpResponse:
    """Set the status and Retry-After. The form already shows the reason."""
    response.status_code = 429
    response["Retry-After"] = settings.AXES_COOLOFF_TIME.seconds
    return response


def client_address(request: HttpRequest) -> str | None:
    """Parse REMOTE_ADDR: Uvicorn copies a trusted proxy's X-Forwarded-For unchecked, even "unknown"."""
    try:
        address = ip_address(request.META.get("REMOTE_ADDR", ""))
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        # One machine can use any address of its /64.
        return str(address.ipv4_mapped or ip_network((address.packed, 64), strict=False).network_address)
    return str(address)
