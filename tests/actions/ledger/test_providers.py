import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from console import vault
from console.actions.configuration import configure
from console.actions.ledger import rate_limits
from console.actions.tasks.submissions import submit_task
from console.agents.provider_check import check_connection
from console.errors import Invalid
from console.models import Provider, Task
from console.process_state import this_process
from console.worker.rate_limit_queue import RateLimitQueue
from tests.harness import wait_for
from tests.harness.leases import claim_next
from tests.harness.limits import applied_limits, id_of
from tests.harness.model import Failure, Reply, ScriptedModel


@pytest.fixture
def add_provider(add_row):
    def add(base_url, api_key=""):
        blank = {"model_names": "[]", "requests_until": 0, "tokens_until": 0}
        return add_row("provider", name="other", base_url=base_url, api_key=api_key, **blank)

    return add


def key_used(scene):
    scene.answer(scene.start("own_account", "Done."))
    return scene.requests()[0].headers["Authorization"].removeprefix("Bearer ")


def test_a_graphs_own_model_is_matched_by_address_and_gets_the_nearest_key(scene, add_provider, add_row):
    assert key_used(scene) == "sk-of-the-graph"
    provider = add_provider(scene.model.url.replace("http", "HTTP") + "/", "env:PROVIDER_KEY")
    assert key_used(scene) == "sk-of-the-provider"
    agent = id_of(scene, "agent", "own_account")
    add_row("agentkey", agent_id=agent, provider_id=provider, api_key="env:AGENT_KEY")
    assert key_used(scene) == "sk-of-the-agent"


def test_a_fallback_provider_gets_nothing_of_the_first_account(scene, add_provider):
    with ScriptedModel() as second:
        second.next_reply = lambda request: received.append(request) or "From the second."
        received, provider = [], add_provider(second.url)
        with scene.setting("agent", "own_account", fallback_provider_id=provider):
            assert scene.answer(scene.start("own_account", Failure(401))) == "From the second."
    assert "org-of-the-graph" in str(scene.requests()[0].headers)
    assert "of-the-graph" not in str(received[0].headers)


def test_concurrent_calls_are_limited_across_tasks(either):
    with either.setting("provider", "default", concurrent_calls=1):
        prompt = either.model.script(Reply("Done.", delay=0.1))
        for task in [either.api.submit("agent", prompt) for _ in range(4)]:
            either.answer(task)
    arrivals = [request.at for request in either.model.requests(prompt)]
    assert min(second - first for first, second in itertools.pairwise(arrivals)) >= 0.1


def test_requests_are_spread_out(either):
    with either.setting("provider", "default", requests_per_minute=240, requests_until=0):
        task = either.start("fan_out", "Done.")
        either.answer(task)
    starts = [
        datetime.fromisoformat(e["at"]) for e in either.api.events(task) if e["kind"] == "model.started"
    ]
    assert (starts[-1] - starts[0]).total_seconds() > 5 * 0.25


def test_a_task_that_must_wait_long_for_its_provider_gives_its_worker_back(scene):
    with scene.setting("provider", "default", requests_per_minute=1, requests_until=0):
        scene.answer(scene.start("agent", "Done."))
        task = scene.start("agent", "Done.")
        wait_for(lambda: scene.api.task(task)["stop_reason"] == "rate_limited")
    assert (scene.api.task(task)["status"], applied_limits(scene, task), scene.requests()) == (
        "queued",
        ["provider"],
        [],
    )
    scene.api.post(f"tasks/{task['id']}/cancel/")


def wait_of(provider, tokens=0):
    return rate_limits.try_acquire(provider, tokens, first_in_line=True)


def test_tokens_are_paced_by_their_estimate_and_then_by_their_count(db):
    provider = Provider.objects.create(name="paced", tokens_per_minute=6000)
    assert wait_of(provider, 950) == 0
    assert 8 < wait_of(provider) <= 10
    rate_limits.adjust_tokens(provider, 950)
    assert 18 < wait_of(provider) <= 20
    rate_limits.adjust_tokens(provider, -1900)
    assert wait_of(provider) == 0


def test_a_limit_that_was_set_too_low_does_not_outlast_its_correction(admin):
    provider = Provider.objects.create(name="paced", base_url="http://127.0.0.1:1", tokens_per_minute=1)
    assert wait_of(provider, 5000) == 0
    rate_limits.adjust_tokens(provider, 5000)
    assert 55 < wait_of(provider) < 64
    configure(provider, {"tokens_per_minute": None, "concurrent_calls": 5}, actor=admin)
    assert wait_of(provider) == 0


def test_one_users_burst_does_not_starve_another_in_the_queue(agent, operator, requester):
    for user in [operator] * 6 + [requester] * 2:
        submit_task("clerk", "Hello", actor=user)
    order = [claim_next("worker").requester for _ in range(4)]
    assert order == [operator, requester, operator, requester]


def test_users_take_turns_in_the_line_for_a_provider():
    async def order_of(users):
        line, order = RateLimitQueue(), ""
        tasks = [SimpleNamespace(requester_id=user, created_at=datetime.now(UTC)) for user in users]
        waiting = {line.join(SimpleNamespace(task=task)): task.requester_id for task in tasks}
        while waiting:
            (first,) = [ticket for ticket in waiting if ticket.done()]
            order += waiting.pop(first)
            line.leave(first, served=True)
        return order

    with ThreadPoolExecutor() as thread:  # The browser's loop may be running in this one.
        assert thread.submit(asyncio.run, order_of("aaaabbc")).result() == "abcabaa"


def test_room_on_a_worker_is_wanted_only_by_other_users_or_agents(agent, operator, requester, monkeypatch):
    def wanted():
        return rate_limits.other_tasks_are_waiting([(operator.pk, agent.pk)])

    submit_task("clerk", "Hello", actor=operator)
    Task.objects.update(not_before=datetime(2020, 1, 1, tzinfo=UTC))
    assert not wanted()
    submit_task("clerk", "Hello", actor=requester)
    Task.objects.update(not_before=datetime(2020, 1, 1, tzinfo=UTC))
    assert wanted()
    monkeypatch.setattr(this_process, "queues", ["gpu"])
    assert not wanted()


def test_a_burst_makes_room_one_task_at_a_time_and_a_users_only_task_stays():
    class Waiter:
        def __init__(self, user):
            self.task = SimpleNamespace(requester_id=user, agent_id=1, created_at=datetime.now(UTC))

        async def read(self, others_are_kept_waiting):
            return True

    async def leavers(users):
        line = RateLimitQueue()
        return [await line.should_make_room(ticket) for ticket in [line.join(Waiter(user)) for user in users]]

    with ThreadPoolExecutor() as thread:
        assert thread.submit(asyncio.run, leavers("abaa")).result() == [False, False, True, False]


def test_testing_a_connection(admin, model):
    def check(url, key):
        provider = Provider.objects.update_or_create(name="p", defaults={"base_url": url, "api_key": key})[0]
        return check_connection(provider, actor=admin)

    key = vault.encrypt(model.env["OPENAI_API_KEY"])
    assert check(model.url, key) == ["scripted"]
    with pytest.raises(Invalid, match="refused the API key"):
        check(model.url, vault.encrypt("sk-a-wrong-key"))
    with pytest.raises(Invalid, match="status 404"):
        check(model.url.removesuffix("/v1"), key)
    with pytest.raises(Invalid, match="NO_SUCH_KEY is not set"):
        check(model.url, vault.env_reference("NO_SUCH_KEY"))


def test_a_stored_key_is_unreadable_without_the_secret_key(settings):
    stored = vault.encrypt("sk-sealed-0123456789")
    assert "sealed" not in stored
    assert vault.reveal(stored) == "sk-sealed-0123456789"
    settings.SECRET_KEY = "another"
    with pytest.raises(vault.UnreadableSecret, match="Enter it again"):
        vault.reveal(stored)
