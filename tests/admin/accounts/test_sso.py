import subprocess
import sys
import uuid

import httpx
import pytest

from console.actions.accounts.single_sign_on import user_from_claims
from tests.harness import ROOT
from tests.harness.processes import clean_env

pytestmark = pytest.mark.slow


@pytest.fixture
def visit(equipped, identity_provider):
    """Signs in from a new browser. Gives the page that it ends on, and the browser."""
    own, browsers = uuid.uuid4().hex[:8], []

    def sign_in(groups, *, in_token=None, next="/admin/tasks/", **claims):
        identity_provider.claims = {"sub": own, "preferred_username": own, "groups": groups, **claims}
        identity_provider.in_token = in_token or {}
        browsers.append(
            httpx.Client(base_url=equipped.url, follow_redirects=True, trust_env=False, verify=False)
        )
        return browsers[-1].get("/sso/", params={"next": next}, timeout=30), browsers[-1]

    yield sign_in
    identity_provider.down = False
    for browser in browsers:
        browser.close()


def test_groups_give_roles_at_every_sign_in(visit):
    page, first = visit(["platform", "others"])
    assert (page.url.path, first.get("/admin/auth/user/").status_code) == ("/admin/tasks/", 200)

    visit("007", preferred_username="renamed")
    assert [first.get(f"/admin/{path}/").status_code for path in ("auth/user", "workers")] == [403, 200]

    assert "None of your groups" in visit(["others"])[0].text
    assert first.get("/api/v1/tasks/").status_code == 403


@pytest.mark.parametrize("name", ["admin", "Admin", "ａdmin"])
def test_a_name_does_not_open_a_local_account(visit, name):
    page, browser = visit(["support"], preferred_username=name)
    assert "belongs to another account" in page.text
    assert browser.get("/api/v1/tasks/").status_code == 401


@pytest.mark.parametrize(
    "fault", [{"aud": "other"}, {"iss": "https://other.example"}, {"exp": 1}, {"sub": "other"}], ids=str
)
def test_a_token_that_does_not_fit_is_refused(visit, fault):
    page, browser = visit(["support"], in_token=fault)
    assert "did not work" in page.text
    assert browser.get("/api/v1/tasks/").status_code == 401


def test_a_claim_with_several_values_signs_in_and_one_of_another_type_fails_in_words(visit):
    name = uuid.uuid4().hex
    page, _ = visit(["support"], name=["A", "B"], email=["a@example.com"], preferred_username=[name, "other"])
    assert (page.url.path, f"{name}_" in page.text, name in page.text) == ("/admin/tasks/", False, True)
    assert "did not work" in visit(["support"], email=5)[0].text


def test_a_sign_in_stays_on_the_site_and_fails_in_words(visit, equipped, identity_provider):
    page, browser = visit(["cn=leads,dc=example"], next=identity_provider.url)
    assert str(page.url) == f"{equipped.url}/admin/"
    equipped.query(
        "UPDATE auth_user SET is_active = 0 WHERE username = %s", [identity_provider.claims["sub"]]
    )
    assert "deactivated" in visit(["support"])[0].text
    assert "did not work" in browser.get("/sso/callback/?code=a&state=b").text
    identity_provider.down = True
    page, _ = visit(["support"])
    assert ("did not work" in page.text, 'name="password"' in page.text, 'id="sso"' in page.text) == (
        True,
    ) * 3


def test_the_log_says_why_the_provider_refused(visit, equipped, monkeypatch):
    monkeypatch.setattr("tests.harness.identity_provider.SECRET", "another")
    assert "did not work" in visit(["support"])[0].text
    assert "invalid_grant" in equipped.processes[0].log()


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["a"]}}),
        ("https://x.example/g", {"https://x.example/g": ["a"]}),
    ],
)
def test_groups_may_be_nested_or_have_an_address_for_a_name(db, settings, claim, claims):
    settings.OIDC_GROUPS_CLAIM, settings.OIDC_ROLES = claim, {"viewer": ["a"], "admin": ["b"]}
    user = user_from_claims({"iss": "https://x.example", "sub": "auth0|1", **claims})
    assert (user.username, [group.name for group in user.groups.all()]) == ("auth0_1", ["viewer"])


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"AGENTOPS_OIDC_ISSUER": None, "AGENTOPS_OIDC_CLIENT_ID": None}, "no issues"),
        ({"AGENTOPS_OIDC_ISSUER": None}, "needs AGENTOPS_OIDC_ISSUER"),
        ({}, ".[oidc]"),
        ({"AGENTOPS_OIDC_ISSUER": "http://id.example"}, "https"),
        ({"AGENTOPS_OIDC_ROLES": "admin=platform"}, "must give groups"),
    ],
)
def test_without_the_extra_it_starts_or_says_what_is_wrong(tmp_path, identity_provider, change, said):
    script = "import sys; sys.modules['allauth'] = None; from agentops.cli import main; main()"
    env = clean_env(AGENTOPS_HOME=tmp_path, **identity_provider.env | change)
    done = subprocess.run(
        [sys.executable, "-c", script, "check"], env=env, cwd=ROOT, capture_output=True, text=True
    )
    assert said in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
