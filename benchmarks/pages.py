"""How the time of each page grows from a tenth of the tasks to all of them, on PostgreSQL.

Run it from the repository's root: python -m benchmarks.pages
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import httpx

from benchmarks.many_tasks import CHINESE, COMMON, EVENTS_PER_TASK, RARE, advance_tallies, fill
from tests.harness import GRAPHS, PASSWORD, wait_for
from tests.harness.model import ScriptedModel, call
from tests.harness.servers import Postgres
from tests.harness.stack import Stack

MOST_GROWTH, MOST_MILLISECONDS = 1.5, 300

_LAST_WEEK = f"{datetime.now(UTC) - timedelta(days=7):%Y-%m-%d}"
# One has 1 task in 23, and the other 1 in 200.
_REQUESTERS = {"busy requester": "requester", "usual requester": "user7"}
# A name, who asks, and an address.
PAGES = [
    ("Dashboard", "operator", "/admin/"),
    *((f"Dashboard, {length}", "operator", f"/admin/?range={length}") for length in ("1h", "30d")),
    ("Dashboard, API", "operator", "/api/v1/dashboard/"),
    ("Inbox", "operator", "/admin/approvals/"),
    ("Inbox, filtered", "operator", "/admin/approvals/?q=bench&agent=agent3&mine=on"),
    ("Inbox, API", "operator", "/api/v1/approvals/?status=pending"),
    ("Decided", "operator", "/admin/approvals/?decided"),
    ("Decided, agent", "operator", "/admin/approvals/?decided&agent=agent3"),
    ("Decided, absent word", "operator", "/admin/approvals/?decided&q=xylophone"),
    *(
        (f"Failures, {length}", "operator", f"/admin/tasks/failures/?range={length}")
        for length in ("24h", "30d")
    ),
    ("Failures, viewer", "viewer", "/admin/tasks/failures/?range=30d"),
    ("Task list", "operator", "/admin/tasks/"),
    ("Task list, API", "operator", "/api/v1/tasks/"),
    *(
        (f"{name}, {who}", user, url)
        for name, url in {
            "Dashboard": "/admin/",
            "Inbox": "/admin/approvals/",
            "Decided": "/admin/approvals/?decided",
            "Decided, API": "/api/v1/approvals/?status=approved",
            "Task list": "/admin/tasks/",
            "Search, status": "/admin/tasks/?status=failed",
            "Search, absent word": "/admin/tasks/?q=xylophone",
        }.items()
        for who, user in _REQUESTERS.items()
    ),
    *(
        (f"Search, {name}", "operator", f"/admin/tasks/?{query}")
        for name, query in {
            "common word": f"q={COMMON}",
            "rare word": f"q={RARE}",
            "absent word": "q=xylophone",
            "Chinese": f"q={CHINESE}",
            "absent Chinese": "q=木琴",
            "id": "q={task}",
            "agent": "agent=agent3",
            "status": "status=failed",
            "absent status": "status=held",
            "stop reason": "stop_reason=error",
            "absent stop reason": "stop_reason=gave_up",
            "user": "user=user7",
            "absent user": "user=nobody",
            "error": "q=keyerror",
            "common tool": "tool=refund",
            "rare tool": "tool=wipe",
            "mode": "mode=shadow",
            "absent mode": "mode=replay",
            "background": "background=true",
            "time": f"until={_LAST_WEEK}",
            "status and user": "status=failed&user=user7",
            "status and absent word": "status=failed&q=xylophone",
            "user and absent word": "user=user7&q=xylophone",
            "word and tool": "q=order&tool=wipe",
            "three filters": "agent=agent3&status=succeeded&tool=wipe",
        }.items()
    ),
    ("Search, viewer", "viewer", f"/admin/tasks/?q={COMMON}"),
    ("Trajectory, page", "operator", "/admin/tasks/{task}/"),
    ("Trajectory, steps", "operator", "/admin/tasks/{task}/steps/"),
    ("Trajectory, player", "operator", "/admin/tasks/{task}/play/"),
    ("Trajectory, export", "operator", "/api/v1/tasks/{task}/export/"),
    ("Audit log", "operator", "/admin/console/auditentry/"),
    ("Audit log, absent word", "operator", "/admin/console/auditentry/?q=xylophone"),
    ("Audit log, task", "operator", "/admin/console/auditentry/?task={task}"),
]


class Databases(Postgres):
    """Only the filled databases stay from one run to the next."""

    def start(self) -> "Databases":
        if not self.process.running:
            super().start()
            for name in self.names():
                if name.startswith("agentops_"):
                    self.execute(f"DROP DATABASE {name}")
        return self

    def names(self) -> list[str]:
        return [name for (name,) in self.execute("SELECT datname FROM pg_database")]


def make(postgres: Databases, name: str, tasks: int) -> None:
    with (
        ScriptedModel() as model,
        tempfile.TemporaryDirectory() as folder,
        Stack(folder, "production", env={"AGENTOPS_GRAPHS": GRAPHS, **model.env}, postgres=postgres) as stack,
    ):
        api = stack.api()
        task = api.submit("agent", model.script(call("refund", key="bench", amount=5), "Refunded."))
        api.decide(api.pending(task)[0], "approve")
        api.until(task, "succeeded")
        wait_for(lambda: stack.query("SELECT 1 FROM console_tally WHERE succeeded > 0 AND facet = 'total'"))
        stack.stop()
        print(f"Adding {tasks:,} tasks and {EVENTS_PER_TASK * tasks:,} events", file=sys.stderr)
        fill(stack, task["id"], tasks)
    # It gets the name last, so a fill that was cut short is never reused.
    postgres.execute(f"ALTER DATABASE {stack.database} RENAME TO {name}")


@contextmanager
def filled(postgres: Databases, tasks: int) -> Iterator[tuple[Stack, str]]:
    """A console without a worker, so that its queue stays; and the id of the one task that really ran."""
    name = f"tasks_{tasks}"
    if name not in postgres.names():
        make(postgres, name, tasks)
    env = {"AGENTOPS_GRAPHS": GRAPHS, "DATABASE_URL": postgres.url(name)}
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(folder, "production", env=env, workers=0, postgres=postgres)
        stack.database = name
        migrated = stack.manage("migrate")
        assert migrated.returncode == 0, migrated.stderr
        advance_tallies(stack)
        with stack:
            [(task,)] = stack.query("SELECT id::text FROM console_task WHERE id <> thread_id")
            yield stack, task


@contextmanager
def signed_in(stack: Stack, role: str) -> Iterator[httpx.Client]:
    """Each request has a new connection, so that none waits for TCP to acknowledge the last."""
    token = "a" * 32
    with httpx.Client(
        base_url=stack.url,
        trust_env=False,
        cookies={"csrftoken": token},
        timeout=120,
        limits=httpx.Limits(max_keepalive_connections=0),
    ) as client:
        client.post(
            "/admin/login/", data={"username": role, "password": PASSWORD, "csrfmiddlewaretoken": token}
        )
        yield client


def milliseconds(client: httpx.Client, url: str) -> float:
    began = time.perf_counter()
    client.get(url).raise_for_status()
    return (time.perf_counter() - began) * 1000


def report(consoles: list[tuple[Stack, str]], rounds: int) -> int:
    """Returns how many pages missed a bound."""
    missed = 0
    print(f"{'Median ms':<38}{'tenth':>8}{'all':>8}{'ratio':>8}")
    with ExitStack() as opened:
        clients = {
            role: [(opened.enter_context(signed_in(stack, role)), task) for stack, task in consoles]
            for role in {role for _, role, _ in PAGES}
        }
        for name, role, url in PAGES:
            # The sizes take turns, so that whatever else the machine does slows both. One round warms up.
            times = [
                [milliseconds(client, url.format(task=task)) for client, task in clients[role]]
                for _ in range(rounds + 1)
            ]
            small, large = map(median, zip(*times[1:], strict=True))
            miss = large > MOST_GROWTH * small or large >= MOST_MILLISECONDS
            missed += miss
            print(
                f"{name:<38}{small:8.1f}{large:8.1f}{large / small:8.2f}{'  missed' if miss else ''}",
                flush=True,
            )
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1_000_000, help=f"Each has {EVENTS_PER_TASK} events.")
    parser.add_argument("--rounds", type=int, default=15, help="Requests for each page at each size.")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="Keep the databases there, and reuse them."
    )
    options = parser.parse_args()
    with (
        Databases(data=options.keep and options.keep.resolve() / "postgres") as postgres,
        filled(postgres, options.tasks // 10) as small,
        filled(postgres, options.tasks) as large,
    ):
        return int(report([small, large], options.rounds) > 0)


if __name__ == "__main__":
    sys.exit(main())
