"""DingTalk and WeCom, scripted on loopback in their own format."""

import json

import pytest
from apprise.plugins import N_MGR

from console import vault
from console.models import Channel, Delivery
from console.notifications.senders.channels import send
from tests.harness.receiver import Reply
from tests.notifications.helpers import deliver, fail

ADDRESSES = {"dingtalk": "dingtalk://abcdefgh12345678", "wecombot": "wecombot://abc123"}


@pytest.fixture
def chat(db, receiver, monkeypatch):
    def at(service, **reply):
        url = receiver.answer("/send", Reply(body=json.dumps(reply or {"errcode": 0, "errmsg": "ok"})))
        monkeypatch.setattr(N_MGR[service], "notify_url", url)
        return Channel.objects.create(name="ops", url=vault.encrypt(ADDRESSES[service]))

    return at


@pytest.mark.parametrize("service", ADDRESSES)
@pytest.mark.parametrize(("code", "status"), [(0, "delivered"), (310000, "pending")])
def test_an_errcode_is_a_refusal_whatever_the_status(chat, task, service, code, status):
    chat(service, errcode=code, errmsg="keywords not in content")
    fail(task.pk)
    deliver()
    delivery = Delivery.objects.get()
    assert delivery.status == status
    assert ("keywords not in content (errcode 310000)" in str(delivery.attempts)) == bool(code)


@pytest.mark.parametrize(("service", "limit", "lines"), [("wecombot", 2048, 3), ("dingtalk", 20_000, 20)])
def test_a_long_message_is_split_at_the_services_limit_in_bytes(chat, receiver, service, limit, lines):
    text = "\n".join(f"{number}: {'退' * 390}" for number in range(lines))
    assert send(chat(service), "退款", text, path="/admin/approvals/7/").ok
    parts = [each.json["text"]["content"] for each in receiver.received]
    assert len(parts) > 1
    assert max(len(part.encode()) for part in parts) <= limit
    assert sum(part.count("退" * 390) for part in parts) == lines
    assert parts[-1].endswith("/admin/approvals/7/")
