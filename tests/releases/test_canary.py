import random
import uuid

import pytest
from django.contrib.auth.models import User

from console.actions.tasks.submissions import submit_task
from console.errors import Conflict
from console.models import Agent, Channel, Delivery, Quota, Rollout, Thread
from console.queries.access import SYSTEM
from console.releases.actions.canaries import measure, watch_canaries
from console.releases.actions.drafts import configure_graph
from console.releases.actions.mirrors import mirror_traffic
from console.releases.actions.promotion import promote
from console.releases.actions.rollouts import start_canary, start_shadow, stop_rollout
from console.releases.actions.traffic import version_for
from console.releases.rules.canary import Count, clearly_worse, mean_interval, proportion_interval
from tests.releases.helpers import end_tasks


def rolled_back_after(chance, percent, rates, *, threads, turns=1):
    """Looks after every task that goes wrong, since no other can tip the rule. Returns the candidate's tasks."""
    tasks, bad_tasks, bad_threads = [0, 0], [0, 0], [0, 0]
    for number in range(threads):
        side = int(chance.random() < percent / 100)
        tasks[side] += turns
        if chance.random() < rates(number)[side]:
            bad_tasks[side] += turns
            bad_threads[side] += 1
            old, new = map(Count, tasks, bad_tasks, bad_threads)
            if clearly_worse(new, old, percent):
                return new.tasks
    return None


@pytest.mark.parametrize(
    ("percent", "rates", "turns"),
    [
        (10, lambda number: (0.05, 0.05), 1),
        (50, lambda number: (0.2, 0.2), 1),
        (10, lambda number: (0.9, 0.9) if 100 < number < 200 else (0.01, 0.01), 1),
        (10, lambda number: (0.1, 0.1), 8),
    ],
    ids=["steady", "half and half", "a provider's outage", "threads that fail as a whole"],
)
def test_equal_versions_are_seldom_rolled_back_however_often_they_are_looked_at(percent, rates, turns):
    chance = random.Random(7)
    ends = [rolled_back_after(chance, percent, rates, threads=1000, turns=turns) for _ in range(400)]
    assert sum(end is not None for end in ends) <= 4


def test_a_worse_version_is_rolled_back_soon_but_never_on_a_handful():
    chance = random.Random(7)
    ends = [rolled_back_after(chance, 10, lambda number: (0.05, 0.3), threads=2000) for _ in range(200)]
    assert None not in ends
    assert min(ends) >= 20
    assert sorted(ends)[100] <= 40


def test_the_intervals_agree_with_the_textbook():
    assert proportion_interval(0, 10) == pytest.approx((0, 0, 0.2775), abs=1e-4)
    assert proportion_interval(81, 263) == pytest.approx((0.3080, 0.2553, 0.3662), abs=1e-4)
    assert mean_interval([*range(11, 21)]) == pytest.approx((15.5, 13.334, 17.666), abs=5e-3)


@pytest.fixture
def candidate(agent):
    return configure_graph(agent, None, {"tone": "warm"}, actor=SYSTEM)


def test_a_tenth_of_threads_get_the_candidate_and_a_thread_keeps_its_version(agent, candidate, requester):
    older = [submit_task("clerk", "Hello", actor=requester) for _ in range(3)]
    canary = start_canary(candidate, actor=SYSTEM)
    agent.refresh_from_db()
    threads = [Thread(pk=uuid.UUID(int=number), agent=agent, requester=requester) for number in range(600)]
    chosen = [thread for thread in threads if version_for(agent, thread) == candidate]
    assert 35 < len(chosen) < 85

    def next_turn(thread_id):
        return submit_task("clerk", "More", actor=requester, thread_id=thread_id).version.number

    chosen[0].save()
    assert [next_turn(chosen[0].pk) for _ in range(2)] == [2, 2]
    stop_rollout(canary, actor=SYSTEM)
    assert next_turn(chosen[0].pk) == 1
    assert not candidate.tasks.exists()  # They had not started.
    start_canary(candidate, actor=SYSTEM, percent=90)
    assert {next_turn(thread) for thread in (chosen[0].pk, *(task.thread_id for task in older))} == {1}


def test_per_user_each_user_stays_on_one_side(agent, candidate):
    start_canary(candidate, actor=SYSTEM, percent=50, per="user")
    agent.refresh_from_db()
    users = [User(pk=number) for number in range(1, 41)]
    sides = [{version_for(agent, Thread(requester=user)).number for _ in range(3)} for user in users]
    assert {*map(frozenset, sides)} == {frozenset({1}), frozenset({2})}


def test_rejections_roll_it_back_people_are_told_and_it_stays_blocked(agent, candidate, requester, operator):
    def look():
        Rollout.objects.update(figures={})
        watch_canaries()
        return Rollout.objects.get()

    Channel.objects.create(name="chat", url="env:UNSET")
    start_canary(candidate, actor=SYSTEM)
    end_tasks(agent.version, requester, 30)
    end_tasks(candidate, requester, 19, rejected=True)
    assert look().running
    end_tasks(candidate, requester, 1)
    assert look().reason == "19 of its 20 tasks had an action rejected, against 0 of 30 on version 1."
    assert Agent.objects.get().canary is None
    assert Delivery.objects.get().payload["title"] == "The canary of clerk v2 was rolled back"
    with pytest.raises(Conflict, match="Its canary was rolled back"):
        promote(candidate, actor=operator)


def test_a_candidate_that_hands_everything_to_people_is_seen_to(agent, candidate, requester):
    canary = start_canary(candidate, actor=SYSTEM)
    end_tasks(candidate, requester, 2, status="manual", ended_at=None)
    end_tasks(candidate, requester, 1, answered_by="operator")
    end_tasks(candidate, requester, 1)
    end_tasks(candidate, requester, 1, status="waiting", ended_at=None)
    side = measure(canary)["candidate"]
    assert (side["tasks"], side["handed_over"]["value"], side["failed"]["value"]) == (4, 0.75, 0)


def test_a_share_is_mirrored_once_past_the_quota_and_with_no_webhook_until_it_is_stopped(
    agent, candidate, requester
):
    Quota.objects.create(user=requester, daily_tasks=1)
    shadow = start_shadow(candidate, actor=SYSTEM, percent=50)
    end_tasks(agent.version, requester, 60, steps=1, webhook="https://example.com/hook")
    mirror_traffic()
    mirror_traffic()
    copies = candidate.tasks.all()
    assert 10 < len(copies) == len({copy.origin_id for copy in copies}) < 50
    assert candidate.tasks.due().count() == len(copies)

    stop_rollout(shadow, actor=SYSTEM)
    mirror_traffic()
    assert set(copies.values_list("status", flat=True)) == {"cancelled"}
    assert not Delivery.objects.exists()
