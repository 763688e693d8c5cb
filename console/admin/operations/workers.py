from django.db.models import Count, Exists, OuterRef
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console.actions.operations.write_check import database_is_writable
from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.views import render_page
from console.agents.reference import REFERENCE_AGENTS
from console.models import Task, Worker
from console.policy.queues import DEFAULT_QUEUE
from console.policy.roles import Verb
from console.queries.deployments import graph_coverage, unserved_graphs
from console.queries.queues import all_queues


@page(
    "workers/", name="workers", roles=Verb.OBSERVE, sidebar=Link(gettext_lazy("Workers"), "dns", position=80)
)
def workers(request: HttpRequest) -> HttpResponse:
    all_workers = Worker.objects.annotate(alive=Exists(Worker.objects.alive().filter(pk=OuterRef("pk"))))
    leased = Task.objects.filter(lease_until__gt=Now()).order_by()
    leases_by_worker = dict(leased.values_list("worker").annotate(Count("pk")))
    queues, alive = all_queues(), list(Worker.objects.alive())
    return render_page(
        request,
        "console/operations/workers.html",
        _("Workers"),
        workers=[
            (one, leases_by_worker.get(one.name, 0))
            for one in all_workers.order_by("-alive", "-started_at")[:200]
        ],
        runners=[(one, runner) for one in alive for runner in one.runners],
        graphs=graph_coverage(alive),
        unserved=unserved_graphs([*REFERENCE_AGENTS]),
        writable=database_is_writable(),
        held=sum(leases_by_worker.values()),
        stranded=Task.objects.filter(lease_until__lte=Now()).count(),
        due=sum(queue.due for queue in queues),
        due_since=min((queue.since for queue in queues if queue.since), default=None),
        queues=queues if any(queue.name != DEFAULT_QUEUE for queue in queues) else [],
    )
