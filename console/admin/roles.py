"""Who may open a page. The console's pages name a `Verb`, and a team's may list roles instead."""

from collections.abc import Collection

from django.contrib.auth.models import AnonymousUser, User
from django.core.exceptions import ImproperlyConfigured, PermissionDenied

from console.policy.roles import MATRIX, Role, Verb
from console.queries.access import require, roles_of

Roles = Verb | Collection[str]


def role_names(roles: Roles) -> set[str]:
    """Return the roles that are admitted. Admins always are."""
    if isinstance(roles, Verb):
        return set(MATRIX[roles])
    names = {roles} if isinstance(roles, str) else set(roles)
    if unknown := sorted(names - set(Role.values)):
        raise ImproperlyConfigured(f"{unknown[0]!r} is not a role. The roles are {', '.join(Role.values)}.")
    return names | {Role.ADMIN}


def has_role(user: User | AnonymousUser, roles: Roles) -> bool:
    return not roles_of(user).isdisjoint(role_names(roles))


def require_role(user: User | AnonymousUser, roles: Roles) -> None:
    if isinstance(roles, Verb):
        require(user, roles)
    elif not has_role(user, roles):
        raise PermissionDenied
