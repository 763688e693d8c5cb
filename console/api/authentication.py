from typing import TYPE_CHECKING

from django.contrib.auth.models import User
from django.http import HttpRequest
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from console.actions.accounts.tokens import authenticate_token
from console.errors import Forbidden
from console.models import ApiToken
from console.policy.roles import Verb
from console.queries.access import require

if TYPE_CHECKING:
    from rest_framework.views import APIView


def bearer_token(request: HttpRequest) -> str | None:
    """Return the bearer token, if any. Other schemes are ignored, since a reverse proxy may use Basic."""
    scheme, _, text = request.headers.get("Authorization", "").strip().partition(" ")
    return text.strip() if scheme.lower() == "bearer" else None


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        if (text := bearer_token(request)) is None:
            return None
        try:
            token = authenticate_token(text)
        except Forbidden as refusal:
            raise AuthenticationFailed(str(refusal)) from refusal
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class HasRole(BasePermission):
    """Admits any user with a role. The actions check what the role allows."""

    def has_permission(self, request: Request, view: "APIView") -> bool:
        if not request.user.is_authenticated:
            return False
        require(request.user, Verb.ENTER)
        return True


def actor(request: Request) -> User:
    assert isinstance(request.user, User)  # HasRole has run.
    return request.user
