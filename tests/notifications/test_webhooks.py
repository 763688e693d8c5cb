import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone
from standardwebhooks import Webhook

from console.actions.approvals.decisions import decide
from console.models import Delivery, Task, WebhookHost
from console.notifications.actions import deliveries
from console.notifications.actions.outcome import Outcome
from console.notifications.senders import webhooks
from console.policy.origins import parse_allowed_origin
from tests.harness.caller import Caller, refusal
from tests.harness.receiver import Reply
from tests.harness.rows import ask_about_refund
from tests.notifications.helpers import SECRET, deliver, fail

pytestmark = pytest.mark.usefixtures("agent", "host")


def submit(api, webhook, **more):
    return api.post("tasks/", {"agent": "clerk", "input": "Hello", "webhook": webhook, **more})


@pytest.fixture
def failed(api, receiver):
    task = submit(api, f"{receiver.url}/hook?order=7").json()
    fail(task["id"], "坏了")
    return task


def make_due():
    Delivery.objects.filter(status="pending").update(next_at=timezone.now())


def test_it_is_signed_and_keeps_its_id_across_retries(failed, api, receiver):
    receiver.answer("/hook", Reply(503, headers={"Retry-After": "600"}), Reply(204))
    deliver()
    assert Delivery.objects.get().next_at > timezone.now() + timedelta(seconds=590)
    make_due()
    deliver()
    first, second = receiver.received
    payload = Webhook(SECRET).verify(second.body, second.headers)
    assert (payload["type"], payload["data"]["id"], second.query) == ("task.failed", failed["id"], "order=7")
    assert (payload["data"]["stop_reason"], payload["data"]["stop_detail"]) == ("error", "坏了")
    (logged,) = api.results(f"deliveries/?task={failed['id']}&status=delivered")
    assert first.headers["webhook-id"] == second.headers["webhook-id"] == logged["message_id"]
    assert [attempt["detail"] for attempt in logged["attempts"]] == ["HTTP 503", "HTTP 204"]


def test_a_waiting_task_names_its_pending_approvals(api, receiver, client, operator):
    task = Task.objects.get(pk=submit(api, receiver.url).json()["id"])
    first, second = ask_about_refund(task), ask_about_refund(task)
    decide(first.pk, "approve", actor=operator)
    third = ask_about_refund(task)
    fail(task.pk)
    deliver()

    hooks = [each.json["data"] for each in receiver.received]
    assert [(hook["status"], [one["id"] for one in hook["approvals"]]) for hook in hooks] == [
        ("waiting", [first.pk]),
        ("waiting", [first.pk, second.pk]),
        ("waiting", [second.pk, third.pk]),
        ("failed", []),
    ]
    url = f"http://127.0.0.1:8000/admin/approvals/{first.pk}/"
    assert hooks[0]["approvals"] == [{"id": first.pk, "kind": "action", "tool": "refund", "url": url}]
    client.force_login(operator)
    assert f'id="approval-{first.pk}"' in client.get(url).text


def test_it_gives_up_after_ten_tries_and_can_be_sent_again(failed, api, receiver):
    receiver.answer("/hook", *[Reply(500)] * 10, Reply())
    for _ in range(12):
        make_due()
        deliver()
    delivery = Delivery.objects.get()
    assert (delivery.status, len(receiver.received)) == ("failed", 10)
    assert api.post(f"deliveries/{delivery.pk}/resend/").status_code == 202
    deliver()
    assert Delivery.objects.get().status == "delivered"


@pytest.mark.parametrize(
    ("reply", "status", "detail"),
    [
        (Reply(307, headers={"Location": "/elsewhere"}), "pending", "A redirect is not followed"),
        (Reply(410), "failed", "HTTP 410"),
        (Reply(hang_up=True), "pending", "No answer: Server disconnected"),
        (Reply(held=True), "pending", "No answer within"),
        (Reply(drip=True), "delivered", "HTTP 200"),
    ],
)
def test_each_answer_is_logged(reply, status, detail, failed, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 0.5 if reply.held else 15)
    receiver.answer("/hook", reply)
    deliver()
    delivery = Delivery.objects.get()
    assert (delivery.status, [each.path for each in receiver.wait()]) == (status, ["/hook"])
    assert detail in delivery.attempts[0]["detail"]


def test_a_connection_that_is_reset_is_named_in_the_log(host):
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as threads:
        sending = threads.submit(webhooks.send, host, f"http://127.0.0.1:{server.getsockname()[1]}/", "m", {})
        with server.accept()[0] as accepted:
            accepted.recv(1)  # Closing with the rest unread resets it.
    assert sending.result().detail in ("No answer: ReadError", "No answer: WriteError")


def test_a_host_that_is_no_longer_allowed_gets_nothing(failed, receiver):
    WebhookHost.objects.all().delete()
    deliver()
    assert "is not allowed" in Delivery.objects.get(status="failed").attempts[0]["detail"]
    assert not receiver.received


def test_a_dead_senders_delivery_is_taken_over(failed, receiver):
    lost = deliveries.claim("webhook", receiver.url)
    assert deliveries.claim("webhook", receiver.url) is None
    make_due()
    deliver()
    deliveries.record_attempt(lost, Outcome(False, "Too late"))
    assert [attempt["detail"] for attempt in Delivery.objects.get(status="delivered").attempts] == [
        "HTTP 200"
    ]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://other.test/hook", "http://other.test is not allowed"),
        ("https://{host}/hook", "is not allowed"),
        ("http://127.0.0.1/hook", "is not allowed"),
        ("http://{host}@other.test/", "user name"),
        ("http://{host}/a\nb", "not a web address"),
        ("http://{host}/" + "a" * 2000, "at most 2000"),
        ("http://xn--/", "not a web address"),
        ("ftp://{host}/", "whole address"),
    ],
)
def test_another_address_is_refused(url, cause, api, receiver):
    assert cause in refusal(submit(api, url.format(host=receiver.host)))
    assert not Task.objects.exists()


def test_a_shadow_task_takes_no_webhook(api, receiver):
    assert "sends nothing" in refusal(submit(api, receiver.url, mode="shadow"))


def test_the_webhook_is_part_of_an_idempotent_request(api, receiver):
    bodies = [{"agent": "clerk", "input": "Hello", "webhook": f"{receiver.url}/{path}"} for path in "aab"]
    assert [api.post("tasks/", body, **{"Idempotency-Key": "k"}).status_code for body in bodies] == [
        202,
        202,
        409,
    ]


@pytest.mark.parametrize(
    "typed", ["Hooks.Example.test", " https://hooks.example.test:443/ ", "HTTPS://hooks.example.test"]
)
def test_a_host_is_read_as_people_type_it(typed):
    assert parse_allowed_origin(typed) == "https://hooks.example.test"


def test_a_requester_sees_only_the_webhooks_of_their_own_tasks(channel, failed, requester, receiver):
    own = Caller(requester)
    fail(task_id := submit(own, receiver.url).json()["id"])
    assert Delivery.objects.count() == 4
    assert [(each["kind"], each["task"]) for each in own.results("deliveries/")] == [("webhook", task_id)]


def test_the_log_forgets_only_what_is_old_and_settled(failed, api, receiver):
    deliver()
    fail(submit(api, receiver.url).json()["id"])
    Delivery.objects.update(created_at=timezone.now() - timedelta(days=31))
    deliveries.delete_old_deliveries()
    assert Delivery.objects.get().status == "pending"
