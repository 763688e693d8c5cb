"""The demo costs nothing where it is not used."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from tests.harness.model import call
from tests.harness.stack import Stack

START_A_WORKER = """
import json, sys
from console.worker.worker import Worker
Worker(1).load()
print(json.dumps(sorted(name for name in sys.modules if name.startswith("console.demo."))))
"""


def demo_modules(stack):
    done = stack.manage("shell", "-v0", "-c", START_A_WORKER)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.slow
def test_a_worker_builds_a_reference_agent_only_once_it_is_used(tmp_path, model):
    with Stack(tmp_path, "production", env=model.env) as stack:
        assert demo_modules(stack) == ["console.demo.apps"]
        stack.apply({"agents": {"support": {"tools": {"refund": "risky"}}}})
        graphs = [name for name in demo_modules(stack) if name.startswith("console.demo.agents.")]
        assert graphs == ["console.demo.agents.support"]
        # The worker has been running since before the agent was added.
        prompt = model.script("lookup 1 new", call("lookup_order", order_id=1001), "There is no such order.")
        api = stack.api()
        assert api.until(api.submit("support", prompt), "succeeded")["answer"] == "There is no such order."


def test_a_page_does_not_query_the_shop(client, admin):
    client.force_login(admin)
    with CaptureQueriesContext(connection) as queries:
        assert client.get(reverse("admin:tasks")).status_code == 200
    tables = " ".join(query["sql"] for query in queries)
    assert "console_task" in tables
    assert "console_order" not in tables
