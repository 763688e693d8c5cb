import pytest
from django.contrib.auth.models import User

from console.actions.accounts.users import changing_password, ensure_user, save_user, set_roles
from console.errors import Conflict, Forbidden
from console.queries.access import COMMAND_LINE, roles_of


@pytest.mark.parametrize(
    "remove",
    [
        lambda user, actor: set_roles(user, ["viewer"], actor=actor),
        lambda user, actor: save_user(user, {"is_active": False}, roles=None, actor=actor),
    ],
    ids=["role", "account"],
)
def test_two_admins_cannot_remove_each_other(admin, remove):
    second = ensure_user("second", "admin", actor=COMMAND_LINE)
    assert roles_of(second) == {"admin"}  # Its request has begun, and has read its roles.
    remove(User.objects.get(username="second"), admin)

    with pytest.raises(Conflict, match="without an admin"):
        remove(User.objects.get(username="admin"), second)

    assert roles_of(User.objects.get(username="admin")) == {"admin"}


def test_only_an_admin_changes_another_users_password(operator, viewer):
    with pytest.raises(Forbidden), changing_password(viewer, actor=operator):
        pass
