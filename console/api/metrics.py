"""/metrics. Every figure is read from the database, so all web processes report the same."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import Count, Min
from django.db.models.functions import Now
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from rest_framework.request import Request
from rest_framework.views import APIView

from console.db import clock
from console.models import Agent, Approval, Tally, Task
from console.models.level import global_level
from console.policy.histogram import count_up_to
from console.policy.levels import stricter
from console.policy.lifecycle import UNFINISHED
from console.policy.roles import Verb
from console.queries.access import require
from console.queries.queues import all_queues, worker_queues

_BUCKET_SECONDS = (1, 2.5, 5, 10, 30, 60, 300, 1800, 3600, 86_400)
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
        yield from _level_metrics(levels)
        yield from _task_metrics()
        yield from _approval_metrics()
        all_time = Tally.objects.filter(span=Tally.Span.EVER, audience=Tally.EVERYONE)
        # Start each agent at zero, or `increase()` would miss an agent's first failure.
        agents = {name: Tally() for name in levels}
        yield from _agent_metrics(
            agents | {tally.name: tally for tally in all_time.filter(facet=Tally.Facet.AGENT)}
        )
        yield from _model_metrics({tally.name: tally for tally in all_time.filter(facet=Tally.Facet.MODEL)})


def _level_metrics(agent_levels: dict[str, str]) -> Iterator[Metric]:
    overall = global_level()
    yield _family("level", "The global level: 1, 2 or 3.", "", {(): int(overall[1])})
    in_force: Samples = {(name,): int(stricter(overall, level)[1]) for name, level in agent_levels.items()}
    yield _family("agent_level", "The level in force for an agent.", "agent", in_force)


def _task_metrics() -> Iterator[Metric]:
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
    yield _family("workers", "Workers that take tasks.", "", {(): len(worker_queues())})
    queues = {(queue.name,): queue for queue in all_queues()}
    for name, description, read in (
        ("queue_workers", "Workers that take a queue's tasks.", lambda queue: queue.workers),
        ("queue_tasks", "Queued tasks that are due.", lambda queue: queue.due),
        ("queue_age_seconds", "How long the oldest has been due.", lambda queue: _age_seconds(queue.since)),
    ):
        yield _family(name, description, "queue", {key: read(queue) for key, queue in queues.items()})


def _approval_metrics() -> Iterator[Metric]:
    counts: Samples = {(kind,): 0 for kind in Approval.Kind.values}
    ages = dict(counts)
    pending = Approval.objects.pending().order_by().values_list("kind")
    for kind, count, since in pending.annotate(Count("pk"), Min("created_at")):
        counts[kind,], ages[kind,] = count, _age_seconds(since)
    yield _family("approvals_pending", "Approvals that wait for a person.", "kind", counts)
    yield _family("approval_age_seconds", "How long the oldest has waited.", "kind", ages)


def _agent_metrics(tallies: dict[str, Tally]) -> Iterator[Metric]:
    ended: Samples = {
        (name, outcome): getattr(tally, outcome) for name, tally in tallies.items() for outcome in _OUTCOMES
    }
    yield _family("tasks_ended_total", "Live tasks that ended.", "agent outcome", ended)
    decided: Samples = {(name,): tally.decisions for name, tally in tallies.items()}
    yield _family("decisions_total", "Approvals that people decided.", "agent", decided)
    yield from _usage_metrics("agent", tallies)
    durations = HistogramMetricFamily(
        "agentops_task_duration_seconds", "From submission to success or failure.", labels=["agent"]
    )
    for name, tally in tallies.items():
        buckets = [(str(float(bound)), count_up_to(tally.latencies, bound)) for bound in _BUCKET_SECONDS]
        durations.add_metric([name], [*buckets, ("+Inf", tally.succeeded_or_failed)], tally.seconds)
    yield durations


def _model_metrics(tallies: dict[str, Tally]) -> Iterator[Metric]:
    sent: Samples = {(name,): tally.succeeded_or_failed for name, tally in tallies.items()}
    yield _family("provider_requests_total", "Live tasks' requests, retries included.", "model", sent)
    failed: Samples = {(name,): tally.failed for name, tally in tallies.items()}
    yield _family("provider_errors_total", "Those of them that failed.", "model", failed)
    yield from _usage_metrics("model", tallies)


def _usage_metrics(label: str, tallies: dict[str, Tally]) -> Iterator[Metric]:
    tokens: Samples = {
        (name, direction): getattr(tally, f"{direction}_tokens")
        for name, tally in tallies.items()
        for direction in ("input", "output")
    }
    yield _family(f"{label}_tokens_total", "Tokens used.", f"{label} type", tokens)
    cost: Samples = {(name,): float(tally.known_cost) for name, tally in tallies.items()}
    yield _family(f"{label}_cost_dollars_total", "What the calls with a known price cost.", label, cost)
    unpriced: Samples = {(name,): tally.unpriced_calls for name, tally in tallies.items()}
    yield _family(f"{label}_unpriced_calls_total", "Calls that the cost leaves out.", label, unpriced)


def _family(name: str, description: str, labels: str, samples: Samples) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"agentops_{name}", description, labels=labels.split())
    for values, figure in samples.items():
        family.add_metric(values, figure)
    return family


def _age_seconds(since: datetime | None) -> float:
    return max((clock.now() - since).total_seconds(), 0) if since else 0
