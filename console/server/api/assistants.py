"""/assistants"""

from contextlib import suppress
from typing import Annotated, Any, Literal
from uuid import UUID, uuid4

from django.contrib.auth.models import AnonymousUser
from django.http import HttpResponse
from pydantic import Field

from console.actions.tasks.settings import require_may_set
from console.errors import Invalid, NotFound
from console.models import Agent, AssistantVersion
from console.policy.roles import Verb
from console.policy.task_settings import Settings, context_error, graph_keys, restore_masked
from console.protocol.clients import Topic
from console.queries.access import require
from console.queries.task_settings import settings_of
from console.server import rules
from console.server.actions import assistants as actions
from console.server.actions.threads import delete_thread
from console.server.api.base import Body, Call, Json, Page, page_response
from console.server.api.callers import authorize
from console.server.queries.access import Caller, Contains, assistants_for, passing, threads_for
from console.server.queries.assistants import all_assistants, find_assistant, find_graph
from console.server.state import ask_agent

_Name = Annotated[str, Field(max_length=200)]
_Description = Annotated[str, Field(max_length=10_000)]


class _Search(Page):
    metadata: Json = {}
    graph_id: str = ""
    name: str = ""
    sort_by: Literal["assistant_id", "graph_id", "name", "created_at", "updated_at"] = "created_at"


class _Change(Body):
    graph_id: str = ""
    config: Json | None = None
    context: Json | None = None
    metadata: Json = {}
    name: _Name | None = None
    description: _Description | None = None


class _Create(_Change):
    graph_id: str
    assistant_id: UUID = Field(default_factory=uuid4)
    if_exists: Literal["raise", "do_nothing"] = "raise"


class _Latest(Body):
    version: Annotated[int, Field(ge=1, lt=2**31)]


class _Options(Body):
    xray: bool | int = False
    recurse: bool = False
    delete_threads: bool = False


def assistant_json(assistant: AssistantVersion) -> Json:
    """A context is in `configurable` too, and the reverse, as on LangGraph's server."""
    configurable = assistant.config.get("configurable", {}) | assistant.context
    return {
        "assistant_id": str(assistant.assistant_id),
        "graph_id": assistant.agent.name,
        "config": assistant.config | ({"configurable": configurable} if configurable else {}),
        "context": configurable,
        "metadata": assistant.metadata,
        "name": assistant.name,
        "description": assistant.description or None,
        "version": assistant.version,
        "created_at": assistant.created_at.isoformat(),
        "updated_at": assistant.updated_at.isoformat(),
    }


def require_may_configure(caller: Caller, agent: Agent, settings: Settings) -> None:
    """Whom a project's auth admits is no backend, so they too may set only the agent's open keys."""
    require(caller.account, Verb.SUBMIT)
    require_may_set(AnonymousUser() if caller.project else caller.account, agent, "", graph_keys(settings))


def usable_assistant(caller: Caller, name_or_id: str, action: str = "read", **value: Any) -> AssistantVersion:
    """An agent's default assistant is everyone's, whatever a handler filters."""
    assistant = find_assistant(caller, name_or_id)
    given: Json = {"metadata": {}} | value
    conditions, changed = authorize(
        caller, "assistants", action, assistant_id=assistant.assistant_id, **given
    )
    if assistant.pk and not rules.passes(assistant.metadata, conditions):
        raise NotFound(f"Assistant “{name_or_id}” not found.")
    value.get("metadata", {}).update(changed.get("metadata") or {})
    return assistant


def _matching(call: Call, wanted: _Search) -> list[Json]:
    asked = wanted.model_dump(include={"graph_id", "metadata", "limit", "offset"})
    conditions, _ = authorize(call.caller, "assistants", "search", **asked)
    return [
        assistant_json(each)
        for each in all_assistants(call.caller)
        if wanted.graph_id in ("", each.agent.name)
        and wanted.name.casefold() in each.name.casefold()
        and rules.contains(each.metadata, wanted.metadata)
        and (each.pk is None or rules.passes(each.metadata, conditions))
    ]


def search(call: Call) -> HttpResponse:
    found = _matching(call, wanted := call.body(_Search))
    found.sort(
        key=lambda one: (one[wanted.sort_by], one["assistant_id"]), reverse=wanted.sort_order == "desc"
    )
    return page_response(wanted, found[wanted.window])


def count(call: Call) -> int:
    return len(_matching(call, call.body(_Search)))


def create(call: Call) -> Json:
    given, caller = call.body(_Create), call.caller
    agent = find_graph(caller, given.graph_id)
    _, value = authorize(caller, "assistants", "create", **given.model_dump(exclude={"description"}))
    settings = _checked(
        caller, agent, rules.settings_from(given.config or {}, given.context, value["metadata"])
    )
    texts = {"name": given.name or "Untitled", "description": given.description or ""}
    try:
        return assistant_json(actions.create_assistant(caller, given.assistant_id, agent, settings, **texts))
    except actions.AssistantExists:
        if given.if_exists == "do_nothing":
            with suppress(NotFound):
                return get(call, str(given.assistant_id))
        raise


def _checked(caller: Caller, agent: Agent, settings: Settings) -> Settings:
    require_may_configure(caller, agent, settings)
    if problem := context_error(settings, agent.context_schema):
        raise Invalid(f"The context does not fit “{agent}”: {problem}")
    return settings


def get(call: Call, assistant_id: str) -> Json:
    return assistant_json(usable_assistant(call.caller, assistant_id))


def update(call: Call, assistant_id: str) -> Json:
    given, caller = call.body(_Change), call.caller
    asked = given.model_dump(exclude={"description"})
    assistant = usable_assistant(caller, assistant_id, "update", **asked)
    actions.require_may_change(caller, assistant)
    agent = find_graph(caller, given.graph_id) if given.graph_id else assistant.agent
    stored, shown = assistant.unmasked_settings(), assistant.masked_settings
    settings = rules.settings_from(given.config or {}, given.context, assistant.metadata | asked["metadata"])
    if given.config is None and given.context is None:
        settings = shown | settings
    else:  # What a client has read holds each key in both places.
        for known in (stored, shown):
            both = known.get("config", {}).get("configurable", {}) | known.get("context", {})
            known |= {"context": both, "config": {"configurable": both}}
    settings = _checked(caller, agent, restore_masked(settings, stored, shown))
    texts = given.model_dump(include={"name", "description"}, exclude_none=True)
    return assistant_json(actions.add_version(caller, assistant, settings, agent=agent, **texts))


def delete(call: Call, assistant_id: str) -> None:
    caller = call.caller
    actions.delete_assistant(caller, assistant := usable_assistant(caller, assistant_id, "delete"))
    if call.query(_Options).delete_threads:
        its = threads_for(caller).filter(Contains("metadata", {"assistant_id": str(assistant.assistant_id)}))
        for thread_id in list(its.filter(thread__requester=caller.account).values_list("pk", flat=True)):
            if its.filter(
                passing(authorize(caller, "threads", "delete", thread_id=thread_id)[0]), pk=thread_id
            ):
                delete_thread(caller, thread_id)


def versions(call: Call, assistant_id: str) -> HttpResponse:
    assistant, wanted = usable_assistant(call.caller, assistant_id), call.body(_Search)
    stored = assistants_for(call.caller).filter(assistant_id=assistant.assistant_id).order_by("-version")
    found = [each for each in stored or [assistant] if rules.contains(each.metadata, wanted.metadata)]
    return page_response(wanted, [*map(assistant_json, found[wanted.window])])


def set_latest(call: Call, assistant_id: str) -> Json:
    number = call.body(_Latest).version
    assistant = usable_assistant(call.caller, assistant_id, "update", version=number)
    return assistant_json(actions.choose_version(call.caller, assistant, number))


def _describe(call: Call, assistant_id: str, topic: Topic, **arguments: Any) -> tuple[AssistantVersion, Json]:
    assistant = usable_assistant(call.caller, assistant_id)
    return assistant, ask_agent(assistant.agent, topic, settings_of(assistant), **arguments)


def graph(call: Call, assistant_id: str) -> Json:
    return _describe(call, assistant_id, Topic.DRAWING, xray=call.query(_Options).xray)[1]


def schemas(call: Call, assistant_id: str) -> Json:
    assistant, found = _describe(call, assistant_id, Topic.SCHEMAS)
    return {"graph_id": assistant.agent.name, **found}


def subgraphs(call: Call, assistant_id: str, namespace: str | None = None) -> Json:
    return _describe(
        call, assistant_id, Topic.SUBGRAPHS, namespace=namespace, recurse=call.query(_Options).recurse
    )[1]
