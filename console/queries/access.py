"""One access function per resource, for pages, the API and sockets alike."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.contrib.auth.models import AnonymousUser, Group, User
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from console import db
from console.errors import Forbidden
from console.models import ApiToken, Approval, Delivery, Task
from console.policy.questions import Shape
from console.policy.roles import MATRIX, Role, Verb, allows


@dataclass(frozen=True)
class System:
    """An actor that is not a person and may do anything. No real user name can contain its parentheses."""

    username: str


SYSTEM = System("(system)")
COMMAND_LINE = System("(command line)")

Actor = User | System

_OWN_QUESTIONS = (Shape.VALUE, Shape.INBOX, Shape.ELICITATION)
_groups = db.Prepared(lambda *, user: Group.objects.filter(user=user).values_list("name"))


def group_names(user: User | AnonymousUser) -> frozenset[str]:
    """Cached on the user object, which lives for one request. A long connection must reload its user."""
    if not user.is_active:
        return frozenset()
    if "_roles" not in vars(user):
        keep_group_names(user, (name for (name,) in _groups.rows(user=user.pk)))
    return vars(user)["_roles"]


def keep_group_names(user: User | AnonymousUser, names: Iterable[str]) -> None:
    """For a caller that has read them along with the user."""
    vars(user)["_roles"] = frozenset([*names, Role.ADMIN.value] if user.is_superuser else names)


def roles_of(user: User | AnonymousUser) -> frozenset[str]:
    return group_names(user).intersection(Role.values)


def can(actor: Actor | AnonymousUser, verb: Verb) -> bool:
    return isinstance(actor, System) or allows(roles_of(actor), verb)


def require(actor: Actor | AnonymousUser, verb: Verb) -> None:
    if not can(actor, verb):
        roles = _(" or ").join(str(role.label) for role in MATRIX[verb])
        raise Forbidden(
            _("You may not %(verb)s: that needs the role %(roles)s.") % {"verb": verb.label, "roles": roles}
        )


def tasks_for(actor: Actor | AnonymousUser) -> QuerySet[Task]:
    if can(actor, Verb.OBSERVE):
        return Task.objects.all()
    if isinstance(actor, User) and can(actor, Verb.ENTER):
        return Task.objects.filter(requester=actor, background=False)
    return Task.objects.none()


def approvals_for(actor: Actor | AnonymousUser) -> QuerySet[Approval]:
    if can(actor, Verb.OBSERVE):
        return Approval.objects.all()
    return Approval.objects.filter(task__in=tasks_for(actor))


def may_answer(actor: Actor | AnonymousUser, approval: Approval) -> bool:
    """Whether it is a graph's own question that its requester may answer. That never lets an action through."""
    if approval.shape not in _OWN_QUESTIONS or approval.needed > 1 or approval.groups or approval.barred:
        return False
    is_own = isinstance(actor, User) and approval.requester_id == actor.pk and can(actor, Verb.SUBMIT)
    return is_own and (approval.task.agent.requesters_answer or can(actor, Verb.ACT_FOR_OTHERS))


def deliveries_for(actor: Actor | AnonymousUser) -> QuerySet[Delivery]:
    if can(actor, Verb.OBSERVE):
        return Delivery.objects.all()
    return Delivery.objects.filter(kind=Delivery.Kind.WEBHOOK, task__in=tasks_for(actor))


def tokens_for(actor: Actor | AnonymousUser) -> QuerySet[ApiToken]:
    if can(actor, Verb.CONFIGURE):
        return ApiToken.objects.all()
    if isinstance(actor, User) and can(actor, Verb.ENTER):
        return ApiToken.objects.filter(user=actor)
    return ApiToken.objects.none()
