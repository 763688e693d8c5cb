"""Filters that say whom a task is for, and what was set for it."""

from django import template
from django.utils.translation import gettext as _

from console.models import Task
from console.queries.people import is_person
from console.server.actions.accounts import END_USERS_USERNAME
from console.templatetags.console import excerpt

register = template.Library()


@register.filter
def asker(task: Task, max_length: int = 80) -> str:
    """Its end user, or else its requester. The console's own accounts are no names to show."""
    if task.user:
        return excerpt(task.user, max_length)
    if is_person(task.requester):
        return task.requester.username
    return _("An end user") if is_for_end_user(task) else _("An evaluation")


@register.filter
def is_for_end_user(task: Task) -> bool:
    return task.requester.username == END_USERS_USERNAME


@register.filter
def has_chosen_settings(task: Task) -> bool:
    """A LangGraph client and its server label every run, for their own ends."""
    return bool(task.context or task.config.get("configurable") or not task.client)
