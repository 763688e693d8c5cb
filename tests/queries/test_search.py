import re
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from django.contrib.auth.models import User
from django.utils import translation

from console import wording
from console.actions.tasks.submissions import submit_task
from console.models import Agent, Call, RedactionRule, Task
from console.policy.causes import SENTENCES, in_english
from console.policy.lifecycle import Reason
from console.protocol.causes import because
from console.queries import keyset_pagination
from tests.harness.caller import Caller, refusal
from tests.harness.query_counts import queries_of

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
EVERYDAY = ["refund", "退款", "Ärger", "shadow", "replay", "order"]


@pytest.fixture
def tasks(make_task, operator):
    """By name, oldest first, an hour apart."""
    made = {
        "refund": make_task(
            title='Refund "the blue lamp",\n100% broken', status="succeeded", answer="Paid back"
        ),
        "退款": make_task(
            title="订单坏了，请给我退款", status="failed", stop_reason="timeout", answer="非常抱歉"
        ),
        "Ärger": make_task(by=operator, title="x " * 200 + "Ärger mit der Lampe"),
        "shadow": make_task(mode="shadow", status="failed", stop_reason="error"),
        "replay": make_task(mode="replay"),
        "background": make_task(mode="shadow", background=True),
        "order": make_task(),
    }
    for hour, (name, task) in enumerate(made.items()):
        Task.objects.filter(pk=task.pk).update(title=name, created_at=NOON + timedelta(hours=hour))
    Task.objects.filter(title="order").update(
        agent=Agent.objects.create(name="packer"), input={"order": 20260301}
    )
    for task, kind in ((made["refund"], "tool"), (made["退款"], "model")):
        Call.objects.create(task=task, key="k", kind=kind, name="pay")
    return made


@pytest.fixture
def search(client):
    """The titles that the page lists, oldest first, once the API has been seen to agree."""

    def run(user, /, **query):
        client.force_login(user)
        rows = client.get("/admin/tasks/", query).context["found"].rows
        assert [row["id"] for row in client.get("/api/v1/tasks/", query).json()["results"]] == [
            str(row.pk) for row in rows
        ]
        return [row.title for row in reversed(rows)]

    return run


def test_each_filter(tasks, search, operator):
    cases = [
        ({}, EVERYDAY),
        ({"q": "", "status": "", "since": "", "agent": ""}, EVERYDAY),
        ({"q": " LAMP "}, ["refund", "Ärger"]),
        ({"q": "paid lamp"}, ["refund"]),
        ({"q": '"blue lamp"'}, ["refund"]),
        ({"q": '"lamp blue"'}, []),
        ({"q": 'lamp",'}, ["refund"]),
        ({"q": "%"}, ["refund"]),
        ({"q": "n100"}, []),
        ({"q": "退款"}, ["退款"]),
        ({"q": "抱歉　订单"}, ["退款"]),
        ({"q": "ärger"}, ["Ärger"]),
        ({"q": "user"}, []),
        ({"q": "20260301"}, ["order"]),
        ({"q": tasks["replay"].short_id}, ["replay"]),
        ({"q": str(tasks["background"].pk).upper()}, ["background"]),
        ({"status": "failed"}, ["退款", "shadow"]),
        ({"status": "failed", "mode": "live"}, ["退款"]),
        ({"stop_reason": "timeout"}, ["退款"]),
        ({"mode": "shadow"}, ["shadow"]),
        ({"mode": "replay"}, ["replay"]),
        ({"background": "true"}, ["background"]),
        ({"agent": "packer"}, ["order"]),
        ({"agent": "nobody"}, []),
        ({"user": "operator"}, ["Ärger"]),
        ({"tool": "pay"}, ["refund"]),
        ({"since": "2026-03-01T13:00Z", "until": "2026-03-01T23:00:00 08:00"}, ["退款", "Ärger"]),
        ({"until": "2026-03-01"}, []),
        ({"status": "FAILED", "mode": "Live", "stop_reason": "TimeOut"}, ["退款"]),
        ({"agent": "PACKER"}, ["order"]),
        ({"user": "Operator"}, ["Ärger"]),
        ({"requester": "OPERATOR"}, ["Ärger"]),
        ({"tool": "Pay"}, ["refund"]),
    ]
    assert [(query, search(operator, **query)) for query, _ in cases] == cases


def test_the_page_marks_what_is_not_live_and_offers_every_stop_reason(tasks, client, operator):
    client.force_login(operator)
    marks = [">Shadow</span>", ">Replay</span>", ">Background</span>"]
    assert [client.get("/admin/tasks/").text.count(mark) for mark in marks] == [1, 1, 0]
    assert [client.get("/admin/tasks/?background=true").text.count(mark) for mark in marks] == [1, 0, 1]
    assert [task.title for task in client.get("/admin/tasks/?mine=on").context["found"].rows] == ["Ärger"]
    assert set(wording.STOP_REASONS) == set(Reason.values)


def test_a_requester_finds_only_their_own(tasks, search, requester):
    assert search(requester, q="lamp") == ["refund"]
    for query in ({"user": "operator"}, {"background": "true"}, {"q": tasks["Ärger"].short_id}):
        assert search(requester, **query) == []


def test_a_requester_s_decided_approvals_are_those_of_the_tasks_that_they_may_see(
    client, make_task, make_approval, requester, operator
):
    made = [make_task(), make_task(by=operator), make_task(background=True), make_task()]
    first, others, hidden, last = (
        make_approval(task, status="approved", decided_at=NOON).pk for task in made
    )

    for user, expected in ((requester, [first, last]), (operator, [first, others, hidden, last])):
        client.force_login(user)
        listed = client.get("/admin/approvals/?decided").context["approvals"]
        assert [approval.pk for approval in listed] == expected[::-1]
        assert [approval["id"] for approval in Caller(user).results("approvals/")] == expected


def test_a_viewer_cannot_confirm_what_is_redacted(agent, search, viewer, operator):
    RedactionRule.objects.create(kind="pattern", text=r"EMP-\d+")
    task = submit_task("clerk", "Phone 13812345678 for EMP-4471", actor=operator)
    Task.objects.filter(pk=task.pk).update(answer="Wrote to ma@zzz.org")
    other = submit_task("clerk", "Ship", actor=operator)
    Task.objects.filter(pk=other.pk).update(input={"address": "Quay Street"})

    for guess in ("13812345678", "1381", "4471", "ma@zzz.org", "zzz", "ma", "phone 138", "quay"):
        assert (len(search(operator, q=guess)), search(viewer, q=guess)) == (1, []), guess
    assert search(viewer, q="phone wrote") == ["Phone [phone] for [redacted]"]


def test_words_are_found_in_the_error_the_end_user_and_the_metadata(make_task, search, operator, viewer):
    make_task(title="a", status="failed", stop_reason="error", stop_detail="KeyError: no 13812345678 here")
    make_task(title="b", user="Customer-77")
    make_task(title="c", user="ada@zzz.org")
    make_task(
        title="d",
        metadata={"role": "vip", "content": "", "Ticket": 4711, "shop": "欧洲", "address": "Quay Street"},
    )

    for q, title in {"keyerror": "a", "customer-7": "b", "ticket 4711": "d", "欧洲": "d"}.items():
        assert search(operator, q=q) == search(viewer, q=q) == [title]
    for q, title in {"1381": "a", "zzz": "c", "quay": "d"}.items():
        assert (search(operator, q=q), search(viewer, q=q)) == ([title], [])
    for query in ({"user": "ADA@zzz.org"}, {"metadata": "ADDRESS=quay street"}):
        assert (len(search(operator, **query)), search(viewer, **query)) == (1, [])


def test_why_a_task_stopped_is_found_in_the_reader_s_language(make_task, search, operator, monkeypatch):
    monkeypatch.setitem(SENTENCES, "gave_up", wording.STOP_REASONS["provider_error"])  # 服务商
    for code in ("gave_up", "recursion_limit"):
        make_task(title=code, stop_detail=in_english(because(code)), stop_cause=because(code).sentences)
    assert [search(operator, q=q) for q in ("服务商", "provider", "服务员")] == [["gave_up"], ["gave_up"], []]


def test_an_end_user_is_found_in_any_case_unless_two_differ_only_in_it(make_task, search, operator):
    for name in ("ada", "Ada", "bob", "McCoy", "Ärne"):
        make_task(title=name, user=name)

    cases = {"ada": ["ada"], "Ada": ["Ada"], "ADA": ["ada", "Ada"], "BOB": ["bob"], "mccoy": ["McCoy"]}
    assert {typed: search(operator, user=typed) for typed in cases} == cases
    assert search(operator, user="äRNE") == ["Ärne"]
    assert search(operator, end_user="BOB") == []  # A backend tells its customers apart by this one.


def test_the_filters_offer_only_what_the_reader_may_see(make_task, agent, client, operator, viewer, service):
    agent.rules.create(name="refund")
    make_task(by=User.objects.create(username="(end users)"), user="ada", metadata={"ticket": 41})
    own = make_task(by=service, user="bob@zzz.org", metadata={"address": "Quay Street"})
    Call.objects.create(task=own, key="k", kind="tool", name="pay")

    def offered(user):
        client.force_login(user)
        page = client.get("/admin/tasks/").text
        assert "(end users)" not in page
        lists = re.findall(r'<datalist id="(\w+)-choices">(.*?)</datalist>', page)
        return {name: re.findall('value="(.*?)"', options) for name, options in lists}

    accounts = ["operator", "requester", "service", "viewer"]
    assert offered(operator) == {
        "user": [*accounts, "ada", "bob@zzz.org"],
        "metadata": ["address=Quay Street", "ticket=41"],
        "tool": ["refund"],
    }
    assert offered(viewer) == {"user": [*accounts, "ada"], "metadata": ["ticket=41"], "tool": ["refund"]}
    assert offered(service) == {"user": ["bob@zzz.org"], "metadata": ["address=Quay Street"], "tool": ["pay"]}


def test_a_page_names_a_bad_filter_as_its_form_does(client, viewer):
    assert "Must be one of level_off" in refusal(Caller(viewer).get("tasks/?stop_reason=junk"))
    client.force_login(viewer)
    page = client.get("/admin/tasks/?stop_reason=junk")
    assert (page.status_code, page.context["filter_error"]) == (
        400,
        "Stop reason: “junk” is not one of the choices.",
    )


def test_a_scan_says_where_it_stopped_and_its_pages_hold_each_match_once(
    make_task, viewer, client, monkeypatch
):
    monkeypatch.setattr(keyset_pagination, "WINDOW", 4)
    minutes = [0, 0, 0, 1, *[2] * 6, *range(3, 13)]  # More at one instant than a window holds.
    made = [
        make_task(
            title="needle" if minute < 3 else "hay 13812345678", created_at=NOON + timedelta(minutes=minute)
        )
        for minute in minutes
    ]
    api = Caller(viewer)

    def pages(q):
        found = [api.get(f"tasks/?limit=2&q={q}").json()]
        while found[-1]["next"]:
            found.append(api.get(found[-1]["next"]).json())
        return found

    needles = pages("needle")
    assert (needles[0]["results"], needles[0]["searched_to"]) == ([], "2026-03-01T12:09:00Z")
    assert sorted(row["id"] for page in needles for row in page["results"]) == sorted(
        str(t.pk) for t in made[:10]
    )
    right, wrong = (
        [(page["results"], page.get("searched_to")) for page in pages(q)] for q in ("1381", "1399")
    )
    assert right == wrong
    no_match = "tasks/?q=absent&tool=pay&status=queued"
    over_many_windows = queries_of(api.get, no_match)
    client.force_login(viewer)
    page = client.get("/admin/tasks/?q=needle").text
    assert "Searched back to" in page
    assert "No task matches" not in page
    Task.objects.exclude(pk=made[0].pk).delete()
    assert len(queries_of(api.get, no_match)) == len(over_many_windows)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"since": "yesterday"}, "Give a time such as"),
        ({"since": "2026-03-02", "until": "2026-03-01"}, "must be later"),
        ({"q": "a " * 11}, "at most 10 words"),
        ({"cursor": "9" * 30 + "_"}, "cursor is not from"),
        ({"cursor": "1_x"}, "cursor is not from"),
    ],
)
def test_a_bad_filter_is_explained_and_the_form_keeps_its_text(client, viewer, query, cause):
    assert cause in refusal(Caller(viewer).get(f"tasks/?{urlencode(query)}"))
    client.force_login(viewer)
    page = client.get("/admin/tasks/", query | {"tool": "typed"})
    assert (page.status_code, cause in page.text, 'value="typed"' in page.text) == (400, True, True)


def test_the_filters_of_other_lists_ignore_letter_case(make_approval, agent, api):
    make_approval()
    agent.rules.create(name="pay")
    pending = "approvals/?status=Pending"
    assert len(api.results(f"{pending}&agent=CLERK&tool=Pay&requester=Requester&kind=Action")) == 1
    assert api.results(f"{pending}&agent=nobody") == api.results(f"{pending}&tool=pa") == []
    assert len(api.results("tools/?agent=Clerk&name=PAY")) == 1


@pytest.mark.parametrize("language", ["en", "zh-hans"])
def test_a_task_is_found_by_its_stop_reason_as_pages_name_it(make_task, search, viewer, language):
    for reason in (*Reason, ""):
        Task.objects.filter(pk=make_task(status="failed", stop_reason=reason).pk).update(title=reason)
    make_task(status="succeeded")
    with translation.override(language):
        names = {reason: str(name) for reason, name in wording.STOP_REASONS.items()}
    for reason, name in names.items():
        assert reason in search(viewer, q=f'"{name}"'), name
    assert search(viewer, q=names["provider_error"]) == ["provider_error"]
    assert "" in search(viewer, q=names["error"])
