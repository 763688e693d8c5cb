"""Assistants: named configurations of an agent, in versions. Each agent has one without settings, by default."""

from typing import Any
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import Max, QuerySet

from console.actions.audit import audit
from console.db import clock
from console.errors import Conflict, Forbidden, Invalid, NotFound
from console.models import Agent, AssistantVersion, Schedule
from console.models.task_settings import columns_for
from console.policy.clients import default_assistant_id
from console.policy.roles import Verb
from console.policy.task_settings import Settings, holds_mask
from console.queries.access import require
from console.server.queries.access import Caller

MAX_ASSISTANTS = 1000  # For each account or end user.


class AssistantExists(Conflict):
    pass


@transaction.atomic
def create_assistant(
    caller: Caller, assistant_id: UUID, agent: Agent, settings: Settings, **texts: str
) -> AssistantVersion:
    require(caller.account, Verb.SUBMIT)
    owner = {"requester": caller.account, "user": caller.end_user}
    if AssistantVersion.objects.filter(current=True, **owner).count() >= MAX_ASSISTANTS:
        raise Invalid(f"One caller may have {MAX_ASSISTANTS:,} assistants.")
    now, exists = clock.now(), AssistantExists(f"Assistant {assistant_id} already exists.")
    if assistant_id in map(default_assistant_id, Agent.objects.values_list("name", flat=True)):
        raise exists
    try:
        with transaction.atomic():
            first = AssistantVersion.objects.create(
                assistant_id=assistant_id,
                agent=agent,
                shared=caller.can(Verb.CONFIGURE),
                created_at=now,
                updated_at=now,
                **owner | texts | _columns(settings),
            )
    except IntegrityError as error:
        raise exists from error
    audit("assistant.added", first, actor=caller.account, agent=agent.name)
    return first


@transaction.atomic
def add_version(
    caller: Caller, assistant: AssistantVersion, settings: Settings, **changes: Any
) -> AssistantVersion:
    versions = _lock(caller, assistant)
    versions.update(current=False)
    assistant.pk, assistant._state.adding = None, True
    assistant.version, assistant.updated_at = versions.aggregate(last=Max("version"))["last"] + 1, clock.now()
    for name, value in (changes | _columns(settings)).items():
        setattr(assistant, name, value)
    assistant.save()
    audit("assistant.changed", assistant, actor=caller.account, version=assistant.version)
    return assistant


@transaction.atomic
def choose_version(caller: Caller, assistant: AssistantVersion, number: int) -> AssistantVersion:
    versions = _lock(caller, assistant)
    if (chosen := versions.filter(version=number).first()) is None:
        raise NotFound(f"The assistant has no version {number}.")
    versions.update(current=False)
    versions.filter(version=number).update(current=True)
    audit("assistant.changed", chosen, actor=caller.account, version=number)
    return chosen


@transaction.atomic
def delete_assistant(caller: Caller, assistant: AssistantVersion) -> None:
    """Its crons go with it."""
    versions = _lock(caller, assistant)
    for cron in Schedule.objects.filter(client__assistant_id=str(assistant.assistant_id)):
        audit("schedule.removed", cron, actor=caller.account)
        cron.delete()
    audit("assistant.removed", assistant, actor=caller.account)
    versions.delete()


def require_may_change(caller: Caller, assistant: AssistantVersion) -> None:
    require(caller.account, Verb.SUBMIT)
    if assistant.pk is None:
        raise Forbidden(
            "This is an agent's default assistant, which cannot be changed. Create one of your own."
        )
    is_own = (assistant.requester_id, assistant.user) == (caller.account.pk, caller.end_user)
    if not (caller.can(Verb.CONFIGURE) if assistant.shared else is_own):
        raise Forbidden("This assistant is someone else's.")


def _lock(caller: Caller, assistant: AssistantVersion) -> QuerySet[AssistantVersion]:
    """The first version's row stands for them all."""
    require_may_change(caller, assistant)
    versions = AssistantVersion.objects.filter(assistant_id=assistant.assistant_id)
    if not versions.select_for_update().filter(version=1).values_list("pk"):
        raise NotFound(f"Assistant {assistant.assistant_id} not found.")
    return versions


def _columns(settings: Settings) -> dict[str, Any]:
    if holds_mask(settings):
        raise Invalid("A setting has [secret] where no secret is stored. Give the value itself.")
    return columns_for(settings)
