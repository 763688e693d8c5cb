"""A client's crons are the console's schedules. `Schedule.client` holds what only they have."""

import json
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction

from console.actions.audit import audit
from console.db import clock
from console.errors import Invalid
from console.models import Schedule, Task
from console.models.task_settings import columns_for
from console.notifications.actions.webhook_hosts import host_for
from console.policy.roles import Verb
from console.policy.task_settings import Settings
from console.queries.access import require
from console.queries.references import require_not_archived
from console.server import rules
from console.server.actions.runs import RunRequest, start_run
from console.server.actions.threads import create_thread
from console.server.queries.access import Caller
from console.server.queries.assistants import find_assistant

MAX_CRONS = 100  # For each account or end user.
_RUN_OPTIONS = ("interrupt_before", "interrupt_after", "multitask_strategy", "webhook")


@transaction.atomic
def save_cron(caller: Caller, cron: Schedule, settings: Settings, graph_input: Any) -> None:
    """Store a new or changed one."""
    require(caller.account, Verb.ACT_FOR_OTHERS)
    assert cron.client is not None
    adding, owned = cron._state.adding, Schedule.objects.filter(user=cron.user_id, end_user=cron.end_user)
    if adding and owned.count() >= MAX_CRONS:
        raise Invalid(f"One caller may have {MAX_CRONS} crons.")
    if cron.enabled:
        require_not_archived(cron.agent)
    if webhook := cron.client.get("webhook"):
        host_for(webhook)
    if not isinstance(graph_input, dict):
        raise Invalid("A cron's `input` is an object.")
    for name, value in columns_for(settings, caller.user or cron.auth_user()).items():
        setattr(cron, name, value)
    cron.input, cron.client["updated_at"] = (
        json.dumps(graph_input, ensure_ascii=False),
        clock.now().isoformat(),
    )
    try:
        cron.full_clean()
    except ValidationError as error:
        name, (message, *_) = next(iter(error.message_dict.items()))
        raise Invalid(
            f"`{ {'cron': 'schedule', 'time_zone': 'timezone'}.get(name, name) }`: {message}"
        ) from error
    cron.next_at = cron.next_after(clock.now()) if cron.enabled else None
    cron.save()
    audit(f"schedule.{'added' if adding else 'changed'}", cron, actor=caller.account, cron=cron.cron)


@transaction.atomic
def disable_cron(caller: Caller, cron: Schedule) -> None:
    """It needs no right to start a run, nor the cron's thread or assistant."""
    require(caller.account, Verb.ACT_FOR_OTHERS)
    cron.enabled, cron.next_at = False, None
    cron.save(update_fields=["enabled", "next_at"])
    audit("schedule.changed", cron, actor=caller.account, enabled=False)


@transaction.atomic
def delete_cron(caller: Caller, cron: Schedule) -> None:
    require(caller.account, Verb.ACT_FOR_OTHERS)
    audit("schedule.removed", cron, actor=caller.account)
    cron.delete()


@transaction.atomic
def start_cron_run(cron: Schedule) -> Task:
    options = cron.client
    assert options is not None
    caller = Caller(cron.user, cron.end_user, user=cron.auth_user())
    assistant = find_assistant(caller, options["assistant_id"])
    settings = rules.merged(assistant.unmasked_settings(), cron.unmasked_settings())
    settings = rules.merged(settings, {"config": {"configurable": {"cron_id": str(cron.cron_id)}}})
    if options["thread_id"]:
        thread_id = UUID(options["thread_id"])
    else:
        stateless = options.get("on_run_completed") != "keep"
        thread_id = create_thread(caller, None, cron.metadata, stateless=stateless).pk
    request = RunRequest(
        assistant.agent,
        assistant.assistant_id,
        settings,
        input=cron.request,
        stream_modes=options.get("stream_mode") or ["values"],
        subgraphs=bool(options.get("stream_subgraphs")),
        **{name: options[name] for name in _RUN_OPTIONS if options.get(name)},
    )
    return start_run(caller, thread_id, request).task
