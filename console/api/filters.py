"""Query parameters of the searchable lists. The admin pages use the same classes."""

from typing import Any

from rest_framework import serializers

from console.api.inputs import Choice, Input
from console.models import Task
from console.policy.lifecycle import Reason, Status
from console.policy.limits import QUERY_CHARACTERS


def _text_field(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, max_length=QUERY_CHARACTERS, help_text=help_text)


class TimestampField(serializers.DateTimeField):
    default_error_messages = {"invalid": "Give a time such as 2026-03-01T09:30:00Z, or a date."}

    def to_internal_value(self, value: Any) -> Any:
        # The + of an offset arrives as a space unless it was escaped.
        before, space, offset = str(value).rpartition(" ")
        return super().to_internal_value(f"{before}+{offset}" if space and ":" in before else value)


class Timed(Input):
    since = TimestampField(required=False, help_text="From this time on. UTC, unless it has an offset.")
    until = TimestampField(required=False, help_text="Before this time.")


class TaskFilter(Timed):
    q = _text_field("Words or quoted phrases, all of which are in the request or the answer; or a task's id.")
    status = Choice(Status.choices, required=False)
    stop_reason = Choice(Reason.choices, required=False)
    mode = Choice(Task.Mode.choices, required=False)
    agent = _text_field("An agent's name.")
    user = _text_field("The requester's name.")
    tool = _text_field("A tool that the task called, or asked to.")
    thread = serializers.UUIDField(required=False)
    background = serializers.BooleanField(
        default=False, help_text="Background tasks, in place of the others."
    )


class AuditFilter(Timed):
    q = _text_field("Words, all of which are in the actor, the action or the subject.")
    actor = _text_field("A user's name.")
    action = _text_field("Such as `level.changed`.")
