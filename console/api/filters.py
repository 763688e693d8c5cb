"""Query parameters of the searchable lists. The admin pages use the same classes."""

import json
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from rest_framework import serializers

from console.api.inputs import Choice, Input
from console.models import Task
from console.policy.lifecycle import Reason, Status
from console.policy.limits import QUERY_CHARACTERS, is_too_deep
from console.protocol.values import sanitize_value
from console.queries.dashboard import DEFAULT_RANGE, RANGES
from console.queries.text_search import ID

MAX_LABELS = 10


def _text_field(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, max_length=QUERY_CHARACTERS, help_text=help_text)


class TimestampField(serializers.DateTimeField):
    default_error_messages = {"invalid": gettext_lazy("Give a time such as 2026-03-01T09:30:00Z, or a date.")}

    def to_internal_value(self, value: Any) -> Any:
        # The + of an offset arrives as a space unless it was escaped.
        before, space, offset = str(value).rpartition(" ")
        return super().to_internal_value(f"{before}+{offset}" if space and ":" in before else value)


class LabelsField(serializers.CharField):
    default_error_messages = {
        "labels": gettext_lazy('Give a label as ticket=41, or several as {{"ticket": 41, "shop": "eu"}}.')
    }

    def run_validation(self, *data: Any) -> Any:
        if not (text := super().run_validation(*data)):
            return {}
        if not text.startswith("{"):
            key, equals, value = text.partition("=")
            return {key.strip(): value.strip()} if equals else self.fail("labels")
        with suppress(ValueError, RecursionError):
            if not is_too_deep(labels := json.loads(text)):
                return sanitize_value(labels)
        return self.fail("labels")


class Timed(Input):
    since = TimestampField(required=False, help_text="From this time on. UTC, unless it has an offset.")
    until = TimestampField(required=False, help_text="Before this time.")


class TaskFilter(Timed):
    q = _text_field(
        "Words or quoted phrases, all of which are in the request, the answer, the error, the end user's id "
        "or the metadata; or a task's id."
    )
    status = Choice(Status.choices, required=False)
    stop_reason = Choice(Reason.choices, required=False)
    mode = Choice(Task.Mode.choices, required=False)
    agent = _text_field("An agent's name.")
    user = _text_field("An end user's id, or a requester's name.")
    end_user = _text_field("Only the end user with exactly this id, in this letter case.")
    requester = _text_field("Only a requester's name.")
    metadata = LabelsField(
        required=False,
        max_length=QUERY_CHARACTERS,
        help_text="Labels that the task has: `KEY=VALUE` or a JSON object. `?metadata.KEY=VALUE` does the same.",
    )
    tool = _text_field("A tool that the task called, or asked to.")
    thread = serializers.UUIDField(required=False)
    background = serializers.BooleanField(
        default=False, help_text="Background tasks, in place of the others."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        names = (name for name in self.initial_data if name.startswith("metadata."))
        labels = {name.removeprefix("metadata."): self.initial_data[name] for name in names}
        labels = (attrs.pop("metadata", None) or {}) | sanitize_value(labels)
        if len(labels) > MAX_LABELS:
            raise serializers.ValidationError(
                {"metadata": _("Give at most %(most)s labels.") % {"most": MAX_LABELS}}
            )
        return attrs | {"metadata": labels}


class AuditFilter(Timed):
    q = _text_field("Words or quoted phrases, all of which are in the actor, action, subject or data.")
    task = serializers.RegexField(
        rf"^{ID.pattern}$",
        required=False,
        error_messages={"invalid": gettext_lazy("Give a task's id, or its first 8 characters.")},
        help_text="A task's id, or its first 8 characters: its entries, and those of its approvals.",
    )
    actor = _text_field("A user's name.")
    action = _text_field("Such as `level.changed`.")


class RangeFilter(Input):
    range = Choice(list(RANGES), default=DEFAULT_RANGE)


class FailureFilter(RangeFilter):
    agent = _text_field("An agent's name.")
    until = TimestampField(required=False, help_text="Only those that failed by then.")
