"""Users and their roles."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from axes.utils import reset
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from console.actions.approvals.decisions import rename_approver
from console.actions.audit import audit
from console.actions.configuration import configure
from console.errors import Conflict, Invalid
from console.policy.roles import Role, Verb
from console.protocol.values import sanitize_text
from console.queries.access import Actor, require
from console.queries.people import users_who_may


@transaction.atomic
def ensure_user(username: str, role: str, *, actor: Actor) -> User:
    """Get or create the user, with this role and no other. A new user has no usable password."""
    require(actor, Verb.CONFIGURE)
    draft = User(username=User.normalize_username(sanitize_text(username)))
    draft.set_unusable_password()
    try:
        draft.clean_fields()
    except ValidationError as error:
        message = f"“{draft.username[:200]}” cannot be a user name. {error.messages[0]}"
        raise Invalid(message, field="username") from error
    user, added = User.objects.get_or_create(username=draft.username, defaults={"password": draft.password})
    if added:
        audit("user.added", user, actor=actor)
    set_roles(user, [role], actor=actor)
    return user


@transaction.atomic
def save_user(user: User, values: dict[str, Any], *, roles: Iterable[str] | None, actor: Actor) -> None:
    """Add or change a user. With `roles=None`, its roles stay as they are."""
    require(actor, Verb.CONFIGURE)
    if actor == user and not values.get("is_active", True):
        raise Conflict(_("You cannot deactivate yourself. Ask another admin."))
    if values.get("is_active") and hasattr(user, "erasure"):
        raise Conflict(_("This user is being erased, which cannot be undone."))
    with _require_remaining_admin(actor):
        configure(user, values, actor=actor)
        if roles is not None:
            set_roles(user, roles, actor=actor)
    if "username" in values:
        # After the commit, since it locks tasks, and a task's lock must come first.
        transaction.on_commit(lambda: rename_approver(user))


@contextmanager
def changing_password(user: User, *, actor: Actor) -> Iterator[None]:
    """Wrap one of Django's password forms. A new password is audited, and ends the user's lock-outs."""
    require(actor, Verb.ENTER if actor == user else Verb.CONFIGURE)
    with transaction.atomic():
        unchanged = User.objects.filter(pk=user.pk, password=user.password)
        yield
        if not unchanged.exists():
            audit("user.password_changed", user, actor=actor)
            reset(username=user.username)


@transaction.atomic
def set_roles(user: User, roles: Iterable[str], *, actor: Actor) -> None:
    """Give the user exactly these roles. Groups that are not roles are left alone."""
    require(actor, Verb.CONFIGURE)
    wanted = {str(role) for role in roles}
    if unknown := wanted - set(Role.values):
        known = ", ".join(Role.values)
        raise Invalid(
            _("There is no role “%(unknown)s”. The roles are: %(known)s.")
            % {"unknown": sanitize_text(min(unknown)), "known": known},
            field="role",
        )
    if actor == user and Role.ADMIN not in wanted:
        raise Conflict(_("You cannot give up your own admin role. Ask another administrator."))

    with _require_remaining_admin(actor):
        stored = User.objects.select_for_update(no_key=True).get(pk=user.pk)
        groups = list(user.groups.filter(name__in=Role.values))
        before = {group.name for group in groups} | ({Role.ADMIN.value} if stored.is_superuser else set())
        user.groups.remove(*groups)
        user.groups.add(*(Group.objects.get_or_create(name=name)[0] for name in wanted))
        if stored.is_superuser and Role.ADMIN not in wanted:
            # A superuser counts as an admin, whatever its groups say.
            user.is_superuser = False
            user.save(update_fields=["is_superuser"])
    vars(user).pop("_roles", None)
    if before != wanted:
        audit("user.changed", user, actor=actor, roles={"from": sorted(before), "to": sorted(wanted)})


def lock_roles() -> None:
    """Serialize changes to anyone's roles."""
    list(Group.objects.select_for_update(no_key=True).filter(name=Role.ADMIN))


@contextmanager
def _require_remaining_admin(actor: Actor) -> Iterator[None]:
    # Two admins could each remove the other at once; the lock makes the slower one see the first.
    lock_roles()
    yield
    # The command line is exempt, because it can always make another.
    if isinstance(actor, User) and not users_who_may(Verb.CONFIGURE).exists():
        raise Conflict(_("This would leave the console without an admin."))
