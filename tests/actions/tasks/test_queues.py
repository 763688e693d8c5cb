import pytest
import redis
from django.core.management import CommandError, call_command

from console.actions.tasks.submissions import submit_task
from console.config.apply import apply_config
from console.config.schema.config_file import parse
from console.errors import Invalid
from console.models import Agent, Worker
from console.process_state import this_process
from console.queries.access import SYSTEM
from tests.harness import wait_for
from tests.harness.leases import claim_next
from tests.harness.stack import Stack


@pytest.fixture
def painter(agent):
    Agent.objects.create(name="painter")
    apply_config(parse(b"agents: {painter: {queue: gpu}}"), actor=SYSTEM)


@pytest.mark.parametrize(
    ("queues", "taken"),
    [([], ["clerk", "painter"]), (["gpu"], ["painter"]), (["default"], ["clerk"]), (["other"], [])],
)
def test_a_worker_takes_its_queues_or_else_all(painter, operator, monkeypatch, queues, taken):
    for name in ("clerk", "painter"):
        submit_task(name, "Hello", actor=operator)
    monkeypatch.setattr(this_process, "queues", queues)
    assert [task.agent.name for task in iter(lambda: claim_next("worker"), None)] == taken


@pytest.mark.parametrize("name", ["GPU", "a b", "gpu,", "a" * 51])
def test_an_odd_name_is_refused(agent, name):
    with pytest.raises(Invalid, match="queue"):
        apply_config(parse(f"agents: {{clerk: {{queue: '{name}'}}}}".encode()), actor=SYSTEM)
    with pytest.raises(CommandError, match="lower-case"):
        call_command("worker", "--queue", name)


def test_pages_name_the_queue_that_nobody_takes(painter, operator, client):
    client.force_login(operator)
    Worker.objects.create(name="a", concurrency=1, queues=["default", "gpus"])
    assert "No worker takes the queue gpu." in client.get("/admin/tasks/").text
    page = client.get("/admin/workers/")
    assert "No agent has this queue" in page.text
    assert {one.name: one.workers for one in page.context["queues"]} == {"default": 1, "gpu": 0, "gpus": 1}

    Worker.objects.create(name="b", concurrency=1, draining=True)
    assert "No worker takes" in client.get("/admin/tasks/").text
    Worker.objects.create(name="c", concurrency=1)
    assert "No worker takes" not in client.get("/admin/tasks/").text


@pytest.mark.slow
def test_a_dedicated_worker_is_woken_for_its_tasks_and_takes_no_others(tmp_path, ledger_env, model):
    with Stack(tmp_path, "production", env=ledger_env, workers=0) as stack:
        stack.add_worker("--queue", "gpu,spare")
        api = stack.api()
        task = api.submit("ledger", {"prompt": model.script("Read.")})
        assert api.get(f"{stack.url}/readyz").json()["problems"] == ["queue"]
        report = api.get(f"{stack.url}/readyz").json()
        assert (report["unserved_queues"], report["detail"]) == (
            ["default"],
            "No worker takes these queues: default.",
        )
        assert api.task(task)["status"] == "queued"

        stack.query("UPDATE console_agent SET queue = 'gpu'")
        api.pending(task)

        assert api.get(f"{stack.url}/readyz").json()["problems"] == []
        with redis.Redis.from_url(stack.env["REDIS_URL"]) as broker, broker.monitor() as monitor:
            api.submit("ledger", {"prompt": model.script("Read.")})
            commands = (
                each["command"]
                for each in monitor.listen()
                if each["db"] == broker.get_connection_kwargs()["db"]
            )
            assert next(each for each in commands if each.startswith("LPUSH")).startswith(
                "LPUSH agentops.gpu "
            )
            wait_for(lambda: not broker.llen("agentops.gpu"), what="the wake-up to be taken")
            # Only the worker that keeps a run can resume it.
            api.decide(api.pending(task)[0], "approve")
            (worker,) = (
                name for (name,) in stack.query("SELECT DISTINCT worker FROM console_task WHERE fence > 0")
            )
            named = next(each for each in commands if each.startswith("PUBLISH agentops.wake-ups."))
            assert named.strip() == f"PUBLISH agentops.wake-ups.{worker}"
