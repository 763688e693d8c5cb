"""Responses that stay open: a run's events, a thread's, and the result of a run.

Every connection reads a run from its start and numbers its events alike, so any web process can resume any stream.
"""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, suppress
from functools import partial
from itertools import chain, count
from typing import Any
from uuid import UUID

from django.http import HttpResponseBase

from console.errors import Invalid, Refused
from console.live.followers import run_in_db_thread
from console.live.handler import OpenResponse
from console.live.sse import STREAM_HEADERS
from console.models import ServerRun, ServerThread
from console.protocol.clients import INTERRUPT
from console.server.actions.runs import cancel_runs
from console.server.api.base import Call
from console.server.api.callers import recheck
from console.server.api.following import Follower, Reading
from console.server.api.run_events import Event, RunEvents
from console.server.queries.shapes import with_contents

IDS_PER_RUN = 10**8  # An event's id is its run's number in the thread times this, plus its own number.
HEARTBEAT = ": heartbeat\n\n"


def follower_for(call: Call, thread_id: UUID, conditions: dict[str, Any] | None = None) -> Follower:
    return Follower(call.caller, thread_id, partial(recheck, call.request), conditions or {})


def last_event_id(call: Call) -> int | None:
    """The SDKs ask for a stream from its start with `-1` or `-`."""
    if not (text := call.request.headers.get("Last-Event-ID", "").strip()):
        return None
    if text in ("-", "-1"):
        return 0
    if not (text.isascii() and text.isdigit() and len(text) < 18):
        raise Invalid("Last-Event-ID must be the id of one of this stream's events.")
    return int(text)


def format_event(name: str, data: Any, id: int | None = None) -> str:
    """A name holds the names of nodes. The data is ASCII, since some clients also split lines at U+2028."""
    lines = [
        f"event: {' '.join(name.splitlines())}",
        f"data: {json.dumps(data)}",
        *([f"id: {id}"] if id else []),
    ]
    return "\n".join(lines) + "\n\n"


class Numbering:
    """Makes the events of one connection's readings, each with its id."""

    def __init__(self, make_writer: Callable[[ServerRun], Any]) -> None:
        self._make_writer = make_writer
        self._writer: Any = None
        self._ids = count()

    def events_of(self, reading: Reading) -> Iterator[tuple[int, Any]]:
        run, groups = reading.run, list[Iterable[Any]]()
        if self._writer is None:
            self._writer, self._ids = self._make_writer(run), count(run.number * IDS_PER_RUN)
            groups.append(self._writer.start(run))
        groups += map(self._writer.read, reading.parts)
        if reading.is_last:
            groups.append(self._writer.end(run))
            self._writer = None
        return ((next(self._ids), event) for event in chain(*groups))

    def events_after(self, reading: Reading, after: int) -> Iterable[tuple[int, Any]]:
        """For a thread's stream, which passes over a run that has expired."""
        events = self.events_of(reading)
        return () if reading.expired else ((id, event) for id, event in events if id > after)


def event_stream(texts: AsyncGenerator[str, None], **options: Any) -> OpenResponse:
    async def with_errors() -> AsyncIterator[str]:
        yield HEARTBEAT  # Some proxies hold the headers back until a body begins.
        try:
            async with aclosing(texts):
                async for text in texts:
                    yield text
        except Refused as refusal:
            yield format_event("error", _as_error(refusal))

    options["headers"] = STREAM_HEADERS | options.get("headers", {})
    return OpenResponse(with_errors(), content_type="text/event-stream", **options)


def _as_error(refusal: Refused) -> dict[str, str]:
    return {"error": type(refusal).__name__, "message": str(refusal)}


def _cancelling(call: Call, run: ServerRun) -> Callable[[], Awaitable[None]]:
    def cancel() -> None:
        with suppress(Refused):
            cancel_runs(call.caller, run.thread_id, [run.pk], rollback=False)

    return partial(run_in_db_thread, cancel)


def of_run(
    call: Call, run: ServerRun, place: str, *, cancels: bool, modes: Sequence[str] = ()
) -> HttpResponseBase:
    """Without `modes`, all that the run records."""
    after, numbering = last_event_id(call) or 0, Numbering(RunEvents)

    def render(reading: Reading) -> str:
        gap = format_event("gap", {"reason": "expired"}) if reading.expired else ""
        return gap + "".join(
            format_event(event.name, event.data, None if gap else id)
            for id, event in numbering.events_of(reading)
            if (id > after or (gap and event.name == "error")) and (not modes or event.mode in ("", *modes))
        )

    texts = follower_for(call, run.thread_id).follow(run.number, render, HEARTBEAT, one_run=True)
    headers = {"Location": f"{place}/stream", "Content-Location": place}
    return event_stream(texts, headers=headers, on_disconnect=_cancelling(call, run) if cancels else None)


def result_of(call: Call, run: ServerRun, place: str, *, cancels: bool) -> HttpResponseBase:
    """The JSON comes after any number of line breaks, which keep the connection alive."""
    follower = follower_for(call, run.thread_id)

    def render(reading: Reading) -> str:
        return _result(reading.run) if reading.is_last else "\n"

    async def texts() -> AsyncIterator[str]:
        try:
            async with aclosing(
                follower.follow(run.number, render, "\n", one_run=True, with_parts=False)
            ) as read:
                async for text in read:
                    yield text
        except Refused as refusal:
            yield json.dumps({"__error__": _as_error(refusal)})

    headers = STREAM_HEADERS | {"Location": f"{place}/join", "Content-Location": place}
    on_disconnect = _cancelling(call, run) if cancels else None
    return OpenResponse(
        texts(), content_type="application/json", headers=headers, on_disconnect=on_disconnect
    )


def _result(run: ServerRun) -> str:
    if run.error:
        return json.dumps({"__error__": run.error})
    values = run.values
    if values is None:  # It has run no step, or its own have expired.
        values = ServerThread.objects.filter(pk=run.thread_id).values_list("values", flat=True).first()
    if run.interrupts:
        values = (values if isinstance(values, dict) else {}) | {INTERRUPT: run.interrupts}
    return json.dumps(with_contents({} if values is None else values, run.thread_id))


class _ThreadEvents(RunEvents):
    """Adds what `threads.join_stream` says at the end of each run."""

    def end(self, run: ServerRun) -> Any:
        yield from super().end(run)
        if (values := self._parts.last_values([])) is not None:
            yield Event("state_update", "state_update", {"values": values, "run_id": str(run.pk)})
        yield Event("", "metadata", {"status": "run_done", "run_id": str(run.pk)})


def of_thread(call: Call, served: ServerThread, modes: Sequence[str]) -> HttpResponseBase:
    """Without Last-Event-ID it begins with the runs that are open."""
    if (after := last_event_id(call)) is None:
        numbers = served.runs.values_list("number", flat=True)
        first = numbers.filter(status__in=ServerRun.OPEN).first() or (numbers.last() or 0) + 1
        after = first * IDS_PER_RUN - 1

    def is_wanted(event: Event) -> bool:
        if event.name == "metadata":
            return bool({"run_modes", "lifecycle"}.intersection(modes))
        return ("state_update" if event.mode == "state_update" else "run_modes") in modes

    numbering = Numbering(_ThreadEvents)

    def render(reading: Reading) -> str:
        events = numbering.events_after(reading, after)
        return "".join(format_event(event.name, event.data, id) for id, event in events if is_wanted(event))

    texts = follower_for(call, served.pk).follow((after + 1) // IDS_PER_RUN, render, HEARTBEAT)
    return event_stream(texts, headers={"Location": call.request.get_full_path().removeprefix("/langgraph")})
