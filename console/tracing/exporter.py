"""Exports ended tasks to an OTLP collector. It reads stored events, so running tasks have no overhead."""

import logging
from datetime import timedelta
from functools import cache
from itertools import islice
from typing import Any

from django.conf import settings
from django.db.models import Max

from console.actions.operations.rollups import advance_mark
from console.db import clock
from console.models import Event, TallyMark
from console.queries.redaction import redactor

TRACE_MARK_ID = 2
CLAIM_TIMEOUT = timedelta(minutes=1)  # After this, the exporting worker is presumed dead.
RETRY_DELAY = timedelta(seconds=10)
GIVE_UP_AFTER = timedelta(hours=1)  # So that one rejected batch cannot block all later ones.
SPANS_PER_REQUEST = 100
logger = logging.getLogger(__name__)


def export_traces() -> None:
    now, marks = clock.now(), TallyMark.objects.filter(pk=TRACE_MARK_ID)
    if (mark := marks.first()) is None:
        newest = Event.objects.aggregate(newest=Max("pk", default=0))["newest"]
        mark = TallyMark.objects.get_or_create(pk=TRACE_MARK_ID, defaults={"event": newest})[0]
    if mark.at > now or not (mark.gaps or Event.objects.filter(pk__gt=mark.event).exists()):
        return
    # A timed claim rather than a lock, since no transaction may wait on the network.
    unchanged = marks.filter(event=mark.event)
    if not unchanged.filter(at=mark.at).update(at=now + CLAIM_TIMEOUT):
        return
    if _export_events(advance_mark(mark, now)):
        unchanged.update(event=mark.event, gaps=mark.gaps, at=clock.now())
    else:
        unchanged.update(at=clock.now() + RETRY_DELAY)


def _export_events(kinds: dict[int, str]) -> bool:
    """Export the tasks that these events end. Return False if the export should be retried."""
    from console.tracing.spans import END_EVENT_KINDS, build_spans  # Load OpenTelemetry lazily.

    ended = Event.objects.filter(pk__in=[pk for pk, kind in kinds.items() if kind in END_EVENT_KINDS])
    end_events = list(
        ended.select_related("task__agent", "task__version").defer("task__input", "task__output")
    )
    redact = redactor() if end_events and settings.TRACE_CONTENT else None
    spans = (span for event in end_events for span in build_spans(event.task, event.seq, redact))
    while batch := list(islice(spans, SPANS_PER_REQUEST)):
        if _exporter().export(batch).name != "SUCCESS":
            if min(event.at for event in end_events) > clock.now() - GIVE_UP_AFTER:
                logger.warning(
                    "The collector did not take the traces, as OTLP over HTTP. They are sent again."
                )
                return False
            logger.error("The traces of %d tasks are given up, an hour after they ended.", len(end_events))
            break
    return True


@cache
def _exporter() -> Any:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    return OTLPSpanExporter()
