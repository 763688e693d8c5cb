"""Who is a person, who may do what, and who is in which approver group."""

from collections.abc import Collection

from django.contrib.auth.models import Group, User
from django.db.models import Q, QuerySet

from console.policy.roles import MATRIX, Role, Verb


def people() -> QuerySet[User]:
    """Leave out the console's own accounts, whose names are in parentheses. No other name can have those."""
    return User.objects.exclude(username__startswith="(")


def is_person(user: User) -> bool:
    return not user.username.startswith("(")


def approver_groups() -> QuerySet[Group]:
    return Group.objects.exclude(name__in=Role.values).order_by("name")


def member_names(group: Group) -> list[str]:
    return sorted(user.username for user in group.user_set.all() if is_person(user))


def users_who_may(verb: Verb) -> QuerySet[User]:
    """Return the active people with this permission. A superuser counts as an admin."""
    by_role = Q(groups__name__in=MATRIX[verb]) | Q(is_superuser=True)
    return people().filter(by_role, is_active=True).distinct()


def possible_approvers(groups: Collection[str]) -> QuerySet[User]:
    """Return the active people who may decide and are in any of these groups. With no groups: all of them."""
    deciders = users_who_may(Verb.DECIDE)
    return deciders.filter(groups__name__in=groups) if groups else deciders
