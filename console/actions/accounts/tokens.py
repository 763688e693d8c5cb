"""API tokens. A token's text is shown once, when it is issued, and never stored."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from console import db
from console.actions.audit import audit
from console.db import clock
from console.errors import Forbidden, Invalid, NotFound
from console.models import ApiToken
from console.policy.roles import Verb
from console.protocol.values import sanitize_text
from console.queries.access import Actor, keep_group_names, require, tokens_for

TOKEN_PREFIX = "aoc_"
DEFAULT_TOKEN_DAYS, MAX_TOKEN_DAYS = 90, 730
_MAX_NAME_LENGTH = 100
# A write on every request would make readers queue behind each other.
_LAST_USED_UPDATE_INTERVAL = timedelta(minutes=1)


@transaction.atomic
def issue_token(
    user: User, *, actor: Actor, name: str = "", days: int = DEFAULT_TOKEN_DAYS
) -> tuple[ApiToken, str]:
    """Return the new row and the token's text. A token has its user's permissions at the time of use."""
    require(actor, Verb.ENTER if actor == user else Verb.CONFIGURE)
    if not user.is_active:
        raise Invalid(
            _("The user “%(user)s” is deactivated, so a token would not work.") % {"user": user}, field="user"
        )
    name = sanitize_text(name).strip()
    if len(name) > _MAX_NAME_LENGTH:
        raise Invalid(
            _("A token's name has at most %(most)s characters.") % {"most": _MAX_NAME_LENGTH}, field="name"
        )
    if not 1 <= days <= MAX_TOKEN_DAYS:
        raise Invalid(_("A token lasts from 1 to %(most)s days.") % {"most": MAX_TOKEN_DAYS}, field="days")
    text = f"{TOKEN_PREFIX}{secrets.token_urlsafe(32)}"
    token = ApiToken.objects.create(
        user=user,
        name=name,
        prefix=text[:10],
        digest=_digest(text),
        created_at=clock.now(),
        expires_at=clock.now() + timedelta(days=days),
    )
    audit("token.issued", token, actor=actor, name=name, days=days)
    return token, text


@transaction.atomic
def revoke_token(token_id: int, *, actor: Actor) -> ApiToken:
    """Revoking a token again changes nothing."""
    token = tokens_for(actor).select_for_update().filter(pk=token_id).first()
    if token is None:
        raise NotFound(_("There is no such token."))
    if token.revoked_at is None:
        token.revoked_at = clock.now()
        token.save(update_fields=["revoked_at"])
        audit("token.revoked", token, actor=actor)
    return token


@db.Prepared
def _unrevoked_token(*, digest: db.Param) -> QuerySet[ApiToken]:
    """Once for each of its user's groups."""
    tokens = ApiToken.objects.filter(digest=digest, revoked_at=None, user__is_active=True).order_by()
    return tokens.select_related("user__identity").annotate(group=F("user__groups__name"))


def authenticate_token(text: str) -> ApiToken:
    """Return the valid token with this text, or raise `Forbidden` with the reason."""
    if not (rows := _unrevoked_token.all(digest=_digest(text))):
        raise Forbidden("This token is unknown or revoked, or its user is deactivated.")
    token, now = rows[0], clock.now()
    keep_group_names(token.user, filter(None, (vars(row)["group"] for row in rows)))
    if token.expired:
        raise Forbidden("This token has expired. Make a new one.")
    if token.needs_sign_in:
        raise Forbidden("This token's roles come from single sign-on. Its user must sign in there again.")
    if token.last_used_at is None or now - token.last_used_at > _LAST_USED_UPDATE_INTERVAL:
        token.last_used_at = now
        token.save(update_fields=["last_used_at"])
    return token


def _digest(text: str) -> str:
    return hashlib.sha256(sanitize_text(text).encode()).hexdigest()
