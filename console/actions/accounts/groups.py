"""Approver groups: Django groups that are not roles. A rule names one, and its members may then approve."""

from collections.abc import Iterable

from django.contrib.auth.models import Group
from django.db import transaction
from django.utils.translation import gettext as _

from console.actions.audit import audit
from console.actions.configuration import configure, remove
from console.errors import Conflict, Invalid
from console.models import Approval
from console.policy.roles import Role, Verb
from console.protocol.values import sanitize_text
from console.queries.access import Actor, require
from console.queries.people import member_names, people


@transaction.atomic
def save_group(name: str, members: Iterable[str], *, actor: Actor) -> Group:
    """Create the group if it is missing, and give it exactly these members."""
    require(actor, Verb.CONFIGURE)
    name, wanted = sanitize_text(name).strip(), sorted({sanitize_text(member) for member in members})
    if name.lower() in Role.values:
        raise Invalid(_("“%(name)s” is a role. Give the group another name.") % {"name": name}, field="name")
    users = list(people().filter(username__in=wanted))
    if unknown := set(wanted) - {user.username for user in users}:
        raise Invalid(_("There is no user “%(unknown)s”.") % {"unknown": min(unknown)[:200]}, field="members")
    group = Group.objects.select_for_update(no_key=True).filter(name=name).first()
    if group is None:
        configure(group := Group(), {"name": name}, actor=actor)
    if (before := member_names(group)) != wanted:
        group.user_set.set(users)
        audit("group.changed", group, actor=actor, members={"from": before, "to": wanted})
    return group


@transaction.atomic
def remove_group(group: Group, *, actor: Actor) -> None:
    require(actor, Verb.CONFIGURE)
    for approval_id, groups, escalate_to in Approval.objects.pending().values_list(
        "pk", "groups", "escalate_to"
    ):
        if group.name in (*groups, escalate_to):
            raise Conflict(
                _("Approval #%(approval)s waits for “%(group)s”. Have it decided first.")
                % {"approval": approval_id, "group": group}
            )
    remove(group, actor=actor)
