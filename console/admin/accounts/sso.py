"""Single sign-on. django-allauth handles only the protocol: accounts, roles and pages are the console's."""

import logging
from datetime import timedelta
from typing import Any, NoReturn

import requests
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.providers.openid_connect.views import callback
from django.conf import settings
from django.contrib import auth, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from console.actions.accounts.single_sign_on import user_from_claims
from console.errors import Refused

SESSION_LIFETIME = timedelta(hours=12)  # The provider is asked about groups only at sign-in.
_PROVIDER = "sso"
# Raised when the provider is down or sends a malformed response, which django-allauth does not validate.
_PROVIDER_ERRORS = (requests.RequestException, KeyError, AttributeError, TypeError, ValueError)
logger = logging.getLogger(__name__)


@require_GET
@never_cache
def begin(request: HttpRequest) -> HttpResponse:
    """Redirect to the provider. A GET, because the content security policy keeps forms on this origin."""
    next_url = request.GET.get("next", "")
    is_local = next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, allowed_hosts=None)
    try:
        return (
            get_adapter()
            .get_provider(request, _PROVIDER)
            .redirect(request, "login", next_url if is_local else None)
        )
    except _PROVIDER_ERRORS as error:
        return _sign_in_failed(request, error)


@require_GET
@never_cache
def finish(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        return callback(request, provider_id)
    except _PROVIDER_ERRORS as error:
        return _sign_in_failed(request, error)


class Adapter(DefaultSocialAccountAdapter):
    def populate_user(self, request: HttpRequest, sociallogin: Any, data: Any) -> Any:
        return sociallogin.user  # This user is never saved, so the claims need not be copied to it.

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        token, details = (sociallogin.account.extra_data.get(part, {}) for part in ("id_token", "userinfo"))
        if not token.get("sub") or details.get("sub") != token["sub"]:
            raise ImmediateHttpResponse(
                _sign_in_failed(request, "its ID token and its user info name different people")
            )
        try:
            user = user_from_claims(details | token)
        except Refused as refusal:
            raise ImmediateHttpResponse(
                _redirect_to_login(request, str(refusal), sociallogin.state.get("next"))
            ) from refusal
        auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
        request.session.set_expiry(SESSION_LIFETIME)
        raise ImmediateHttpResponse(redirect(sociallogin.state.get("next") or "admin:index"))

    def on_authentication_error(self, request: HttpRequest, provider: Any, **kwargs: Any) -> NoReturn:
        error = kwargs.get("exception")
        cause = (error and (error.__cause__ or error)) or request.GET.get(
            "error", "an expired or foreign state"
        )
        raise ImmediateHttpResponse(_sign_in_failed(request, cause))


def _sign_in_failed(request: HttpRequest, cause: object) -> HttpResponse:
    # Reword allauth's "access token:", or log redaction would mask the provider's reason as a token.
    detail = repr(cause).replace(
        "access token:", "access token; check AGENTOPS_OIDC_CLIENT_SECRET. The provider says"
    )
    logger.warning("Single sign-on failed: %.500s", detail)
    text = _("Signing in with %(name)s did not work. Try again; the server's log has the cause.")
    return _redirect_to_login(request, text % {"name": settings.OIDC_NAME})


def _redirect_to_login(request: HttpRequest, text: str, next_url: str | None = None) -> HttpResponse:
    messages.error(request, text)
    return redirect(reverse("admin:login", query={"next": next_url} if next_url else None))


urlpatterns = [
    path("", begin, name="sso"),
    path("callback/", finish, {"provider_id": _PROVIDER}, name="openid_connect_callback"),
]
