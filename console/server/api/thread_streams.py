"""Following all of a thread's runs: `threads.join_stream`, and the thread-stream protocol with its commands."""

import time
from typing import Annotated, Any, Literal
from uuid import UUID

from django.http import HttpResponseBase
from pydantic import Field, ValidationError

from console.errors import Refused
from console.models import ServerRun
from console.server.actions.answers import NoSuchInterrupt
from console.server.api import runs, streams
from console.server.api.base import Body, Call, Json, Unsupported, status_and_detail
from console.server.api.callers import authorize
from console.server.api.following import Reading
from console.server.api.protocol_events import STREAM_MODES, ProtocolEvent, ProtocolEvents
from console.server.api.threads import find_thread

_ERROR_CODES = {401: "permission_denied", 403: "permission_denied", 404: "no_such_run"}


class _Join(Body):
    stream_mode: list[Literal["run_modes", "lifecycle", "state_update"]] = []
    stream_modes: list[Literal["run_modes", "lifecycle", "state_update"]] = []


class _Subscription(Body):
    channels: Annotated[list[str], Field(min_length=1)]
    namespaces: list[list[str]] = []
    depth: int | None = None
    since: Annotated[int, Field(ge=0, lt=2**53)] = 0

    def wants(self, event: ProtocolEvent) -> bool:
        in_scope = any(self._is_under(prefix, event.namespace) for prefix in self.namespaces or [[]])
        return in_scope and not set(event.channels).isdisjoint(self.channels)

    def _is_under(self, prefix: list[str], namespace: list[str]) -> bool:
        """A name without its id stands for every run of that node."""
        below = len(namespace) - len(prefix)
        same = all(
            name in (part, part.partition(":")[0]) for name, part in zip(prefix, namespace, strict=False)
        )
        return same and below >= 0 and (self.depth is None or below <= self.depth)


class _Command(Body):
    id: int
    method: str
    params: Json = {}


class _Response(Body):
    interrupt_id: str
    response: Any = None


class _Responses(Body):
    responses: list[_Response] = []


def join_stream(call: Call, thread_id: UUID) -> HttpResponseBase:
    given = call.query(_Join)
    modes = [*given.stream_mode, *given.stream_modes] or ["run_modes"]
    return streams.of_thread(call, find_thread(call.caller, thread_id), modes)


def events(call: Call, thread_id: UUID) -> HttpResponseBase:
    """A client subscribes before its first command makes the thread, so a hidden one looks like one to come."""
    wanted = call.body(_Subscription)
    after = max(wanted.since, streams.last_event_id(call) or 0)
    conditions, _ = authorize(call.caller, "threads", "read", thread_id=thread_id)
    numbering = streams.Numbering(ProtocolEvents)

    def render(reading: Reading) -> str:
        events = numbering.events_after(reading, after)
        return "".join(_format(reading.run, seq, event) for seq, event in events if wanted.wants(event))

    follower = streams.follower_for(call, thread_id, conditions)
    return streams.event_stream(follower.follow(after // streams.IDS_PER_RUN, render, streams.HEARTBEAT))


def _format(run: ServerRun, seq: int, event: ProtocolEvent) -> str:
    params = {"namespace": event.namespace, "timestamp": int(time.time() * 1000), "data": event.data}
    if event.method == "messages" and "node" in event.data:
        params |= {"node": event.data["node"], "data": {k: v for k, v in event.data.items() if k != "node"}}
    body = {
        "type": "event",
        "event_id": f"{run.pk}:{seq}",
        "seq": seq,
        "method": event.method,
        "params": params,
    }
    return streams.format_event(event.method, body, seq)


def command(call: Call, thread_id: UUID) -> Json:
    """A command that is refused still has the status 200."""
    given = call.body(_Command)
    try:
        run = runs.start(call.caller, thread_id, _as_run(call, thread_id, given))
    except (Refused, ValidationError) as error:
        status, detail = status_and_detail(error, call.request.path)
        if status >= 429:
            raise
        return {"type": "error", "id": given.id, "error": _code_of(error, status), "message": detail}
    meta = {"applied_through_seq": run.number * streams.IDS_PER_RUN - 1}
    return {"type": "success", "id": given.id, "result": {"run_id": str(run.pk)}, "meta": meta}


def _code_of(error: Exception, status: int) -> str:
    if isinstance(error, NoSuchInterrupt):
        return "no_such_interrupt"
    return "not_supported" if isinstance(error, Unsupported) else _ERROR_CODES.get(status, "invalid_argument")


def _as_run(call: Call, thread_id: UUID, given: _Command) -> runs.NewRun:
    params = given.params | {"stream_mode": STREAM_MODES, "stream_subgraphs": True}
    params.setdefault("multitask_strategy", params.get("multitaskStrategy"))
    if given.method == "run.start":
        return runs.NewRun.model_validate(params | {"if_not_exists": "create"})
    if given.method != "input.respond":
        raise Unsupported(f"The command “{given.method[:100]}”", "It has run.start and input.respond.")
    served = find_thread(call.caller, thread_id)
    responses = _Responses.model_validate(params).responses or [_Response.model_validate(params)]
    resume = {each.interrupt_id: each.response for each in responses}
    open_ids = {each["id"] for listed in served.interrupts.values() for each in listed}
    if resume.keys() - open_ids:
        raise NoSuchInterrupt(
            f"The interrupt {min(resume.keys() - open_ids)[:100]} is unknown, or has been answered."
        )
    answer = {"resume": resume, "update": params.get("update"), "goto": params.get("goto")}
    last = served.runs.values_list("assistant_id", flat=True).last() or served.metadata.get("assistant_id")
    return runs.NewRun.model_validate(params | {"assistant_id": str(last), "command": answer})
