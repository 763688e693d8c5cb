import re
from datetime import timedelta

import httpx
import pytest
from axes.models import AccessAttempt
from django.conf import settings
from django.db.models import F
from django.test import Client

from tests.harness import PASSWORD
from tests.harness.proxy import behind_nginx

LIMIT = settings.AXES_FAILURE_LIMIT


def attempt(name="viewer", password=PASSWORD, at="192.0.2.1"):
    return Client(REMOTE_ADDR=at).post("/admin/login/", {"username": name, "password": password})


def fail(times, **options):
    return [attempt(password="a wrong guess", **options).status_code for _ in range(times)]


def test_five_failures_lock_out_that_name_at_that_address_for_15_minutes(viewer, operator):
    assert fail(LIMIT) == [200, 200, 200, 200, 429]

    refused = attempt()
    assert (refused.status_code, refused["Retry-After"]) == (429, "900")
    assert "Wait 15 minutes" in refused.text
    assert "sessionid" not in refused.cookies
    assert attempt(" ｖiewer ").status_code == 429  # The form reads this as the same name.
    assert attempt("operator").status_code == attempt(at="192.0.2.2").status_code == 302
    assert "a wrong guess" not in str(list(AccessAttempt.objects.values()))

    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=15))
    assert attempt().status_code == 302


def test_an_unknown_name_is_answered_like_a_known_one(db):
    assert fail(LIMIT, name="nobody") == [200, 200, 200, 200, 429]


def test_signing_in_starts_the_count_again(viewer):
    fail(LIMIT - 1)
    attempt()
    assert 429 not in fail(LIMIT - 1)


def test_a_new_password_from_an_admin_ends_a_lock_out(client, admin, viewer):
    fail(LIMIT)
    client.force_login(admin)
    client.post(f"/admin/auth/user/{viewer.pk}/password/", {"password1": PASSWORD, "password2": PASSWORD})
    assert attempt().status_code == 302


@pytest.mark.parametrize(
    ("first", "same", "other"),
    [
        ("2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"),
        ("::ffff:192.0.2.1", "192.0.2.1", "::ffff:192.0.2.2"),
        ("unknown", "x" * 99, "192.0.2.1"),
    ],
)
def test_what_counts_as_one_address(viewer, first, same, other):
    fail(LIMIT, at=first)
    assert (attempt(at=same).status_code, attempt(at=other).status_code) == (429, 302)


@pytest.mark.parametrize("target", ["https://example.com/", "//example.com", "/admin/\r\nSet-Cookie: a=b"])
def test_the_address_to_go_on_to_stays_ours_and_stays_one_header(client, viewer, target):
    response = client.post("/admin/login/", {"username": "viewer", "password": PASSWORD, "next": target})
    assert re.fullmatch(r"/admin/\S*", response["Location"])


@pytest.mark.slow
def test_behind_the_manuals_nginx_a_failure_counts_against_the_clients_own_address(production, tmp_path):
    form = {"username": "proxied", "password": "wrong", "csrfmiddlewaretoken": "a" * 32}
    headers = {"Cookie": f"csrftoken={'a' * 32}", "X-Forwarded-For": "192.0.2.9"}

    with behind_nginx(production, tmp_path) as url:
        for source, target in (("127.0.0.2", url), ("127.0.0.3", production.url)):
            with httpx.Client(transport=httpx.HTTPTransport(local_address=source), trust_env=False) as client:
                assert client.post(f"{target}/admin/login/", data=form, headers=headers).status_code == 200

    counted = production.query("SELECT host(ip_address) FROM axes_accessattempt WHERE username = 'proxied'")
    assert sorted(counted) == [("127.0.0.2",), ("127.0.0.3",)]
