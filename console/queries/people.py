"""Who may do what, and who is in which approver group."""

from django.contrib.auth.models import Group, User
from django.db.models import Q, QuerySet

from console.policy.roles import MATRIX, Role, Verb


def approver_groups() -> QuerySet[Group]:
    return Group.objects.exclude(name__in=Role.values).order_by("name")


def member_names(group: Group) -> list[str]:
    return sorted(user.username for user in group.user_set.all())


def users_who_may(verb: Verb) -> QuerySet[User]:
    """Return the active users with this permission. A superuser counts as an admin."""
    by_role = Q(groups__name__in=MATRIX[verb]) | Q(is_superuser=True)
    return User.objects.filter(by_role, is_active=True).distinct()
