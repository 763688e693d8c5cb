"""/threads, and their state."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal
from uuid import UUID, uuid4

from django.db.models import QuerySet
from django.http import HttpResponse
from pydantic import Field

from console.errors import NotFound
from console.models import ServerThread
from console.server import state
from console.server.actions import threads as actions
from console.server.api.base import Body, Call, Json, Page, Unsupported, json_response, page_response
from console.server.api.callers import authorize
from console.server.queries.access import Caller, Contains, passing, thread_for, threads_for
from console.server.queries.shapes import thread_json

_SORT_COLUMNS = {"thread_id": "pk", "created_at": "thread__created_at"}
_PATH_PART = re.compile(r"\[(-?\d+)\]|([^.\[\]]+)")


class Checkpoint(Body):
    checkpoint_id: str = ""
    checkpoint_ns: str = ""
    checkpoint_map: dict[str, str] = {}

    def address(self, checkpoint_id: str = "") -> Json:
        given = self.model_dump() | ({"checkpoint_id": checkpoint_id} if checkpoint_id else {})
        return {key: value for key, value in given.items() if value}


class _Update(Body):
    values: Any = None
    command: Json | None = None
    as_node: str | None = None


class _Superstep(Body):
    updates: Annotated[list[_Update], Field(min_length=1)]


class _Labels(Body):
    metadata: Json = {}
    ttl: Any = None

    def refuse_ttl(self) -> None:
        if self.ttl:
            raise Unsupported(
                "A thread's own `ttl`", "Set `checkpointer.ttl` in langgraph.json, or retention."
            )


class _Create(_Labels):
    thread_id: UUID = Field(default_factory=uuid4)
    if_exists: Literal["raise", "do_nothing"] = "raise"
    supersteps: Annotated[list[_Superstep], Field(max_length=100)] = []


class _Search(Page):
    metadata: Json = {}
    values: Json = {}
    ids: Annotated[list[UUID], Field(max_length=1000)] = []
    status: Literal["idle", "busy", "interrupted", "error"] | None = None
    sort_by: Literal["thread_id", "status", "created_at", "updated_at", "state_updated_at"] = "updated_at"
    extract: Annotated[dict[str, str], Field(max_length=10)] = {}


class _Prune(Body):
    thread_ids: Annotated[list[UUID], Field(max_length=1000)]
    strategy: str = "delete"


class _ReadState(Body):
    checkpoint: Checkpoint = Checkpoint()
    subgraphs: bool = False
    select: list[str] = []


class _UpdateState(_Update):
    checkpoint: Checkpoint = Checkpoint()
    checkpoint_id: str = ""


class _History(Body):
    limit: Annotated[int, Field(ge=1, le=1000)] = 10
    before: str | Json = ""
    # Its keys are as the SQLite saver demands.
    metadata: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")], Any] = {}
    checkpoint: Checkpoint = Checkpoint()
    select: list[str] = []


def find_thread(
    caller: Caller, thread_id: UUID, action: str = "read", *, stateless: bool = False, **value: Any
) -> ServerThread:
    conditions, _ = authorize(caller, "threads", action, thread_id=thread_id, **value)
    return thread_passing(caller, thread_id, conditions, stateless=stateless)


def thread_passing(
    caller: Caller, thread_id: UUID, conditions: Json, *, stateless: bool = False
) -> ServerThread:
    if (served := thread_for(caller, thread_id, conditions, stateless=stateless)) is None:
        raise actions.no_such_thread(thread_id)
    return served


def new_thread(caller: Caller, thread_id: UUID, metadata: Json, *, stateless: bool = False) -> ServerThread:
    _, value = authorize(
        caller, "threads", "create", thread_id=thread_id, metadata=metadata, if_exists="raise"
    )
    return actions.create_thread(caller, thread_id, value["metadata"], stateless=stateless)


def create(call: Call) -> Json | HttpResponse:
    given, caller = call.body(_Create), call.caller
    given.refuse_ttl()
    try:
        served = new_thread(caller, given.thread_id, given.metadata)
    except actions.ThreadExists:
        if given.if_exists == "do_nothing":
            with suppress(NotFound):
                return json_response(get(call, given.thread_id), thread=given.thread_id)
        raise
    try:
        for step in given.supersteps:
            state.update_state(caller, served, [update.model_dump() for update in step.updates], {})
            served.refresh_from_db()
    except Exception:
        actions.delete_thread(caller, served.pk)
        raise
    return thread_json(served)


def _matching(caller: Caller, wanted: _Search) -> QuerySet[ServerThread]:
    asked = wanted.model_dump(mode="json", include={"metadata", "values", "status", "limit", "offset", "ids"})
    conditions, value = authorize(caller, "threads", "search", **asked)
    threads = threads_for(caller).filter(passing(conditions))
    for column, part in (("metadata", value.get("metadata")), ("values", wanted.values)):
        threads = threads.filter(Contains(column, part)) if part else threads
    filters: Json = {"pk__in": wanted.ids, "status": wanted.status}
    return threads.filter(**{name: given for name, given in filters.items() if given})


def search(call: Call) -> HttpResponse:
    """A list holds references in place of attachments and large values, which could be gigabytes together."""
    wanted = call.body(_Search)
    column = _SORT_COLUMNS.get(wanted.sort_by, wanted.sort_by)
    threads = _matching(call.caller, wanted).order_by(
        f"-{column}" if wanted.sort_order == "desc" else column, "pk"
    )
    with_values = bool(not wanted.select or "values" in wanted.select or wanted.extract)
    found = (threads if with_values else threads.defer("values"))[wanted.window]
    rows = [thread_json(served, with_values=with_values) for served in found]
    for row in rows if wanted.extract else ():
        row["extracted"] = {name: _at_path(row, path) for name, path in wanted.extract.items()}
    return page_response(wanted, rows, always=["extracted"] if wanted.extract else [])


def _at_path(value: Any, path: str) -> Any:
    """A path is such as `values.messages[-1].content`."""
    with suppress(LookupError, TypeError, ValueError):
        for index, key in _PATH_PART.findall(path):
            value = value[key or int(index)]
        return value
    return None


def count(call: Call) -> int:
    return _matching(call.caller, call.body(_Search)).count()


def get(call: Call, thread_id: UUID) -> Json:
    return thread_json(find_thread(call.caller, thread_id))


def update(call: Call, thread_id: UUID) -> Json | None:
    given, caller = call.body(_Labels), call.caller
    given.refuse_ttl()
    conditions, value = authorize(caller, "threads", "update", thread_id=thread_id, metadata=given.metadata)
    actions.label_thread(caller, served := thread_passing(caller, thread_id, conditions), value["metadata"])
    served.refresh_from_db()
    return None if "return=minimal" in call.request.headers.get("Prefer", "") else thread_json(served)


def delete(call: Call, thread_id: UUID) -> None:
    actions.delete_thread(call.caller, find_thread(call.caller, thread_id, "delete").pk)


def prune(call: Call) -> Json:
    given, pruned = call.body(_Prune), 0
    if given.strategy != "delete":
        raise Unsupported(
            f"The strategy “{given.strategy[:50]}”", "Set `checkpointer.ttl` in langgraph.json."
        )
    for thread_id in given.thread_ids:
        with suppress(NotFound):
            delete(call, thread_id)
            pruned += 1
    return {"pruned_count": pruned}


def copy(call: Call, thread_id: UUID) -> Json:
    source = find_thread(call.caller, thread_id)
    authorize(call.caller, "threads", "create", thread_id=uuid4(), metadata=source.metadata)
    return thread_json(actions.copy_thread(call.caller, thread_id))


def get_state(call: Call, thread_id: UUID, checkpoint_id: str = "") -> Json:
    given = call.body(_ReadState) if call.request.method == "POST" else call.query(_ReadState)
    address, served = given.checkpoint.address(checkpoint_id), find_thread(call.caller, thread_id)
    return _selected(state.read_state(served, address, subgraphs=given.subgraphs), given.select)


def _selected(snapshot: Json, names: list[str]) -> Json:
    """A name such as `values.messages` keeps one key of the values."""
    chosen = {name: snapshot[name] for name in snapshot if name in names or not names}
    keys = [name.removeprefix("values.") for name in names if name.startswith("values.")]
    if keys and "values" not in chosen and isinstance(snapshot["values"], dict):
        chosen["values"] = {key: value for key, value in snapshot["values"].items() if key in keys}
    return chosen


def update_state(call: Call, thread_id: UUID) -> Json:
    given, served = call.body(_UpdateState), find_thread(call.caller, thread_id, "update", metadata={})
    update = given.model_dump(include={"values", "as_node"})
    written = state.update_state(call.caller, served, [update], given.checkpoint.address(given.checkpoint_id))
    return {"checkpoint": written, "configurable": written, "checkpoint_id": written["checkpoint_id"]}


def history(call: Call, thread_id: UUID) -> list[Json]:
    given = call.body(_History) if call.request.method == "POST" else call.query(_History)
    before = given.before
    if isinstance(before, dict):  # A checkpoint, or a config that names one.
        before = Checkpoint.model_validate(before.get("configurable", before)).checkpoint_id
    options = {"limit": given.limit, "before": before, "metadata": given.metadata or None}
    found = state.read_history(
        find_thread(call.caller, thread_id), checkpoint=given.checkpoint.address(), **options
    )
    return [_selected(snapshot, given.select) for snapshot in found]
