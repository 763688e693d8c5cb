"""Identifies the user of a long-lived connection."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Self

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.http import HttpRequest

from console.actions.accounts.tokens import authenticate_token
from console.api.authentication import bearer_token
from console.errors import Forbidden
from console.policy.roles import Verb
from console.queries.access import require


@dataclass(frozen=True)
class Credentials:
    token: str | None = field(repr=False)
    session_key: str | None = field(repr=False)

    @classmethod
    def from_request(cls, request: HttpRequest) -> Self:
        return cls(bearer_token(request), request.COOKIES.get(settings.SESSION_COOKIE_NAME))

    def user(self) -> User:
        """Look the user up each time, so that a sign-out, a revoked token or a removed role takes effect."""
        if self.token is not None:
            user: User | None = authenticate_token(self.token).user
        else:
            request = HttpRequest()
            request.session = import_module(settings.SESSION_ENGINE).SessionStore(self.session_key)
            user = found if isinstance(found := get_user(request), User) else None
        if user is None:
            raise Forbidden("You are not signed in.")
        require(user, Verb.ENTER)
        return user
