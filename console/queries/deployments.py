"""What the running workers say about the projects' code and their runners."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.db.models import Count

from console.models import Task, Worker


@dataclass
class Coverage:
    graph: str
    fingerprints: Counter[str] = field(default_factory=Counter)  # How many workers run each.
    errors: list[tuple[str, str]] = field(default_factory=list)  # A worker that cannot run it, and why.


def graph_coverage(workers: Iterable[Worker]) -> list[Coverage]:
    """Return the graphs that some worker cannot load first."""
    found: dict[str, Coverage] = {}
    for worker in workers:
        for graph, fingerprint in worker.graphs.items():
            found.setdefault(graph, Coverage(graph)).fingerprints[fingerprint] += 1
        for graph, error in worker.load_errors.items():
            # The traceback above the last line shows source code, which not every role may see.
            found.setdefault(graph, Coverage(graph)).errors.append((worker.name, error.rpartition("\n")[2]))
    return sorted(found.values(), key=lambda one: (not one.errors, one.graph))


def fingerprints_by_graph() -> dict[str, set[str]]:
    """Return the code that could run each graph's next task. During a deploy there may be several."""
    found = defaultdict(set)
    for graphs in Worker.objects.consuming().values_list("graphs", flat=True):
        for graph, fingerprint in graphs.items():
            found[graph].add(fingerprint)
    return found


def newest_fingerprint(graph: str) -> str:
    listed = Worker.objects.consuming().values_list("graphs", flat=True) if graph else ()
    return next((graphs[graph] for graphs in listed if graph in graphs), "")


def unserved_graphs(built_in: list[str]) -> dict[str, int]:
    """Return how many tasks are due, for each graph that no worker of their queue can run."""
    workers = list(Worker.objects.consuming().values_list("queues", "graphs"))
    due = Task.objects.due().filter(graph="", version__graph__gt="").exclude(version__graph__in=built_in)
    unserved: dict[str, int] = defaultdict(int)
    for graph, queue, count in (
        due.order_by().values_list("version__graph", "agent__queue").annotate(Count("pk"))
    ):
        in_queue = [graphs for queues, graphs in workers if not queues or queue in queues]
        if in_queue and not any(graph in graphs for graphs in in_queue):
            unserved[graph] += count
    return dict(unserved)


def stuck_runners() -> int:
    listed = Worker.objects.alive().values_list("runners", flat=True)
    return sum(runner["state"] == "stuck" for runners in listed for runner in runners)
