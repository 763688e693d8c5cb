"""Tokens end, and an admin can see and revoke everyone's."""

import io
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import CommandError, call_command
from django.utils import timezone

from console.actions.accounts.single_sign_on import user_from_claims
from console.actions.accounts.tokens import authenticate_token, issue_token
from console.models import ApiToken, Identity
from console.queries.access import SYSTEM, group_names


def call_with(client, text):
    return client.get("/api/v1/tasks/", headers={"Authorization": f"Bearer {text}"})


def days_left():
    return round((ApiToken.objects.first().expires_at - timezone.now()) / timedelta(days=1))


def test_a_token_expires_and_the_refusal_says_so(client, operator):
    _, text = issue_token(operator, actor=operator)
    assert (call_with(client, text).status_code, days_left()) == (200, 90)
    ApiToken.objects.update(expires_at=timezone.now())
    refusal = call_with(client, text)
    assert (refusal.status_code, "has expired" in refusal.text) == (401, True)
    client.force_login(operator)
    assert "Expired" in client.get("/admin/tokens/").text


def test_its_maker_chooses_how_long_it_lasts_within_a_limit(client, operator):
    client.force_login(operator)
    assert (client.post("/admin/tokens/create/", {"days": 7}).status_code, days_left()) == (200, 7)
    assert client.post("/admin/tokens/create/", {"days": 10**6}).status_code == 400
    call_command("token", "operator", "--days", "365", stdout=io.StringIO())
    assert days_left() == 365
    with pytest.raises(CommandError, match="730"):
        call_command("token", "operator", "--days", "0")


def test_a_token_has_a_providers_roles_only_for_as_long_as_a_session_does(client, db, settings):
    settings.OIDC_ROLES, settings.OIDC_GROUPS_CLAIM = {"operator": ["support"]}, "groups"
    claims = {"iss": "https://id.example", "sub": "7", "groups": ["support"]}
    _, text = issue_token(user := user_from_claims(claims), actor=user)
    assert call_with(client, text).status_code == 200
    Identity.objects.update(confirmed_at=timezone.now() - timedelta(hours=13))
    refusal = call_with(client, text)
    assert (refusal.status_code, "sign in" in refusal.text) == (401, True)
    user_from_claims(claims)
    assert call_with(client, text).status_code == 200


def test_an_admin_sees_and_revokes_anothers_token(client, admin, operator, requester):
    token, text = issue_token(operator, actor=operator, name="nightly")
    client.force_login(requester)
    assert "nightly" not in client.get("/admin/tokens/?user=operator").text
    client.force_login(admin)
    assert "/admin/tokens/?user=operator" in client.get(f"/admin/auth/user/{operator.pk}/change/").text
    assert "nightly" not in client.get("/admin/tokens/?user=requester").text
    assert f"/admin/tokens/{token.pk}/revoke/" in client.get("/admin/tokens/").text
    client.post(f"/admin/tokens/{token.pk}/revoke/")
    client.logout()
    assert call_with(client, text).status_code == 401


@pytest.mark.parametrize("names", [[], ["viewer"], ["viewer", "operator", "finance"]])
def test_a_tokens_user_has_all_their_groups_from_one_query(db, django_assert_num_queries, names):
    user = User.objects.create(username="member")
    user.groups.set(Group.objects.get_or_create(name=name)[0] for name in names)
    text = issue_token(user, actor=SYSTEM)[1]
    authenticate_token(text)  # The first use is noted.
    with django_assert_num_queries(1):
        assert group_names(authenticate_token(text).user) == set(names)
