"""Which runs ask their models for a stream."""

from types import SimpleNamespace
from uuid import uuid4

import pytest

from console.actions import wakeups
from console.worker import audience


class Run:
    def __init__(self, agent):
        self.task = SimpleNamespace(pk=uuid4(), agent_id=agent, has_history=False)

    def set_watched(self, watched):
        self.watched = watched


@pytest.fixture
def followed(monkeypatch):
    monkeypatch.setattr(wakeups, "followed_tasks", lambda: tasks)
    return (tasks := set())


def start(people, agent=1, others=0):
    people.admit(run := Run(agent), others)
    return run


def test_an_agents_batch_is_not_streamed_until_someone_follows_one_of_its_tasks(followed):
    people = audience.Audience()
    runs = [start(people) for _ in range(22)]
    assert [run.watched for run in runs] == [True] * 20 + [False] * 2
    assert start(people, agent=2).watched
    followed.add(str(runs[-1].task.pk))
    people.review(runs[-1:])
    assert (runs[-1].watched, start(people).watched) == (True, True)


def test_a_batch_is_forgotten_after_a_minute(followed, monkeypatch):
    people, now = audience.Audience(), [0]
    monkeypatch.setattr(audience, "time", SimpleNamespace(monotonic=lambda: now[0]))
    assert not [start(people) for _ in range(21)][-1].watched
    now[0] = 61
    assert start(people).watched


def test_a_busy_worker_streams_only_what_is_followed_or_all_if_it_cannot_know(followed, monkeypatch):
    people = audience.Audience()
    runs = [start(people, agent, others=agent) for agent in range(10)]
    followed.add(str(runs[0].task.pk))
    people.review(runs)
    assert [run.watched for run in runs] == [True] + [False] * 9
    monkeypatch.setattr(wakeups, "followed_tasks", lambda: None)
    people.review(runs)
    assert all(run.watched for run in runs)
