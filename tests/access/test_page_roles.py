"""Who may open and do what. No user here is staff, or has a Django permission."""

import re

import pytest
from django.contrib.auth.models import User

from console.models import AuditEntry
from console.process_state import this_process
from tests.access.matrix import MATRIX
from tests.harness import PASSWORD, ROLES

PAGES = {f"/{rule.route}": rule.who for rule in MATRIX if rule.method == "GET"}


def sidebar(client):
    sections = client.get("/admin/").context["navigation"]["sections"]
    return {link.url for links in sections.values() for link in links}


@pytest.mark.parametrize("role", ROLES)
def test_a_roles_sidebar_has_just_the_pages_that_it_may_open(client, request, admin, role, monkeypatch):
    monkeypatch.setattr(this_process, "shop_in_use", True)
    client.force_login(admin)
    everything = sidebar(client)
    assert everything >= {url for url in PAGES if re.fullmatch(r"/admin/(auth|console)/\w+/", url)}
    client.force_login(request.getfixturevalue(role))
    assert sidebar(client) == {url for url in everything if role in PAGES[url]}


def test_the_shop_is_listed_only_if_it_has_orders(client, admin):
    client.force_login(admin)
    assert "/admin/console/order/" not in sidebar(client)


def test_staff_without_a_role_cannot_enter(client, db):
    user = User.objects.create_user("staff", password=PASSWORD, is_staff=True)
    assert "no role yet" in client.post("/admin/login/", {"username": "staff", "password": PASSWORD}).text
    client.force_login(user)
    assert client.get("/admin/").url.startswith("/admin/login/")


def test_a_requester_sees_nothing_of_other_peoples_work(
    client, requester, operator, make_task, make_approval
):
    approval = make_approval(make_task(by=operator, title="Secret plan", status="waiting"))
    make_task(by=operator, title="Secret errand", status="manual")
    approval.task.calls.update(kind="model")
    client.force_login(requester)
    task = f"/admin/tasks/{approval.task_id}/"
    for url in (
        task,
        f"{task}steps/",
        f"{task}calls/{approval.call_id}/prompt/",
        f"/admin/approvals/{approval.pk}/",
    ):
        assert client.get(url).status_code == 404, url
    for path in ("", "tasks/", "approvals/", "manual/", "status/"):
        page = client.get(f"/admin/{path}").text
        assert "Secret" not in page
        assert "<b>0</b> approvals" in page


@pytest.mark.parametrize("role", ["viewer", "requester"])
def test_only_operators_decide_steer_and_switch(client, request, role, make_task, make_approval):
    approval, manual = make_approval(), make_task(status="manual")
    client.force_login(request.getfixturevalue(role))
    entries = AuditEntry.objects.count()
    for path, form in {
        f"approvals/{approval.pk}/decide/": {"decision": "approve"},
        f"tasks/{approval.task_id}/steer/": {"do": "pause"},
        f"tasks/{manual.pk}/answer/": {"answer": "Yes"},
        "manual/hand-back/": {"task": manual.pk},
        "level/": {"level": "L1", "reason": "Why not"},
        "rules/class/": {},
    }.items():
        response = client.post(f"/admin/{path}", form)
        assert (response.status_code, "needs the role" in response.json()["error"]) == (403, True), path
    assert AuditEntry.objects.count() == entries
    assert 'name="decision"' not in client.get("/admin/approvals/").text
