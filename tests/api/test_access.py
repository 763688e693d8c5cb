from collections import defaultdict

import pytest
from django.contrib.auth.models import User
from django.test import Client

from console.actions.accounts.tokens import issue_token
from console.actions.accounts.users import set_roles
from console.errors import Conflict, Forbidden
from console.models import ApiToken, AuditEntry
from console.queries.access import SYSTEM, roles_of
from console.queries.overview import console_state
from tests.harness.caller import Caller, refusal


def test_every_route_needs_credentials(client, task):
    paths = client.get("/api/v1/schema/").json()["paths"]
    assert len(paths) > 15
    for path, methods in paths.items():
        for method in methods:
            url = path.format_map(
                defaultdict(lambda: 1, id=task.pk if "/tasks/" in path else 1, other=task.pk)
            )
            response = client.generic(method.upper(), url)
            assert "Bearer TOKEN" in refusal(response, 401)
            assert response["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize("header", ["Bearer", "Bearer wrong", "Bearer \0\xff", "Basic YTpi"])
def test_credentials_that_do_not_work_get_401(client, db, header):
    assert refusal(client.get("/api/v1/tasks/", headers={"Authorization": header}), 401)


def test_a_session_reads_but_needs_its_csrf_token_to_change_anything(operator, task):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(operator)
    cancel = f"/api/v1/tasks/{task.pk}/cancel/"

    assert browser.get(f"/api/v1/tasks/{task.pk}/").status_code == 200
    assert "CSRF" in refusal(browser.generic("POST", cancel), 403)
    browser.cookies["csrftoken"] = "a" * 32
    assert browser.generic("POST", cancel, headers={"X-CSRFToken": "a" * 32}).status_code == 200


def test_a_viewer_reads_everything_and_changes_nothing(viewer, task, approval):
    api = Caller(viewer)

    assert len(api.results("tasks/")) == len(api.results("approvals/")) == 1
    for response in (
        api.post("tasks/", {"agent": "clerk", "input": "Hello"}),
        api.post(f"tasks/{task.pk}/cancel/"),
        api.post(f"approvals/{approval.pk}/decide/", {"decision": "approve"}),
        api.put("level/", {"level": "L1", "reason": "Drill"}),
    ):
        assert "needs the role" in refusal(response, 403)


def test_a_requester_sees_only_its_own_work(requester, operator, task, approval):
    api = Caller(requester)
    own = api.post("tasks/", {"agent": "clerk", "input": "Mine"}).json()

    assert api.results("tasks/") == [own]
    assert api.results("approvals/") == []
    assert (console_state(requester)["pending"], console_state(operator)["pending"]) == (0, 1)
    for rest in ("", "events/", "stream/", f"calls/{approval.call_id}/"):
        assert refusal(api.get(f"tasks/{task.pk}/{rest}"), 404) == "There is no such task."
    assert refusal(api.post(f"tasks/{task.pk}/cancel/"), 404)
    assert refusal(api.get(f"approvals/{approval.pk}/"), 404)
    assert refusal(api.get("level/history/"), 403)


def test_a_token_follows_its_users_roles_and_account(api, operator):
    set_roles(operator, [], actor=SYSTEM)
    assert "needs the role" in refusal(api.get("level/"), 403)
    User.objects.update(is_active=False)
    assert "deactivated" in refusal(api.get("level/"), 401)


def test_a_revoked_token_stops_working(api, operator):
    spare = Caller(operator)

    for _ in range(2):
        assert api.post(f"tokens/{spare.token.pk}/revoke/").json()["revoked_at"]

    assert "revoked" in refusal(spare.get("level/"), 401)
    assert AuditEntry.objects.filter(action="token.revoked", actor="operator").count() == 1


def test_only_an_admin_reaches_other_peoples_tokens(api, operator, admin):
    boss = Caller(admin)

    assert [row["user"] for row in api.results("tokens/")] == ["operator"]
    assert [row["user"] for row in boss.results("tokens/")] == ["admin", "operator"]
    assert refusal(api.post(f"tokens/{boss.token.pk}/revoke/"), 404)
    with pytest.raises(Forbidden):
        issue_token(admin, actor=operator)


def test_a_tokens_text_is_stored_nowhere(api):
    assert api.results("tokens/")[0]["last_used_at"]
    assert api.text not in str([*ApiToken.objects.values(), *AuditEntry.objects.values()])


def test_only_an_admin_sets_roles_and_never_locks_itself_out(admin, operator):
    with pytest.raises(Forbidden):
        set_roles(operator, ["admin"], actor=operator)
    with pytest.raises(Conflict):
        set_roles(admin, ["viewer"], actor=admin)

    set_roles(operator, ["viewer", "requester"], actor=admin)

    assert roles_of(operator) == {"viewer", "requester"}
    assert AuditEntry.objects.first().data == {"roles": {"from": ["operator"], "to": ["requester", "viewer"]}}
