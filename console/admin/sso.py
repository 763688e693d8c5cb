"""Single sign-on. django-allauth speaks the protocol; accounts and roles stay ours, so its own pages are not served."""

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

from console.actions.errors import Refused
from console.actions.identities import admit

SESSION = timedelta(hours=12)  # The provider is asked about groups only at sign-in.
_PROVIDER = "sso"
# It is down, or sent something of another shape, which django-allauth takes on trust.
_PROVIDERS_FAULTS = (requests.RequestException, KeyError, AttributeError, TypeError, ValueError)
logger = logging.getLogger(__name__)


@require_GET
@never_cache
def begin(request: HttpRequest) -> HttpResponse:
    """A link, since the content security policy lets no form lead to another origin."""
    wanted = request.GET.get("next", "")
    ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, allowed_hosts=None)
    try:
        return (
            get_adapter()
            .get_provider(request, _PROVIDER)
            .redirect(request, "login", wanted if ours else None)
        )
    except _PROVIDERS_FAULTS as error:
        return _failed(request, error)


@require_GET
@never_cache
def finish(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        return callback(request, provider_id)
    except _PROVIDERS_FAULTS as error:
        return _failed(request, error)


class Adapter(DefaultSocialAccountAdapter):
    def populate_user(self, request: HttpRequest, sociallogin: Any, data: Any) -> Any:
        return sociallogin.user  # It is never stored, so no claim needs to fit it.

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        token, details = (sociallogin.account.extra_data.get(part, {}) for part in ("id_token", "userinfo"))
        if not token.get("sub") or details.get("sub") != token["sub"]:
            raise ImmediateHttpResponse(
                _failed(request, "its ID token and its user info name different people")
            )
        try:
            user = admit(details | token)
        except Refused as refusal:
            raise ImmediateHttpResponse(
                _back(request, str(refusal), sociallogin.state.get("next"))
            ) from refusal
        auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
        request.session.set_expiry(SESSION)
        raise ImmediateHttpResponse(redirect(sociallogin.state.get("next") or "admin:index"))

    def on_authentication_error(self, request: HttpRequest, provider: Any, **about: Any) -> NoReturn:
        error = about.get("exception")
        cause = (error and (error.__cause__ or error)) or request.GET.get(
            "error", "an expired or foreign state"
        )
        raise ImmediateHttpResponse(_failed(request, cause))


def _failed(request: HttpRequest, cause: object) -> HttpResponse:
    # After allauth's "access token:", redaction would take the provider's reason for the token.
    said = repr(cause).replace(
        "access token:", "access token; check AGENTOPS_OIDC_CLIENT_SECRET. The provider says"
    )
    logger.warning("Single sign-on failed: %.500s", said)
    text = _("Signing in with %(name)s did not work. Try again; the server's log has the cause.")
    return _back(request, text % {"name": settings.OIDC_NAME})


def _back(request: HttpRequest, text: str, wanted: str | None = None) -> HttpResponse:
    messages.error(request, text)
    return redirect(reverse("admin:login", query={"next": wanted} if wanted else None))


urlpatterns = [
    path("", begin, name="sso"),
    path("callback/", finish, {"provider_id": _PROVIDER}, name="openid_connect_callback"),
]
