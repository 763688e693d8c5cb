"""Sends each task that has ended to an OTLP collector. It reads the events, so a running task pays nothing."""

import logging
from datetime import timedelta
from functools import cache
from itertools import islice
from typing import Any

from django.conf import settings
from django.db.models import Max
from django.utils import timezone

from console.actions.redaction import redactor
from console.actions.tallies import advance_mark
from console.models import Event, TallyMark

MARK = 2
TURN = timedelta(minutes=1)  # After this, a worker that was sending is taken for dead.
RETRY = timedelta(seconds=10)
PATIENCE = timedelta(hours=1)  # Or else one batch that the collector refuses would hold up all later ones.
SPANS_PER_REQUEST = 100
logger = logging.getLogger(__name__)


def export_traces() -> None:
    now, marks = timezone.now(), TallyMark.objects.filter(pk=MARK)
    if (mark := marks.first()) is None:
        newest = Event.objects.aggregate(newest=Max("pk", default=0))["newest"]
        mark = TallyMark.objects.get_or_create(pk=MARK, defaults={"event": newest})[0]
    if mark.at > now or not (mark.gaps or Event.objects.filter(pk__gt=mark.event).exists()):
        return
    # A turn and not a lock, since no transaction may wait on the network.
    unmoved = marks.filter(event=mark.event)
    if not unmoved.filter(at=mark.at).update(at=now + TURN):
        return
    if _send(advance_mark(mark, now)):
        unmoved.update(event=mark.event, gaps=mark.gaps, at=timezone.now())
    else:
        unmoved.update(at=timezone.now() + RETRY)


def _send(kinds: dict[int, str]) -> bool:
    """Returns whether these events are done with."""
    from console.actions.operations.spans import ENDINGS, spans_of  # Only who exports loads OpenTelemetry.

    ended = Event.objects.filter(pk__in=[pk for pk, kind in kinds.items() if kind in ENDINGS])
    endings = list(ended.select_related("task__agent", "task__version").defer("task__input", "task__output"))
    hide = redactor() if endings and settings.TRACE_CONTENT else None
    spans = (span for event in endings for span in spans_of(event.task, event.seq, hide))
    while batch := list(islice(spans, SPANS_PER_REQUEST)):
        if _exporter().export(batch).name != "SUCCESS":
            if min(event.at for event in endings) > timezone.now() - PATIENCE:
                logger.warning(
                    "The collector did not take the traces, as OTLP over HTTP. They are sent again."
                )
                return False
            logger.error("The traces of %d tasks are given up, an hour after they ended.", len(endings))
            break
    return True


@cache
def _exporter() -> Any:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    return OTLPSpanExporter()
