"""Who may open and do what. No user here is staff, or has a Django permission."""

import pytest
from django.contrib import admin as django_admin
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from console.actions.demo import seed_shop
from console.actions.tokens import issue_token
from console.admin.routes import ROUTES
from console.models import AuditEntry, Provider
from tests.harness import PASSWORD, ROLES

OBSERVERS = {"viewer", "operator", "admin"}
PAGES = {
    "": set(ROLES),
    "approvals/": set(ROLES),
    "manual/": set(ROLES),
    "tasks/": set(ROLES),
    "tokens/": set(ROLES),
    "start/": {"requester", "operator", "admin"},
    "workers/": OBSERVERS,
    "releases/": OBSERVERS,
    "auth/user/": {"admin"},
    "auth/group/": OBSERVERS,
    "console/redactionrule/": {"admin"},
    "console/provider/": {"admin"},
    "console/agentkey/": {"admin"},
    **{f"console/{name}/": OBSERVERS for name in ("quota", "price", "degradationrule")},
    **{
        f"console/{name}/": OBSERVERS
        for name in ("agent", "toolrule", "levelchange", "auditentry", "order", "refund", "ordernote")
    },
}


@pytest.mark.parametrize("role", ROLES)
def test_a_role_opens_just_the_pages_in_its_sidebar(client, request, role):
    client.force_login(request.getfixturevalue(role))
    seed_shop()
    allowed = {f"/admin/{path}" for path, roles in PAGES.items() if role in roles}
    sections = client.get("/admin/").context["navigation"]["sections"]
    assert {link.url for links in sections.values() for link in links} == allowed
    for url in (f"/admin/{path}" for path in PAGES):
        assert client.get(url).status_code == (200 if url in allowed else 403), url


def test_the_shop_is_listed_only_if_it_has_orders(client, admin):
    client.force_login(admin)
    assert "Demo shop" not in client.get("/admin/").text


def test_staff_without_a_role_cannot_enter(client, db):
    user = User.objects.create_user("staff", password=PASSWORD, is_staff=True)
    assert "no role yet" in client.post("/admin/login/", {"username": "staff", "password": PASSWORD}).text
    client.force_login(user)
    for path in [*PAGES, "status/"]:
        assert client.get(f"/admin/{path}").url.startswith("/admin/login/")


def test_a_requester_sees_nothing_of_other_peoples_work(client, requester, operator, make_task, make_card):
    card = make_card(make_task(by=operator, title="Secret plan", status="waiting"))
    make_task(by=operator, title="Secret errand", status="manual")
    card.task.calls.update(kind="model")
    client.force_login(requester)
    task = f"/admin/tasks/{card.task_id}/"
    for url in (task, f"{task}steps/", f"{task}calls/{card.call_id}/prompt/", f"/admin/approvals/{card.pk}/"):
        assert client.get(url).status_code == 404, url
    for path in ("", "tasks/", "approvals/", "manual/", "status/"):
        page = client.get(f"/admin/{path}").text
        assert "Secret" not in page
        assert "<b>0</b> approvals" in page


@pytest.mark.parametrize("role", ["viewer", "requester"])
def test_only_operators_decide_steer_and_switch(client, request, role, make_task, make_card):
    card, manual = make_card(), make_task(status="manual")
    client.force_login(request.getfixturevalue(role))
    entries = AuditEntry.objects.count()
    for path, form in {
        f"approvals/{card.pk}/decide/": {"decision": "approve"},
        f"tasks/{card.task_id}/steer/": {"do": "pause"},
        f"tasks/{manual.pk}/answer/": {"answer": "Yes"},
        "manual/hand-back/": {"task": manual.pk},
        "level/": {"level": "L1", "reason": "Why not"},
        "rules/class/": {},
    }.items():
        response = client.post(f"/admin/{path}", form)
        assert (response.status_code, "needs the role" in response.json()["error"]) == (403, True), path
    assert AuditEntry.objects.count() == entries
    assert 'name="decision"' not in client.get("/admin/approvals/").text


def test_no_get_changes_anything(client, admin, agent, make_card):
    card, (token, _) = make_card(), issue_token(admin, actor=admin)
    tool = agent.rules.create(name="pay")
    seed_shop()
    ids = {"task_id": card.task_id, "approval_id": card.pk, "call_id": card.call_id, "token_id": token.pk}
    ids["tool_id"] = tool.pk
    ids["provider_id"] = Provider.objects.create(name="default").pk
    urls = [
        reverse(f"admin:{name}", kwargs={key: value for key, value in ids.items() if key in route})
        for route, _, name in ROUTES
    ]
    for model in django_admin.site._registry:
        base = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        urls += [base, f"{base}add/"]
        for row in model.objects.all()[:1]:
            urls += [f"{base}{row.pk}/{view}/" for view in ("change", "delete", "history")]
    client.force_login(admin)
    with CaptureQueriesContext(connection) as queries:
        for url in urls:
            assert client.get(url).status_code < 500
            client.get(url, {"decision": "approve", "do": "cancel", "level": "L1", "reason": "x"})
    assert {query["sql"].split()[0] for query in queries} <= {"SELECT", "SAVEPOINT", "RELEASE", "ROLLBACK"}
