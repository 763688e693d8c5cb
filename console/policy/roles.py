"""The permission matrix. Pages, the API and sockets all ask it, through `console.actions.access`."""

from collections.abc import Iterable
from enum import StrEnum

from django.db.models import TextChoices


class Role(TextChoices):
    VIEWER = "viewer"
    REQUESTER = "requester"
    OPERATOR = "operator"
    ADMIN = "admin"


class Verb(StrEnum):
    """Each value completes the sentence "You may not …"."""

    ENTER = "use the console"  # The level, the list of agents, and one's own tasks and tokens.
    OBSERVE = "see other people's work"  # Every task and approval, tool rules, workers, the audit log.
    SUBMIT = "start tasks"  # Includes cancelling one's own.
    STEER = "steer tasks"  # Pause, resume, cancel, retry; answer or hand back a manual task.
    DECIDE = "decide approvals"
    SET_LEVEL = "change the level"
    RELEASE = "release versions"  # Cases, evaluations, shadow traffic, canaries, promotion and rollback.
    CONFIGURE = "change the configuration"  # Agents, tool rules, providers, users.


MATRIX: dict[Verb, tuple[Role, ...]] = {
    Verb.ENTER: (Role.VIEWER, Role.REQUESTER, Role.OPERATOR, Role.ADMIN),
    Verb.OBSERVE: (Role.VIEWER, Role.OPERATOR, Role.ADMIN),
    Verb.SUBMIT: (Role.REQUESTER, Role.OPERATOR, Role.ADMIN),
    Verb.STEER: (Role.OPERATOR, Role.ADMIN),
    Verb.DECIDE: (Role.OPERATOR, Role.ADMIN),
    Verb.SET_LEVEL: (Role.OPERATOR, Role.ADMIN),
    Verb.RELEASE: (Role.OPERATOR, Role.ADMIN),
    Verb.CONFIGURE: (Role.ADMIN,),
}


def allows(roles: Iterable[str], verb: Verb) -> bool:
    return any(role in MATRIX[verb] for role in roles)
