"""Who may give a task an end user and settings, and whether they fit its graph."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.utils.translation import gettext as _

from console.errors import Forbidden, Invalid, format_choices
from console.models import Agent, Version
from console.models.task_settings import WithSettings, columns_for
from console.policy.roles import Verb
from console.policy.task_settings import (
    Settings,
    context_error,
    holds_mask,
    missing_context,
    parse_settings,
    restore_masked,
)
from console.queries.access import Actor, can, require
from console.vault import UnreadableSecret


def require_may_set(
    actor: Actor | AnonymousUser, agent: Agent, user: str, keys: list[tuple[str, str]]
) -> None:
    """`keys` is as `graph_keys` returns it."""
    if user:
        require(actor, Verb.ACT_FOR_OTHERS)
    for part, key in keys:
        if key not in agent.open_keys and not can(actor, Verb.ACT_FOR_OTHERS):
            raise Forbidden(
                _(
                    "You may not set “%(key)s” in the %(part)s: that needs the role service or admin. "
                    "The keys that an admin has opened for “%(agent)s” are: %(open)s."
                )
                % {"key": key[:200], "part": part, "agent": agent, "open": format_choices(agent.open_keys)}
            )


def configuration_of(version: Version | None) -> dict[str, object]:
    return version.definition if version and version.graph else {}


def check_context(agent: Agent, version: Version | None, settings: Settings) -> None:
    if problem := context_error(settings, agent.context_schema):
        raise Invalid(
            _("The context does not fit “%(agent)s”, which takes %(keys)s: %(problem)s")
            % {
                "agent": agent,
                "keys": format_choices([*agent.context_schema["properties"]]),
                "problem": problem,
            },
            field="context",
        )
    if missing := missing_context(settings, agent.context_schema, configuration_of(version)):
        raise Invalid(
            _(
                "“%(agent)s” needs %(keys)s in its context. Give that with the task, or have an admin set it "
                "in the agent's configuration or add it to the open keys."
            )
            % {"agent": agent, "keys": ", ".join(missing)},
            field="context",
        )


def columns_after_edit(row: WithSettings, edited: Mapping[str, Any]) -> dict[str, Any]:
    """Return a case's or a schedule's columns with the parts in `edited` replaced. A mask keeps its secret."""
    stored = shown = row.masked_settings
    with suppress(UnreadableSecret):
        stored = row.unmasked_settings()
    settings = restore_masked(parse_settings({**shown, **edited}), stored, shown)
    if settings == stored:
        return row.settings_columns()
    for part, values in settings.items():
        if holds_mask({part: values}):
            message = _("The %(part)s has [secret] where no secret is stored. Give the value itself.")
            raise Invalid(message % {"part": part}, field=part)
    return columns_for(settings)
