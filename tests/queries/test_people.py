from django.contrib.auth.models import User

from console.actions.accounts.users import set_roles
from console.queries import people as queries
from console.queries.access import SYSTEM
from console.server.actions.accounts import end_users_account


def names(users):
    return sorted(user.username for user in users)


def test_possible_approvers_are_active_people_who_may_decide_each_counted_once(people, admin, viewer):
    finance, first, second, _outsider = people
    legal = first.groups.create(name="legal")
    finance.user_set.add(viewer, end_users_account())
    set_roles(end_users_account(), ["operator"], actor=SYSTEM)
    assert names(queries.possible_approvers([finance.name, legal.name])) == ["first", "second"]
    User.objects.filter(pk=second.pk).update(is_active=False)
    assert queries.possible_approvers([finance.name, legal.name]).count() == 1
    assert names(queries.possible_approvers([])) == ["admin", "first", "operator", "outsider"]
    assert "(end users)" not in names(queries.people())
