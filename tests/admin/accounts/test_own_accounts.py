"""The accounts under which evaluations and a project's end users run are not people."""

import pytest
from django.contrib.auth.models import User

from console.actions.accounts.groups import save_group
from console.actions.operations.erasure import request_erasure
from console.errors import Refused
from console.models import Schedule
from console.releases.actions.evaluations import REQUESTER_USERNAME
from console.server.actions.accounts import end_users_account
from tests.harness.caller import page_text


@pytest.fixture
def accounts(client, admin):
    client.force_login(admin)
    return [end_users_account(), User.objects.create(username=REQUESTER_USERNAME, is_active=False)]


def test_no_list_or_choice_of_people_has_them(client, accounts, people):
    people[0].user_set.add(*accounts)
    paths = ["auth/user/", "auth/group/", f"auth/group/{people[0].pk}/change/"]
    for path in [*paths, "console/quota/add/", "console/schedule/add/"]:
        text = page_text(client.get(f"/admin/{path}"))
        assert "first" in text, path
        assert not any(account.username in text for account in accounts), path


def test_they_cannot_be_erased_given_a_password_or_put_in_a_group(client, admin, accounts):
    for account in accounts:
        assert client.get(f"/admin/users/{account.pk}/erase/").status_code == 404
        assert client.get(f"/admin/auth/user/{account.pk}/password/").status_code == 404
        with pytest.raises(Refused, match="not a person"):
            request_erasure(account, actor=admin)
        with pytest.raises(Refused, match="no user"):
            save_group("finance", [account.username], actor=admin)


def test_a_projects_end_users_can_still_be_limited_refused_and_scheduled(client, accounts, agent):
    option = f'<option value="{accounts[0].pk}"'
    cron = Schedule.objects.create(agent=agent, user=accounts[0], cron="@daily")
    assert option in client.get("/admin/console/quota/add/").text
    assert (
        f"{option} selected>End users of projects"
        in client.get(f"/admin/console/schedule/{cron.pk}/change/").text
    )
    change = f"/admin/auth/user/{accounts[0].pk}/change/"
    assert change in client.get("/admin/auth/user/").text
    assert "Let them in" in client.get(change).text
    client.post(change, {"initial-is_active": "True"})
    assert "own authentication are refused." in client.get("/admin/auth/user/").text


def test_a_card_names_only_the_end_user(client, accounts, make_task, make_approval):
    make_approval(make_task(by=accounts[0], user="kim", status="waiting"))
    for path in ("approvals/", "approvals/review/"):
        text = page_text(client.get(f"/admin/{path}"))
        assert ("End user kim" in text, "(end users)" in text) == (True, False)
