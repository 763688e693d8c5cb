"""Whether a project's graph can run is for all workers together to say, never for one process."""

from collections import defaultdict
from datetime import timedelta

from django.conf import settings
from django.db.models.functions import Now

from console.actions.wakeups import console_changed
from console.models import Agent, Worker
from console.models.agent import UNLISTED
from console.protocol.values import mask_secrets

_RESTART = timedelta(minutes=1)  # For so long after its last worker, a graph still takes tasks.


def update_load_errors(worker_name: str) -> None:
    """Refuse new tasks for the agents that no worker can run, and take them again for those that one can."""
    workers = Worker.objects.filter(heartbeat_at__gt=Now() - _RESTART).order_by("started_at")
    if not settings.PRODUCTION:  # There is only one.
        workers = workers.filter(name=worker_name)
    alive = set(workers.alive().values_list("name", flat=True))
    working, recent, errors = set[str](), set[str](), dict[str, str]()
    for name, graphs, load_errors in workers.values_list("name", "graphs", "load_errors"):
        (working if name in alive else recent).update(graphs)
        errors |= load_errors
    changes = defaultdict(list)
    agents = Agent.objects.filter(source=Agent.Source.GRAPHS, version__graph__gt="")
    for pk, graph, error in agents.values_list("pk", "version__graph", "load_error"):
        if graph in working:
            wanted = ""
        elif graph in recent or not alive:
            continue
        else:
            wanted = mask_secrets(errors.get(graph, UNLISTED))
        if wanted != error:
            changes[graph, wanted].append(pk)
    for (graph, wanted), ids in changes.items():
        agents.filter(pk__in=ids, version__graph=graph).update(load_error=wanted)
        console_changed()
