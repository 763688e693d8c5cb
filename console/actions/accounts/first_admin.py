import secrets

from django.contrib.auth.models import User
from django.db import transaction

from console.actions.accounts.users import ensure_user
from console.actions.audit import audit
from console.policy.roles import Role, Verb
from console.queries.access import COMMAND_LINE
from console.queries.people import users_who_may


@transaction.atomic
def create_first_administrator() -> tuple[str, str] | None:
    """Return the name and generated password, or None if an administrator can already sign in."""
    administrators = users_who_may(Verb.CONFIGURE)
    existing = User.objects.filter(username="admin").first()
    if any(user.has_usable_password() for user in administrators) or (
        existing and existing not in administrators
    ):
        return None
    user, password = ensure_user("admin", Role.ADMIN, actor=COMMAND_LINE), secrets.token_urlsafe(12)
    user.set_password(password)
    user.save(update_fields=["password"])
    audit("user.password_changed", user, actor=COMMAND_LINE)
    return user.username, password
