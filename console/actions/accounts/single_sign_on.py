"""Single sign-on: maps a user whom the identity provider authenticated to an account and roles."""

import re
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from console.actions.accounts.users import ensure_user, lock_roles, set_roles
from console.db import clock
from console.errors import Forbidden
from console.models import Identity
from console.protocol.values import sanitize_text
from console.queries.access import System

SSO_ACTOR = System("(single sign-on)")


def user_from_claims(claims: dict[str, Any]) -> User:
    groups = _groups_from_claims(claims, settings.OIDC_GROUPS_CLAIM)
    roles = [role for role, names in settings.OIDC_ROLES.items() if any(name in groups for name in names)]
    lookup = {"issuer": sanitize_text(claims["iss"]), "subject": sanitize_text(str(claims["sub"]))}
    with transaction.atomic():
        # This also serializes two first sign-ins with one name.
        lock_roles()
        identity = Identity.objects.filter(**lookup).first()
        if identity is None and roles:
            identity = Identity.objects.create(user=_create_user(claims, roles[0]), **lookup)
        if identity and not identity.user.is_active:
            raise Forbidden(_("Your account here is deactivated. Ask an admin."))
        if identity:
            set_roles(identity.user, roles, actor=SSO_ACTOR)
            Identity.objects.filter(pk=identity.pk).update(confirmed_at=clock.now())
    # Raised after the commit, so that removed roles are gone for tokens and other sessions too.
    if not (identity and roles):
        cause = _("None of your groups has a role here. Ask an admin.")
        no_groups = _(
            "The provider named no groups in the claim “%(claim)s”, so you have no role. Ask an admin."
        )
        raise Forbidden(cause if groups else no_groups % {"claim": settings.OIDC_GROUPS_CLAIM})
    return identity.user


def _groups_from_claims(claims: dict[str, Any], claim: str) -> list[Any]:
    """Read the groups claim. Its name may contain dots, as a URL does, or be a path: realm_access.roles."""
    found: Any = claims
    for part in [claim] if claim in claims else claim.split("."):
        found = found.get(part) if isinstance(found, dict) else None
    return [found] if isinstance(found, str) else list(found) if isinstance(found, list | dict) else []


def _create_user(claims: dict[str, Any], role: str) -> User:
    given = claims.get("preferred_username") or claims.get("email") or claims["sub"]
    given = given[0] if isinstance(given, list) else given  # A directory's attribute may have several values.
    name = re.sub(r"[^\w.@+-]", "_", User.normalize_username(sanitize_text(str(given))))[:150]
    if User.objects.filter(username__iexact=name).exists():
        taken = _("The name “%(name)s” belongs to another account here. Ask an admin to rename that one.")
        raise Forbidden(taken % {"name": name})
    return ensure_user(name, role, actor=SSO_ACTOR)
