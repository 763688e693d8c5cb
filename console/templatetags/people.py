"""Filters that name people. The console's own accounts are not shown as if they were."""

from django import template

from console.models import Task
from console.queries.people import is_person

register = template.Library()


@register.filter
def requester_name(task: Task) -> str:
    return task.requester.username if is_person(task.requester) else ""


@register.filter
def for_whom(task: Task) -> str:
    return task.user or requester_name(task) or "–"
