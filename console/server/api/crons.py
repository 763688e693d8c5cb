"""/runs/crons"""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Annotated, Literal
from uuid import UUID, uuid4

from django.http import HttpResponse
from pydantic import AfterValidator

from console.db import clock
from console.errors import NotFound
from console.models import Schedule
from console.policy.task_settings import restore_masked
from console.server import rules
from console.server.actions import crons as actions
from console.server.actions.threads import require_same_graph
from console.server.api.base import Body, Call, Json, Page, page_response
from console.server.api.callers import authorize
from console.server.api.runs import RunOptions, authorize_run, chosen_assistant
from console.server.api.threads import find_thread, thread_passing
from console.server.queries.access import Caller, crons_for, passing
from console.server.queries.assistants import find_assistant

_Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
_OWN_COLUMNS = {"schedule", "timezone", "enabled", "input", "config", "context", "metadata"}


class _Cron(RunOptions):
    schedule: str
    timezone: str = "UTC"
    enabled: bool = True
    end_time: _Time | None = None
    on_run_completed: Literal["delete", "keep"] = "delete"


class _Search(Page):
    assistant_id: str = ""
    thread_id: UUID | None = None
    enabled: bool | None = None
    metadata: Json = {}
    sort_by: Literal[
        "cron_id", "assistant_id", "thread_id", "created_at", "updated_at", "next_run_date", "end_time"
    ] = "created_at"


class _Change(Body):
    metadata: Json = {}


def _payload(cron: Schedule) -> Json:
    own = {"schedule": cron.cron, "timezone": cron.time_zone, "enabled": cron.enabled, "input": cron.request}
    return (cron.client or {}) | cron.masked_settings | own


def cron_json(cron: Schedule) -> Json:
    payload = _payload(cron)
    listed = ("assistant_id", "thread_id", "schedule", "timezone", "enabled", "end_time", "on_run_completed")
    return {
        "cron_id": str(cron.cron_id),
        **{key: payload.get(key) for key in listed},
        **{key: payload.pop(key) for key in ("created_at", "updated_at")},
        "user_id": cron.end_user or cron.user.username,
        "next_run_date": cron.next_at and cron.next_at.isoformat(),
        "metadata": cron.metadata,
        "now": clock.now().isoformat(),
        "payload": payload,
    }


def _save(caller: Caller, cron: Schedule, given: _Cron, kept: Collection[str] = ()) -> Json:
    """`kept` are the settings that a change leaves as they are, with what a handler has added to them."""
    assistant = chosen_assistant(caller, given.model_copy(update={name: {} for name in kept}))
    thread_id = (cron.client or {})["thread_id"]
    conditions, _, settings = authorize_run(caller, given, assistant, thread_id=thread_id, run_id=uuid4())
    if thread_id:
        thread_passing(caller, UUID(thread_id), conditions)
    if given.interrupt_before or given.interrupt_after:
        caller.require_may_answer(assistant.agent)
    settings = restore_masked(settings, cron.unmasked_settings(), cron.masked_settings)
    cron.agent, cron.cron, cron.time_zone, cron.enabled = (
        assistant.agent,
        given.schedule,
        given.timezone,
        given.enabled,
    )
    options = given.model_dump(mode="json", exclude=_OWN_COLUMNS)
    cron.client = (cron.client or {}) | options | {"assistant_id": str(assistant.assistant_id)}
    actions.save_cron(caller, cron, settings, {} if given.input is None else given.input)
    return cron_json(cron)


def create(call: Call, thread_id: UUID | None = None) -> Json:
    given, caller, cron_id = call.body(_Cron), call.caller, uuid4()
    asked = given.model_dump(mode="json", include={"schedule", "end_time", "metadata"})
    ids = {"cron_id": cron_id, "thread_id": thread_id, "user_id": caller.end_user}
    _, value = authorize(caller, "crons", "create", payload=given.model_dump(mode="json"), **ids, **asked)
    given.metadata = (value["payload"].get("metadata") or {}) | value["metadata"]
    end_user = caller.end_user
    if thread_id:
        caller.require_owner(thread := find_thread(caller, thread_id).thread)
        require_same_graph(thread, find_assistant(caller, given.assistant_id).agent)
        end_user = thread.user
    facts = {"thread_id": thread_id and str(thread_id), "created_at": clock.now().isoformat()}
    cron = Schedule(
        name=f"cron {cron_id}", cron_id=cron_id, user=caller.account, end_user=end_user, client=facts
    )
    return _save(caller, cron, given)


def _find(caller: Caller, cron_id: UUID, action: str, **value: object) -> tuple[Schedule, Json]:
    conditions, changed = authorize(caller, "crons", action, cron_id=cron_id, **value)
    if (cron := crons_for(caller).filter(passing(conditions), cron_id=cron_id).first()) is None:
        raise NotFound(f"Cron with ID {cron_id} not found.")
    return cron, changed


def get(call: Call, cron_id: UUID) -> Json:
    return cron_json(_find(call.caller, cron_id, "read")[0])


def update(call: Call, cron_id: UUID) -> Json:
    labels, changes = call.body(_Change).metadata, call.json or {}
    asked = {"payload": changes, "schedule": changes.get("schedule"), "metadata": labels}
    cron, value = _find(call.caller, cron_id, "update", **asked)
    if changes == {"enabled": False}:
        actions.disable_cron(call.caller, cron)
        return cron_json(cron)
    fixed = {"assistant_id": _payload(cron)["assistant_id"], "metadata": cron.metadata | value["metadata"]}
    given = {key: item for key, item in changes.items() if item is not None or key == "end_time"}
    return _save(
        call.caller,
        cron,
        _Cron.model_validate(_payload(cron) | given | fixed),
        {"config", "context"} - given.keys(),
    )


def delete(call: Call, cron_id: UUID) -> None:
    actions.delete_cron(call.caller, _find(call.caller, cron_id, "delete")[0])


def _matching(caller: Caller, wanted: _Search) -> list[Json]:
    assistant_id = wanted.assistant_id and find_assistant(caller, wanted.assistant_id).assistant_id
    asked = wanted.model_dump(include={"thread_id", "limit", "offset", "metadata"})
    conditions, _ = authorize(caller, "crons", "search", assistant_id=assistant_id or None, **asked)
    part = {
        key: str(id) for key, id in (("assistant_id", assistant_id), ("thread_id", wanted.thread_id)) if id
    }
    part |= wanted.model_dump(include={"enabled", "metadata"}, exclude_none=True)
    found = map(cron_json, crons_for(caller).filter(passing(conditions)).select_related("user"))
    return [cron for cron in found if rules.contains(cron, part)]


def search(call: Call) -> HttpResponse:
    found = _matching(call.caller, wanted := call.body(_Search))
    found.sort(
        key=lambda one: (one[wanted.sort_by] or "", one["cron_id"]), reverse=wanted.sort_order == "desc"
    )
    return page_response(wanted, found[wanted.window])


def count(call: Call) -> int:
    return len(_matching(call.caller, call.body(_Search)))
