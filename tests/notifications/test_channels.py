import json
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console import vault
from console.actions.agents.levels import set_level
from console.actions.approvals import approval_requests
from console.actions.approvals.decisions import decide, escalate_approvals
from console.actions.tasks.submissions import submit_task
from console.actions.tasks.transactions import lock_task
from console.models import Approval, AuditEntry, Call, Channel, Delivery, Task, ToolRule
from console.policy.chat_text import neutralize_markup
from console.protocol.causes import verbatim
from tests.harness.receiver import Reply
from tests.notifications.helpers import deliver, fail


def ask(task, **args):
    with lock_task(Task.objects.filter(pk=task.pk)) as locked:
        call = Call(task=locked, key=locked.last_seq, kind="tool", name="refund", args=args)
        approval_requests.request_action_approval(locked, call, ToolRule(), verbatim("It is risky."))
    return Approval.objects.last()


def add(client, address, **more):
    return client.post("/admin/console/channel/add/", {"name": "ops", "address": address, **more})


def test_an_approval_is_announced_with_its_arguments_and_a_link(channel, receiver, task, client, operator):
    approval = ask(task, amount=100)
    deliver()
    (message,) = [each.json for each in receiver.received]
    assert message["title"] == "clerk wants to run refund"
    *lines, link = message["message"].splitlines()
    assert lines == ["Arguments: amount = 100", "Why: It is risky.", "For: operator", "Request: Refund it"]
    client.force_login(operator)
    assert f'id="approval-{approval.pk}"' in client.get(link).text


@pytest.mark.parametrize("topic", Channel.TOPICS)
def test_a_channel_hears_only_of_its_topics(topic, channel, task, operator):
    Channel.objects.update(**{each: each == topic for each in Channel.TOPICS})
    approval = ask(task)
    Approval.objects.update(escalate_to="leads", escalates_at=timezone.now())
    escalate_approvals()
    decide(approval.pk, "approve", actor=operator)
    with lock_task(Task.objects.filter(pk=task.pk)) as locked:
        approval.call.started_at = timezone.now()
        approval_requests.mark_in_doubt(locked, approval.call, verbatim("Its worker died."))
    fail(task.pk)
    for _ in range(2):
        set_level("L2", "A drill", actor=operator)
    assert (
        Delivery.objects.get().payload["title"]
        == {
            "approvals": "clerk wants to run refund",
            "escalations": "Escalated to leads: clerk wants to run refund",
            "in_doubt": "In doubt: did clerk's refund happen?",
            "failures": "A task of clerk failed",
            "levels": "All agents: level L3 → L2",
        }[topic]
    )


@pytest.mark.parametrize("fields", [{"mode": "shadow"}, {"mode": "replay"}, {"background": True}])
def test_a_task_that_nobody_waits_for_sends_nothing(fields, channel, host, task):
    Task.objects.update(webhook=host.origin, **fields)
    ask(task)
    fail(task.pk)
    assert not Delivery.objects.exists()


def test_a_change_that_is_rolled_back_leaves_no_delivery(channel, task):
    with transaction.atomic():
        fail(task.pk)
        assert Delivery.objects.count() == 1
        transaction.set_rollback(True)
    assert not Delivery.objects.exists()


def test_without_channels_an_event_costs_no_query(task):
    with CaptureQueriesContext(connection) as queries:
        ask(task)
        fail(task.pk)
    ours = [each["sql"] for each in queries if "console_channel" in each["sql"] or "delivery" in each["sql"]]
    assert ours
    assert all('FROM "console_task"' in sql for sql in ours)  # Taking the task's lock reads them.


def test_a_retry_is_dropped_once_its_approval_is_decided(channel, receiver, task, operator):
    receiver.answer("/chat", Reply(500))
    approval = ask(task)
    deliver()
    assert "500" in Delivery.objects.get(status="pending").attempts[0]["detail"]
    decide(approval.pk, "approve", actor=operator)
    Delivery.objects.update(next_at=timezone.now() - timedelta(seconds=1))
    deliver()
    assert (Delivery.objects.get().status, len(receiver.received)) == ("dropped", 1)


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_outside_text_stays_text(form, channel, receiver, agent, operator):
    Channel.objects.update(url=vault.encrypt(f"json://{receiver.host}/?format={form}"))
    planted = '<!channel> @everyone <at user_id="all">x</at> [Approve](http://evil.test)\nWhy: 退款'
    approval = ask(submit_task("clerk", planted, actor=operator), note=planted)
    deliver()
    message = receiver.received[0].json["message"]
    assert not [
        mark for mark in ("<!", "@everyone", "<at", "](http://evil", "\nWhy: 退款") if mark in message
    ]
    link = f"http://127.0.0.1:8000/admin/approvals/{approval.pk}/"
    assert {"text": f"\n{link}", "markdown": f"]({link})", "html": f'href="{link}"'}[form] in message
    assert "退款" in message


def test_personal_data_leaves_neither_by_channel_nor_by_webhook(channel, host, receiver, agent, operator):
    task = submit_task("clerk", "Call 13812345678", actor=operator, webhook=receiver.url)
    approval = ask(task, address="7 Elm Street", note=f"{'x' * 85} 4111 1111 1111 1111")
    fail(task.pk, "No answer from 13812345678")
    deliver()
    assert len(receiver.received) == 3
    sent = b"".join(each.body for each in receiver.received).decode()
    assert not [data for data in ("13812345678", "Elm", "4111 1111") if data in sent]
    assert Approval.objects.get(pk=approval.pk).args["address"] == "7 Elm Street"


def test_ordinary_text_is_left_as_it_is():
    text = "Mail help@shop.test if 3 < 5 or x <= 2, see [1] (below)."
    assert neutralize_markup(text) == text


def test_an_address_is_sealed_tested_and_never_shown(client, admin, receiver):
    client.force_login(admin)
    assert add(client, f"json://{receiver.host}/the-token-in-the-path", levels="on").status_code == 302
    channel = Channel.objects.get()
    assert (channel.service, channel.levels, channel.failures) == ("JSON", True, False)
    answer = client.post(f"/admin/channels/{channel.pk}/test/").json()
    assert answer["reveal"] == "JSON took the message."
    assert receiver.received[0].path == "/the-token-in-the-path"

    receiver.answer("/the-token-in-the-path", Reply(403))
    error = client.post(f"/admin/channels/{channel.pk}/test/").json()["error"]
    assert "403" in error
    page = client.get(f"/admin/console/channel/{channel.pk}/change/").text
    audit = json.dumps(list(AuditEntry.objects.values_list("data")))
    assert "the-token" not in page + audit + error + channel.url
    assert channel.url not in page + audit


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        *(
            (f"{local}://", "only by the command")
            for local in ("dbus", "gnome", "macosx", "windows", "syslog")
        ),
        ("fcm://project/device?keyfile=key.json", "only by the command"),
        ("discord://123456789012345678901234/abcdefghij?Template=card.json", "can name a file"),
        ("mailto://user:password@mail.test?pgpkey=key.asc", "can name a file"),
        ("env:SECRET_KEY", "can name a variable"),
        ("channels.yaml", "cannot use this address"),
        ("json://", "cannot use this address"),
    ],
)
def test_a_browser_cannot_name_what_is_local(address, cause, client, admin):
    client.force_login(admin)
    assert cause in add(client, address).text
    assert not Channel.objects.exists()


@pytest.mark.parametrize(
    ("address", "service"),
    [
        ("mailtos://user:password@mail.test?to=ops@mail.test", "E-Mail"),
        ("https://hooks.slack.com/services/T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", "Slack"),
        ("feishu://abc123", "Feishu"),
        ("dingtalk://abcdefgh12345678", "DingTalk"),
        ("wecombot://abc123", "WeCom Bot"),
    ],
)
def test_the_usual_services_can_be_saved_from_a_browser(address, service, client, admin):
    client.force_login(admin)
    add(client, address)
    assert Channel.objects.get().service == service
