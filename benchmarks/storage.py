"""What each shortcut in `console.db`, the lease's cache and our ASGI handler save: python -m benchmarks.storage

It takes tasks through their transactions on PostgreSQL, without a graph, and replaces one shortcut at a time by
plain Django. Linux only: it reads /proc.
"""

import asyncio
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

TASKS, ROUNDS, REQUESTS = 16, 15, 100


def run_tasks(user):
    """Each has 4 model calls and 3 tool calls, and all share their transactions, as on a busy worker."""
    from console.actions.ledger import model_calls, tool_calls
    from console.actions.tasks import claims, leases
    from console.actions.tasks.submissions import submit_task
    from console.models import Call
    from console.policy.lifecycle import Status, Stop
    from console.queries.providers import Route

    for _ in range(TASKS):
        submit_task("agent", "Go.", actor=user)
    held = [
        leases.lease_of(task) for task in claims.claim("w", claims.Room(TASKS), ("agent",), expected=True)
    ]
    assert len(held) == TASKS
    tools, models = {}, {}
    for step in range(4):
        prompt = [{"content": f"Message {number}"} for number in range(2 * step + 1)]
        request = model_calls.CallRequest(
            Call(kind="model", key=f"m{step}"), Route("m", "http://m"), prompt, 1, 0, ""
        )
        with leases.write_transaction(held, lock_timeout=1) as tasks:
            for lease, task in tasks.items():
                if step:
                    tool_calls.finish(task, tools[lease].call, b"found", "found")
                models[lease] = model_calls.begin(task, request, inside_action=False, first_in_line=True)
        with leases.write_transaction(held, lock_timeout=1) as tasks:
            for lease, task in tasks.items():
                model_calls.finish(task, request, models[lease], b"reply", {}, model_calls.Usage(1, 1))
                if step == 3:
                    leases.release(task, Stop(Status.SUCCEEDED))
                else:
                    draft = Call(kind="tool", name="lookup", key=f"t{step}", digest=f"d{step}", args={})
                    definition = tool_calls.ToolDefinition("", {})
                    tools[lease] = tool_calls.begin(task, draft, definition, inside_action=False)


def variants():
    from console import db
    from console.actions.tasks import leases
    from console.db import batching, json_rows
    from console.db.batching import Batch
    from console.models.lease_cache import LeaseCache

    def orm_query(query, *shape, **values):
        with patch.object(db, "UUIDList", list):
            return list(query._build(*shape, **values))

    inserts, updates = defaultdict(list), defaultdict(list)

    def add_insert(batch, table, statement, key, row):
        inserts[type(row)].append(row)

    def add_update(batch, row, columns):
        updates[type(row), tuple(columns)].append(row)

    @contextmanager
    def in_bulk():
        replaced = patch.multiple(Batch, add_insert=add_insert, add_update=add_update, flush=flush_in_bulk)
        with replaced, patch.object(json_rows, "encode", lambda row, names: row):
            yield

    @contextmanager
    def row_by_row():
        with patch.object(Batch, "buffers", False), patch.object(batching, "_is_postgres", lambda: False):
            yield

    def flush_in_bulk(batch):
        new, changed = dict(inserts), dict(updates)
        inserts.clear(), updates.clear()
        for model, rows in new.items():
            model.objects.bulk_create(rows)
        for (model, columns), rows in changed.items():
            model.objects.bulk_update(rows, columns)

    def uncached_task(lease, cached_task=leases._cached_task):
        task = cached_task(lease)
        task.lease_cache = LeaseCache()
        return task

    return {
        "as built": nullcontext(),
        "ORM queries, not prepared ones": patch.multiple(db.Prepared, rows=orm_query, all=orm_query),
        "one ORM write for each row": row_by_row(),
        "bulk_create and bulk_update": in_bulk(),
        "settings read for each transaction": patch.object(Batch, "keep_settings", lambda batch, mark: None),
        "settings read for each task": patch.object(
            Batch, "cached", lambda batch, read, args, **_: read(*args)
        ),
        "no lease cache": patch.multiple(leases, _is_current=lambda *args: False, _cached_task=uncached_task),
    }


def measure_transactions():
    from django.contrib.auth.models import User

    from console import db
    from console.models import Agent, Quota

    Agent.objects.create(name="agent").rules.create(name="lookup", risk="read")
    Quota.objects.create(submissions_per_minute=10**6)
    user, ((backend,),) = User.objects.get(username="operator"), db.execute("SELECT pg_backend_pid()")

    def cpu():
        return time.process_time() + int(Path(f"/proc/{backend}/schedstat").read_text().split()[0]) / 1e9

    least = defaultdict(lambda: float("inf"))
    for _ in range(ROUNDS):
        for name, replaced in variants().items():
            with replaced:
                began = cpu()
                run_tasks(user)
                least[name] = min(least[name], cpu() - began)
    for name, seconds in least.items():
        print(f"{name}: {seconds / TASKS * 1000:.1f} ms a task")


async def measure_handlers(token):
    from django.core.handlers.asgi import ASGIHandler
    from httpx import ASGITransport, AsyncClient

    from console.live.handler import Handler

    options = {"base_url": "http://localhost", "headers": {"Authorization": f"Bearer {token}"}}
    handlers = {"our handler": Handler(), "Django's ASGIHandler": ASGIHandler()}
    least = defaultdict(lambda: float("inf"))
    for _ in range(ROUNDS // 3):
        for name, handler in handlers.items():
            async with AsyncClient(transport=ASGITransport(handler), **options) as client:
                began = time.process_time()
                for _ in range(REQUESTS):
                    answer = await client.post("/api/v1/tasks/", json={"agent": "agent", "input": "Go."})
                    answer.raise_for_status()
                least[name] = min(least[name], time.process_time() - began)
    for name, seconds in least.items():
        print(f"{name}: {seconds / REQUESTS * 1000:.1f} ms a submission, with the client")


def measure(token):
    measure_transactions()
    asyncio.run(measure_handlers(token))


if __name__ == "__main__":
    from tests.harness.stack import Stack

    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(folder, "production", workers=0)  # Only its database is used.
        code = f"from benchmarks.storage import measure; measure({stack.tokens['operator']!r})"
        done = stack.manage("shell", "-v0", "-c", code)
        print(done.stdout + done.stderr, end="")
        raise SystemExit(done.returncode)
