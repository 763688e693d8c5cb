from datetime import timedelta
from unittest import mock

import pytest
from django.utils import timezone

from console.admin.news import news_for
from console.models import Channel, Delivery, Task
from console.notifications.actions import bursts, messages
from console.policy.lifecycle import Reason
from tests.harness.receiver import Reply
from tests.notifications.helpers import deliver, fail


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on, and then lets the senders work."""
    now = mock.Mock(return_value=timezone.now())
    monkeypatch.setattr(timezone, "now", now)

    def move(seconds):
        now.return_value += timedelta(seconds=seconds)
        deliver()

    return move


def titles(receiver, path="/chat"):
    return [each.json["title"] for each in receiver.received if each.path == path]


def test_the_first_failure_is_told_at_once_and_the_rest_in_one_message(
    channel, host, receiver, make_task, wait, client, operator
):
    for number in range(30):
        task = make_task(title="Of Ada", webhook=f"{receiver.url}/hook")
        fail(task.pk, "For Ada", Reason.PROVIDER_ERROR if number < 20 else Reason.ERROR)
        wait(1)
        assert titles(receiver) == ["A task of clerk failed"]
    wait(58)
    assert len(titles(receiver)) == 1
    wait(1)

    assert titles(receiver) == ["A task of clerk failed", "29 tasks failed"]
    *lines, when, link = receiver.received[-1].json["message"].splitlines()
    assert (lines, when[:5]) == (["clerk (Provider error): 19", "clerk (Error): 10"], "When:")
    assert len([each for each in receiver.received if each.path == "/hook"]) == 30
    assert Delivery.objects.filter(status="merged").count() == 29
    client.force_login(operator)
    assert client.get(link).context["task_count"] == 30
    assert "29 tasks failed" in client.get("/admin/console/delivery/").text

    fail(make_task().pk)
    wait(0)
    assert titles(receiver)[2:] == ["A task of clerk failed"]


def test_a_long_outage_is_summed_up_every_five_minutes(channel, receiver, make_task, wait):
    for _ in range(23):
        fail(make_task().pk)
        wait(30)
    wait(30)
    assert titles(receiver) == ["A task of clerk failed", *["10 tasks failed"] * 2, "2 tasks failed"]


def test_a_second_failure_that_stays_alone_is_told_in_full(channel, receiver, make_task, wait):
    for detail in ("First", "Second"):
        fail(make_task().pk, detail)
        wait(1)
    wait(60)
    assert [each.json["message"].splitlines()[0] for each in receiver.received] == [
        "Why: First",
        "Why: Second",
    ]


def test_a_crash_or_a_refusal_loses_no_summary_and_makes_no_second_one(channel, receiver, make_task, wait):
    for _ in range(3):
        fail(make_task().pk)
    with mock.patch.object(messages, "burst_message", side_effect=SystemExit), pytest.raises(SystemExit):
        deliver()
    assert Delivery.objects.filter(status="pending").count() == 3

    receiver.answer("/chat", Reply(500), Reply())
    wait(0)
    wait(600)
    assert titles(receiver) == ["3 tasks failed"] * 2
    assert Delivery.objects.exclude(status="merged").get().status == "delivered"


def test_a_worker_that_was_overtaken_holds_what_failed_since(channel, receiver, make_task, wait, monkeypatch):
    fail(make_task().pk)
    begin = bursts.short_transaction

    def overtaken():
        monkeypatch.setattr(bursts, "short_transaction", begin)
        deliver()
        fail(make_task().pk)
        return begin()

    monkeypatch.setattr(bursts, "short_transaction", overtaken)
    wait(0)
    assert (len(receiver.received), Delivery.objects.filter(status="pending").count()) == (1, 1)


def test_what_is_held_for_a_removed_channel_does_not_stay_pending(channel, make_task, wait):
    fail(make_task().pk)
    Channel.objects.all().delete()
    wait(0)
    assert Delivery.objects.get().attempts[0]["detail"] == "The channel has been removed."


def test_the_browser_gets_one_item_for_each_burst(make_task, operator, wait):
    for gap in (60, 59, 59, 0):
        fail(make_task().pk)
        wait(gap)
    assert [(item.title, item.url) for item in news_for(operator)] == [
        ("A task of clerk failed (Error)", f"/admin/tasks/{Task.objects.earliest('ended_at').pk}/"),
        ("3 tasks have failed", "/admin/tasks/failures/?range=1h"),
    ]
