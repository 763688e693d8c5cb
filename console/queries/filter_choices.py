"""What the filters offer, of what the reader may see. Each list is short, and other values can be typed."""

from django.contrib.auth.models import User

from console.models import Call, ToolRule
from console.policy.roles import Verb
from console.protocol.values import as_text
from console.queries.access import COMMAND_LINE, SYSTEM, can, tasks_for
from console.queries.people import people
from console.queries.text_search import MASK

_MAX_CHOICES = 200
_RECENT_TASKS = 50
_MAX_LABEL_LENGTH = 80


def task_filter_choices(reader: User) -> dict[str, list[str]]:
    """End users and labels are those of the newest tasks, which are redacted as they are loaded."""
    recent = list(tasks_for(reader).only("requester", "user", "metadata")[:_RECENT_TASKS])
    labels = (f"{key}={as_text(value)}" for task in recent for key, value in task.metadata.items())
    if can(reader, Verb.OBSERVE):
        accounts = account_names()
        tools = ToolRule.objects.filter(kind=Call.Kind.TOOL).values_list("name", flat=True)
    else:
        accounts = []
        tools = Call.objects.filter(task__in=recent, kind=Call.Kind.TOOL).values_list("name", flat=True)  # type: ignore[assignment]
    return {
        "user": [*accounts, *_findable({task.user for task in recent} - {"", *accounts})],
        "metadata": _findable({label for label in labels if len(label) <= _MAX_LABEL_LENGTH}),
        "tool": list(tools.order_by("name").distinct()[:_MAX_CHOICES]),
    }


def account_names() -> list[str]:
    return list(people().order_by("username").values_list("username", flat=True)[:_MAX_CHOICES])


def actor_names() -> list[str]:
    return [*account_names(), SYSTEM.username, COMMAND_LINE.username]


def _findable(texts: set[str]) -> list[str]:
    return sorted(text for text in texts if not MASK.search(text))[:_MAX_CHOICES]
