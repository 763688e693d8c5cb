"""Who sees personal data, and who does not."""

import logging

import pytest
from django.contrib.auth.models import Group

from console import logs
from console.actions.audit import audit
from console.actions.tasks.transactions import lock_task, record_event
from console.config.apply import apply_config
from console.config.schema import config_file
from console.errors import Invalid
from console.models import Approval, Call, Message, RedactionRule, Task
from console.models.redaction import current_redactor
from console.policy.redaction import Settings
from console.queries.access import SYSTEM
from console.queries.redaction import redact, redactor
from tests.access.helpers import Caller, address, rows_of
from tests.access.matrix import MATRIX
from tests.harness.live_clients import SlowAnswer, frames, stream, task_socket, until

PHONE, STREET = "13812345678", "Elm Street"
ARGS = {"note": f"Call {PHONE}", "address": f"1 {STREET}"}


@pytest.fixture(autouse=True)
def _log_settings(monkeypatch):
    monkeypatch.setattr(logs, "redaction_settings", Settings())


def fill(ids):
    """Puts personal data wherever a task keeps text."""
    tasks, text = Task.objects.filter(pk=ids["tasks"]), ARGS["note"]
    tasks.update(input=ARGS, title=text, output=ARGS, answer=text, stop_detail=text)
    Approval.objects.filter(task=ids["tasks"]).update(args=ARGS, reason=text, description=text)
    Call.objects.filter(task=ids["tasks"]).update(args=ARGS, message=text, value=ARGS, prompt=[[1, 1]])
    with lock_task(tasks) as task:
        Message.objects.create(thread=task.thread, number=1, data={"role": "user", "content": text})
        for kind, data in {"tool.started": {"args": ARGS}, "tool.finished": {"result": ARGS}}.items():
            record_event(task, kind, call=ids["calls"], tool="refund", node="tools", place="p", **data)
        audit("approval.edited", task, actor=SYSTEM, args=ARGS)
    return ids


def telling(user, ids):
    """The routes that give this user some of it."""
    caller, found = Caller(user), set()
    for rule in MATRIX:
        if rule.method == "GET" and rule.route != "readyz" and "stream" not in rule.route:
            body = caller.send("GET", address(rule.route, ids)).getvalue().decode(errors="replace")
            if PHONE in body or STREET in body:
                found.add(rule.route)
    return found


def test_no_page_or_route_tells_a_viewer_what_it_tells_an_operator(viewer, operator, rows):
    fill(rows)
    assert telling(viewer, rows) == set()
    assert telling(operator, rows) >= {
        *("admin/approvals/", "admin/tasks/<uuid:task_id>/", "admin/console/auditentry/"),
        *("api/v1/approvals/", "api/v1/tasks/<uuid:id>/events/", "api/v1/tasks/<uuid:id>/calls/<int:call>/"),
    }


@pytest.mark.parametrize("also_views", [False, True])
def test_a_requester_sees_their_own_task(requester, rows, also_views):
    requester.groups.add(*Group.objects.filter(name="viewer") if also_views else ())
    own, other, caller = fill(rows_of(requester)), fill(rows), Caller(requester)
    for route in ("tasks/<id>/", "tasks/<id>/events/", "tasks/<id>/calls/<id>/", "approvals/<id>/"):
        assert "[phone]" not in (text := caller.send("GET", address(f"api/v1/{route}", own)).text)
        assert PHONE in text
        assert PHONE not in caller.send("GET", address(f"api/v1/{route}", other)).text


def test_a_redacted_row_cannot_be_saved(rows):
    fill(rows)
    token = current_redactor.set(lambda row: redactor())
    approval = Approval.objects.get()
    current_redactor.reset(token)
    with pytest.raises(RuntimeError, match="redacted"):
        approval.save()
    assert Approval.objects.get().args == ARGS


def apply(text):
    return apply_config(config_file.parse(text.encode()), actor=SYSTEM).changes


def test_settings_from_a_file_reach_exports_and_the_log(db):
    text, file = f"EMP-004211 {PHONE} born=1990", r"redaction: {fields: [born], patterns: ['EMP-\d{6}']}"
    assert (len(apply(file)), apply(file)) == (2, [])
    assert redact(text) == "[redacted] [phone] born=[redacted]"
    assert logs.SafeFormatter().format(logging.makeLogRecord({"msg": text})) == redact(text)
    apply("redaction: {patterns: []}")
    assert redact(text) == "EMP-004211 [phone] born=[redacted]"
    with pytest.raises(Invalid, match=r"redaction\.patterns\.0.*not a regular expression"):
        apply("redaction: {patterns: ['(']}")


def test_an_admin_adds_a_pattern_and_is_told_what_is_wrong_with_one(client, admin):
    client.force_login(admin)
    url = "/admin/console/redactionrule/add/"
    assert "takes too long" in client.post(url, {"kind": "pattern", "text": "(a|aa)+$"}).text
    assert client.post(url, {"kind": "pattern", "text": r"VIP\d+"}).status_code == 302
    assert redact("VIP7") == "[redacted]"


class SplitNumber(SlowAnswer):
    WORDS = ["Call 138 12", "34 5678 now", "."]


def test_a_stream_hides_a_number_that_is_split_between_deltas_from_all_but_the_requester(embedded, model):
    answer, api = SplitNumber(model), embedded.api("requester")
    task = api.submit("agent", answer.prompt)

    with task_socket(embedded, task) as socket, stream(api, task) as own:
        followers = [frames(socket), own]
        for follower in followers:
            until(follower, "model.started")
        answer.begin.set()
        assert [until(each, "delta")[-1]["data"]["text"] for each in followers] == ["Call ", "Call 138 12"]
        answer.finish.set()
        viewed, owned = (until(each, "task.succeeded") for each in followers)

    assert viewed[-1]["data"]["answer"] == "Call [phone] now."
    assert "34 5678" not in str(viewed)
    assert owned[-1]["data"]["answer"] == embedded.api().until(task)["answer"] == "Call 138 1234 5678 now."


def test_the_audit_log_does_not_spell_out_what_a_rule_hides(client, admin, viewer):
    client.force_login(admin)
    client.post("/admin/console/redactionrule/add/", {"kind": "pattern", "text": "Falcon"})
    row = f"/admin/console/redactionrule/{RedactionRule.objects.get().pk}"
    client.post(f"{row}/change/", {"kind": "pattern", "text": "Falcon|Osprey"})
    client.post(f"{row}/delete/", {"post": "yes"})

    client.force_login(viewer)
    log = client.get("/api/v1/audit/").text
    assert all(f"redactionrule.{step}" in log for step in ("added", "changed", "removed"))
    assert "Falcon" not in log
