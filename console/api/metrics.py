"""/metrics. Every figure is read from the database, so any web process gives the same."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import Count, Min
from django.db.models.functions import Now
from django.http import HttpResponse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from rest_framework.request import Request
from rest_framework.views import APIView

from console.actions.access import require
from console.actions.queues import all_queues, consumers
from console.models import Agent, Approval, Tally, Task
from console.models.level import global_level
from console.policy.histogram import count_up_to
from console.policy.levels import stricter
from console.policy.lifecycle import UNFINISHED
from console.policy.roles import Verb

_BOUNDS = (1, 2.5, 5, 10, 30, 60, 300, 1800, 3600, 86_400)
_OUTCOMES = ("succeeded", "failed", "cancelled", "by_people")

Samples = dict[tuple[str, ...], float]


class Metrics(APIView):
    @extend_schema(exclude=True)
    def get(self, request: Request) -> HttpResponse:
        require(request.user, Verb.OBSERVE)
        return HttpResponse(generate_latest(_Collector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Collector:
    def collect(self) -> Iterator[Metric]:
        levels = dict(Agent.objects.values_list("name", "level"))
        yield from _levels(levels)
        yield from _work()
        yield from _approvals()
        ever = Tally.objects.filter(span=Tally.Span.EVER, audience=Tally.EVERYONE)
        # From zero, or `increase()` would miss an agent's first failure.
        agents = {name: Tally() for name in levels}
        yield from _agents(agents | {tally.name: tally for tally in ever.filter(facet=Tally.Facet.AGENT)})
        yield from _models({tally.name: tally for tally in ever.filter(facet=Tally.Facet.MODEL)})


def _levels(own: dict[str, str]) -> Iterator[Metric]:
    overall = global_level()
    yield _family("level", "The global level: 1, 2 or 3.", "", {(): int(overall[1])})
    in_force: Samples = {(name,): int(stricter(overall, level)[1]) for name, level in own.items()}
    yield _family("agent_level", "The level in force for an agent.", "agent", in_force)


def _work() -> Iterator[Metric]:
    unfinished = Task.objects.filter(status__in=UNFINISHED, background=False).order_by()
    counts = dict(unfinished.values_list("status").annotate(Count("pk")))
    yield _family(
        "tasks",
        "Unfinished tasks.",
        "status",
        {(status.value,): counts.get(status, 0) for status in UNFINISHED},
    )
    stranded = Task.objects.filter(lease_until__lte=Now()).count()
    yield _family("tasks_stranded", "Tasks of a lost worker, not yet taken back.", "", {(): stranded})
    yield _family("workers", "Workers that take tasks.", "", {(): len(consumers())})
    queues = {(queue.name,): queue for queue in all_queues()}
    for name, about, read in (
        ("queue_workers", "Workers that take a queue's tasks.", lambda queue: queue.workers),
        ("queue_tasks", "Queued tasks that are due.", lambda queue: queue.due),
        ("queue_age_seconds", "How long the oldest has been due.", lambda queue: _age(queue.since)),
    ):
        yield _family(name, about, "queue", {key: read(queue) for key, queue in queues.items()})


def _approvals() -> Iterator[Metric]:
    counts: Samples = {(kind,): 0 for kind in Approval.Kind.values}
    ages = dict(counts)
    pending = Approval.objects.pending().order_by().values_list("kind")
    for kind, count, since in pending.annotate(Count("pk"), Min("created_at")):
        counts[kind,], ages[kind,] = count, _age(since)
    yield _family("approvals_pending", "Cards that wait for a person.", "kind", counts)
    yield _family("approval_age_seconds", "How long the oldest has waited.", "kind", ages)


def _agents(tallies: dict[str, Tally]) -> Iterator[Metric]:
    ended: Samples = {(name, how): getattr(one, how) for name, one in tallies.items() for how in _OUTCOMES}
    yield _family("tasks_ended_total", "Live tasks that ended.", "agent outcome", ended)
    decided: Samples = {(name,): one.decisions for name, one in tallies.items()}
    yield _family("decisions_total", "Cards that people decided.", "agent", decided)
    yield from _usage("agent", tallies)
    took = HistogramMetricFamily(
        "agentops_task_duration_seconds", "From submission to success or failure.", labels=["agent"]
    )
    for name, one in tallies.items():
        buckets = [(str(float(bound)), count_up_to(one.latencies, bound)) for bound in _BOUNDS]
        took.add_metric([name], [*buckets, ("+Inf", one.judged)], one.seconds)
    yield took


def _models(tallies: dict[str, Tally]) -> Iterator[Metric]:
    sent: Samples = {(name,): one.judged for name, one in tallies.items()}
    yield _family("provider_requests_total", "Live tasks' requests, retries included.", "model", sent)
    failed: Samples = {(name,): one.failed for name, one in tallies.items()}
    yield _family("provider_errors_total", "Those of them that failed.", "model", failed)
    yield from _usage("model", tallies)


def _usage(label: str, tallies: dict[str, Tally]) -> Iterator[Metric]:
    tokens: Samples = {
        (name, way): getattr(one, f"{way}_tokens")
        for name, one in tallies.items()
        for way in ("input", "output")
    }
    yield _family(f"{label}_tokens_total", "Tokens used.", f"{label} type", tokens)
    cost: Samples = {(name,): float(one.known_cost) for name, one in tallies.items()}
    yield _family(f"{label}_cost_dollars_total", "What the calls with a known price cost.", label, cost)
    unpriced: Samples = {(name,): one.unpriced_calls for name, one in tallies.items()}
    yield _family(f"{label}_unpriced_calls_total", "Calls that the cost leaves out.", label, unpriced)


def _family(name: str, about: str, labels: str, samples: Samples) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"agentops_{name}", about, labels=labels.split())
    for values, figure in samples.items():
        family.add_metric(values, figure)
    return family


def _age(since: datetime | None) -> float:
    return max((timezone.now() - since).total_seconds(), 0) if since else 0
