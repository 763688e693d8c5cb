"""Who gets personal data hidden (docs/reference/redaction.md).

Exports and notifications go through `redact`. Rows that pages and the API load are redacted automatically:
see `Personal`. For a task's other data, they call `redact_for_user`.
"""

from typing import Any

from django.contrib.auth.models import AnonymousUser, User

from console import db, logs
from console.models import RedactionRule, Task
from console.policy.redaction import Redactor, Settings
from console.policy.roles import Verb
from console.queries.access import can

_rules = db.Prepared(lambda: RedactionRule.objects.values_list("kind", "text"))


def redact(value: Any) -> Any:
    """Return a copy of the value with personal data and keys hidden. For many, reuse one `redactor()`."""
    return redactor()(value)


def redactor() -> Redactor:
    """Build one from the current settings.

    Call it on a value, or call its `record` on the `data` of an event or audit entry.
    """
    return Redactor(current_settings())


def current_settings() -> Settings:
    """Load the rules, and pass them on to logging, which must work without the database."""
    rules = _rules.rows()
    logs.redaction_settings = settings = Settings(
        fields=tuple(text for kind, text in rules if kind == RedactionRule.Kind.FIELD),
        patterns=tuple(text for kind, text in rules if kind == RedactionRule.Kind.PATTERN),
    )
    return settings


def is_viewer_only(user: User | AnonymousUser) -> bool:
    """Return whether the user sees redacted data.

    Those who decide need the real values, and those who cannot observe see only their own tasks.
    """
    return can(user, Verb.OBSERVE) and not can(user, Verb.DECIDE)


def is_redacted_for(user: User | AnonymousUser, task: Task) -> bool:
    return is_viewer_only(user) and task.requester_id != user.pk


def redact_for_user(user: User | AnonymousUser, task: Task, value: Any) -> Any:
    """Redact, if this user needs it, task data that is not a model row, such as a checkpoint's state."""
    return redact(value) if is_redacted_for(user, task) else value
