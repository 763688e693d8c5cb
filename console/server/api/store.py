"""/store. A caller has the view that their graphs have: their own items, over the shared ones."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from django.http import HttpResponse
from pydantic import Field, TypeAdapter

from console.models import Agent, StoreItem
from console.policy.roles import Verb
from console.protocol.clients import Topic
from console.protocol.store import GetItem, ListNamespaces, PutItem, SearchItems, Vectors
from console.queries.access import require
from console.server.api.base import Body, Call, Json, json_response
from console.server.api.callers import authorize
from console.server.queries.access import Caller, agents_for, agents_with
from console.server.state import ask_agent
from console.store import actions, queries, rules

_Count = Annotated[int, Field(ge=0, le=1000)]
_Offset = Annotated[int, Field(ge=0, lt=2**31)]
_VECTORS, _LABELS = TypeAdapter(Vectors), TypeAdapter(list[str])


class _Address(Body):
    namespace: list[str] = []
    key: str


class _Put(_Address):
    value: Json
    index: Literal[False] | list[str] | None = None
    ttl: float | None = None


class _Get(Body):
    namespace: str = ""
    key: str
    refresh_ttl: bool | None = None


class _Search(Body):
    namespace_prefix: list[str] = []
    filter: Json | None = None
    limit: _Count = 10
    offset: _Offset = 0
    query: str | None = None
    refresh_ttl: bool | None = None


class _Namespaces(Body):
    prefix: list[str] | None = None
    suffix: list[str] | None = None
    max_depth: Annotated[int, Field(ge=1)] | None = None
    limit: _Count = 100
    offset: _Offset = 0


def _authorized(caller: Caller, action: str, /, **value: Any) -> Json:
    """Only who can start a graph has its view of the store."""
    require(caller.account, Verb.SUBMIT)
    return authorize(caller, "store", action, **value)[1]


def _namespace(caller: Caller, action: str, **value: Any) -> list[str]:
    """A project's handler may rewrite the namespace, and often puts the user's id first."""
    return _LABELS.validate_python(_authorized(caller, action, **value)["namespace"] or [])


def _agent_with(caller: Caller, key: str) -> Agent | None:
    """Return an agent of the first project whose `store` has this setting."""
    return (agents_for(caller) & agents_with(key)).order_by("project", "load_error").first()


def _refresh(caller: Caller, items: list[StoreItem], wanted: bool | None) -> None:
    expiring = [item.pk for item in items if item.expires_at]
    if expiring and (not _agent_with(caller, "keeps_ttl") if wanted is None else wanted):
        actions.refresh_items(expiring)


def put(call: Call) -> None:
    """It is embedded when a search first needs that."""
    given, caller = call.body(_Put), call.caller
    value = _authorized(caller, "put", **given.model_dump(exclude={"ttl"}))
    changed = _Put.model_validate(value)
    if (ttl := given.ttl) is None and (agent := _agent_with(caller, "default_ttl")):
        ttl = agent.server_keys["default_ttl"]
    item = PutItem(changed.namespace, changed.key, changed.value, changed.index, ttl)
    actions.write_own_item(item, actor=caller.account, end_user=caller.end_user)


def delete(call: Call) -> None:
    given, caller = call.body(_Address), call.caller
    item = PutItem(_namespace(caller, "delete", **given.model_dump()), given.key, None)
    actions.write_own_item(item, actor=caller.account, end_user=caller.end_user)


def get(call: Call) -> HttpResponse:
    given, caller = call.query(_Get), call.caller
    namespace = _namespace(caller, "get", namespace=given.namespace.split("."), key=given.key)
    item = queries.get_item(caller.owner, GetItem(namespace, given.key))
    _refresh(caller, [item] if item else [], given.refresh_ttl)
    return json_response(item and queries.as_data(item))


def search(call: Call) -> Json:
    given, caller = call.body(_Search), call.caller
    asked = given.model_dump(include={"filter", "limit", "offset", "query"})
    value = _authorized(caller, "search", namespace=given.namespace_prefix, **asked)
    prefix, given = (
        _LABELS.validate_python(value["namespace"] or []),
        _Search.model_validate(value | {"refresh_ttl": given.refresh_ttl}),
    )
    wanted = SearchItems(prefix, given.filter, given.limit, given.offset)
    if agent := _agent_with(caller, "index") if given.query else None:
        vectors = ask_agent(agent, Topic.EMBED, query=given.query, items=[])
        wanted = replace(wanted, query=_VECTORS.validate_python(vectors))
    while isinstance(found := queries.search_items(caller.owner, wanted), queries.Unindexed):
        assert agent is not None
        _index(caller, agent, found.items)
        wanted = replace(wanted, unranked=[*wanted.unranked, *(item.pk for item in found.items)])
    _refresh(caller, [item for item, _ in found], given.refresh_ttl)
    return {"items": [queries.as_data(item) | {"score": score} for item, score in found]}


def _index(caller: Caller, agent: Agent, items: list[StoreItem]) -> None:
    embedded = ask_agent(agent, Topic.EMBED, query=None, items=[(item.value, item.fields) for item in items])
    for item, vectors in zip(items, map(_VECTORS.validate_python, embedded), strict=True):
        actions.index_item(
            caller.owner, item.pk, item.revision, vectors.index, rules.pack_vectors(vectors.values)
        )


def namespaces(call: Call) -> Json:
    given, caller = call.body(_Namespaces), call.caller
    prefix = _namespace(
        caller, "list_namespaces", namespace=given.prefix, **given.model_dump(exclude={"prefix"})
    )
    sides: Any = [side for side in (("prefix", prefix), ("suffix", given.suffix)) if side[1]]
    listing = ListNamespaces(sides, given.max_depth, given.limit, given.offset)
    return {"namespaces": queries.list_namespaces(caller.owner, listing)}
