"""The account under which a project's own end users call."""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.db import transaction

from console.actions.audit import audit
from console.policy.roles import Role
from console.queries.access import SYSTEM

# Nobody can sign in as it, and real user names cannot contain parentheses.
END_USERS_USERNAME = "(end users)"


def end_users_account() -> User:
    return User.objects.filter(username=END_USERS_USERNAME).first() or _add_account()


@transaction.atomic
def _add_account() -> User:
    account, added = User.objects.get_or_create(
        {"password": make_password(None)}, username=END_USERS_USERNAME
    )
    if added:
        account.groups.add(Group.objects.get_or_create(name=Role.SERVICE)[0])
        audit("user.added", account, actor=SYSTEM)
    return account
