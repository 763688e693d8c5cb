"""Reads a thread's runs from the database as they go on, in any web process."""

import json
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import FilteredRelation, Q, QuerySet

from console import db
from console.actions.wakeups import thread_group
from console.db.errors import DATABASE_CONNECTION_ERRORS
from console.live.followers import POLL_SECONDS, RECHECK_SECONDS, run_in_db_thread
from console.live.subscription import Subscription
from console.models import ServerRun, StreamBatch
from console.policy.histories import markers_in
from console.policy.redaction import Redactor
from console.protocol import attachments, large_values
from console.protocol.clients import Part
from console.queries.outputs import Histories
from console.queries.redaction import redactor
from console.server.actions.threads import no_such_thread
from console.server.api.batch_sizes import within_size
from console.server.queries.access import Caller, thread_for
from console.server.queries.shapes import with_contents

HEARTBEAT_SECONDS = 5
_BATCHES = 50


@db.Prepared
def _next_run(*, thread: db.Param, number: db.Param) -> QuerySet[ServerRun]:
    runs = ServerRun.objects.filter(thread=thread, number__gte=number).select_related("task__agent")
    fields = {field.name for field in ServerRun._meta.concrete_fields} - {"values", "output"}
    return runs.only(*fields, "task__agent__name", "task__stop_reason")[:1]


@db.Prepared
def _batches(*, run: db.Param, after: db.Param) -> QuerySet[StreamBatch, Any]:
    return StreamBatch.objects.filter(run=run, pk__gt=after).values_list("pk", "parts")[:_BATCHES]


@db.Prepared
def _batches_while_open(*, run: db.Param, after: db.Param) -> QuerySet[ServerRun, Any]:
    """No row once the run has ended, and one of nulls while it has nothing new."""
    runs = ServerRun.objects.filter(pk=run, status__in=ServerRun.OPEN, thread__deleted=False)
    runs = runs.annotate(new=FilteredRelation("batches", condition=Q(batches__pk__gt=after)))
    return runs.order_by("new__pk").values_list("new__pk", "new__parts")[:_BATCHES]


@dataclass(frozen=True)
class Reading:
    """Some more of one run's stream."""

    run: ServerRun
    parts: list[Any]
    is_last: bool
    has_more: bool
    last_batch: int

    @property
    def expired(self) -> bool:
        return not self.run.is_open and self.run.stream_until is None


class Follower:
    def __init__(
        self, caller: Caller, thread_id: UUID, recheck: Callable[[Caller], Caller], conditions: dict[str, Any]
    ) -> None:
        """`conditions` are an auth handler's, for a thread that may not exist yet."""
        self.caller, self.thread_id, self._recheck, self._conditions = caller, thread_id, recheck, conditions
        self._checked_at = time.monotonic()
        self._histories = Histories()
        self._is_owner: bool | None = None  # None until the thread has been found.
        self._run: ServerRun | None = None  # As it was last read.

    async def follow(
        self,
        number: int,
        render: Callable[[Reading], str],
        heartbeat: str,
        *,
        one_run: bool = False,
        with_parts: bool = True,
    ) -> AsyncGenerator[str, None]:
        """Yield the text of each reading, from this run on. `render` runs in a thread, since it can take long."""
        after, sent_at, begun = 0, time.monotonic(), 0

        def read_and_render() -> tuple[Reading | None, str]:
            reading = self._read(number, after, with_parts)
            if reading and (reading.parts or reading.is_last or begun != reading.run.number):
                return reading, render(reading)
            return reading, ""

        with Subscription(thread_group(self.thread_id)) as subscription:
            await subscription.wait_until_joined()
            while True:
                try:
                    reading, text = await run_in_db_thread(read_and_render)
                except DATABASE_CONNECTION_ERRORS:
                    reading, text = None, ""
                if text or time.monotonic() - sent_at > HEARTBEAT_SECONDS - POLL_SECONDS:
                    yield text or heartbeat
                    sent_at = time.monotonic()
                if reading:
                    if reading.is_last and one_run:
                        return
                    begun = reading.run.number
                    number, after = (begun + 1, 0) if reading.is_last else (begun, reading.last_batch)
                if not (reading and (reading.is_last or reading.has_more)):
                    await subscription.wait(POLL_SECONDS)

    def _read(self, number: int, after: int, with_parts: bool) -> Reading | None:
        run, is_due = self._run, time.monotonic() - self._checked_at > RECHECK_SECONDS
        # In the middle of a run, one query is enough.
        goes_on = run and run.is_open and with_parts and not is_due
        if run and goes_on and (rows := _batches_while_open.rows(run=run.pk, after=after)):
            return self._reading(run, rows if rows[0][0] else [], after, with_parts)
        if not self._may_read(recheck=is_due):
            return None
        # The run comes first, so that the batches hold all that its status reflects.
        if (run := _next_run.first(thread=self.thread_id, number=number)) is None:
            return None
        self._run, rows = run, _batches.rows(run=run.pk, after=after) if with_parts else []
        return self._reading(run, rows, after, with_parts)

    def _reading(self, run: ServerRun, rows: list[tuple[int, str]], after: int, with_parts: bool) -> Reading:
        rows, is_cut = within_size(rows)
        has_more = is_cut or len(rows) == _BATCHES
        parts = [part for _, text in rows for part in self._parts_in(text)]
        is_last = not (run.is_open or has_more)
        if is_last and (run.interrupts or not with_parts):
            result = run.values if run.output is None else run.output
            run.values = self._histories.expand(result, self.thread_id)
            if self._is_owner or not with_parts:
                run.values, run.interrupts = with_contents([run.values, run.interrupts], self.thread_id)
        if not self._is_owner and with_parts:
            parts = _redacted(redact := redactor(), parts)
            if is_last and run.interrupts:
                run.values, run.interrupts = redact(run.values), redact(run.interrupts)
        return Reading(run, parts, is_last, has_more, rows[-1][0] if rows else after)

    def _parts_in(self, text: str) -> list[Any]:
        """Anyone but the owner gets them redacted, which a file or a large value cannot be."""
        parts, may_refer = json.loads(text), attachments.PREFIX in text or large_values.PREFIX in text
        for part in parts:
            if part[0] == "values" and markers_in(part[2]):
                part[2], may_refer = self._histories.expand(part[2], self.thread_id), True
        return with_contents(parts, self.thread_id) if self._is_owner and may_refer else parts

    def _may_read(self, *, recheck: bool) -> bool:
        if recheck:
            self.caller, self._checked_at = self._recheck(self.caller), time.monotonic()
        # Before every search for a run, since the id of a thread that is deleted can become someone else's.
        if served := thread_for(self.caller, self.thread_id, self._conditions, stateless=True):
            self._is_owner = served.thread.requester_id == self.caller.account.pk
        elif self._is_owner is not None:
            raise no_such_thread(self.thread_id)
        return bool(served)


def _redacted(redact: Redactor, parts: list[Any]) -> list[Any]:
    """Tokens cannot be redacted one by one, so the reply comes whole."""
    streamed = (Part.REPLY, Part.CHUNK, Part.WITHDRAWN, Part.DISCARDED, Part.KEPT)
    return [[kind, namespace, redact(data)] for kind, namespace, data in parts if kind not in streamed]
