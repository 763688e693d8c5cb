"""What must hold of every page in the matrix."""

import subprocess
from urllib.parse import quote

import httpx
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.policy.limits import QUERY_CHARACTERS
from tests.access.helpers import Caller, address
from tests.access.matrix import MATRIX
from tests.harness import PASSWORD
from tests.harness.processes import clean_env
from tests.harness.stack import MANAGE, SECRET_KEY

PAGES = [
    rule.route
    for rule in MATRIX
    if rule.method == "GET" and rule.route.startswith("admin/") and "admin" in rule.who and not rule.data
]
LISTS = [f"/{route}" for route in PAGES if "<" not in route and not route.endswith(("login/", "jsi18n/"))]


def odd_addresses(values):
    for url in LISTS:
        of_a_model = url.count("/") == 4 and url.split("/")[2] in ("auth", "console")
        for value in map(quote, values):
            if of_a_model:  # Django stops at the first parameter that it dislikes.
                yield from (
                    f"{url}?{query}" for query in (f"q={value}&o={value}", f"p={value}", f"id__in={value}")
                )
            elif not url.endswith(("add/", "done/", "change/")):
                yield f"{url}?" + "&".join(
                    f"{name}={value}" for name in ("q", "status", "agent", "page", "after")
                )


def test_every_page_warns_that_no_worker_is_consuming_and_counts_no_whole_table(admin, rows):
    caller, seen = Caller(admin), set()
    for route in PAGES:
        with CaptureQueriesContext(connection) as queries:
            response = caller.send("GET", address(route, rows))
        assert "default-src 'self'" in response["Content-Security-Policy"]
        assert not [one for one in queries if "COUNT(*)" in one["sql"] and "WHERE" not in one["sql"]], route
        if response.status_code == 200 and "<html" in response.text:
            assert "No worker is taking tasks." in response.text, route
            seen.add(route)
    assert seen > {"admin/", "admin/password_change/", "admin/console/agent/<path:object_id>/change/"}


def test_no_odd_query_breaks_a_page_on_sqlite(admin, rows):
    caller = Caller(admin)
    urls = odd_addresses(["9" * 30, "a " * (QUERY_CHARACTERS // 2)])
    assert [url for url in urls if caller.send("GET", url).status_code >= 500] == []
    assert caller.send("GET", "/admin/search/?s=a&page=x").status_code == 404


@pytest.mark.slow
def test_no_odd_query_breaks_a_page_on_postgresql(production):
    with httpx.Client(base_url=production.url, trust_env=False, cookies={"csrftoken": "a" * 32}) as browser:
        form = {"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": "a" * 32}
        assert browser.post("/admin/login/", data=form).status_code == 302
        assert [url for url in odd_addresses(["\0"]) if browser.get(url).is_server_error] == []


@pytest.mark.slow
def test_in_chromium_no_page_breaks_the_policy_and_the_policy_stops_what_is_foreign(embedded, sign_in):
    page = sign_in(embedded, "admin")  # It fails the test if any page reports a violation.
    # Django's own forms and lists. The tests of our pages have the same check.
    for url in ("/admin/auth/user/", "/admin/auth/user/add/", "/admin/password_change/", "/nothing"):
        page.goto(url)

    # A second page, whose violations are wanted. `localhost` is the same server under another origin.
    context = page.context.browser.new_context()
    with context, context.new_page() as probe:
        probe.goto(f"{embedded.url}/nothing")
        blocked = probe.evaluate(
            """other => new Promise((resolve) => {
                const seen = new Set();
                document.addEventListener("securitypolicyviolation", (event) => {
                    if (seen.add(event.effectiveDirective).size === 3) resolve([...seen].sort());
                });
                new Image().src = `${other}/static/console/icon.svg`;
                fetch(`${other}/healthz`).catch(() => {});
                document.body.append(Object.assign(document.createElement("script"), { text: "1" }));
            })""",
            f"http://localhost:{embedded.port}",
        )
    assert blocked == ["connect-src", "img-src", "script-src-elem"]


@pytest.mark.slow
def test_djangos_deployment_check_is_clean(postgres, redis):
    env = clean_env(
        DATABASE_URL=postgres.url("postgres"),
        REDIS_URL=redis.url(),
        SECRET_KEY=SECRET_KEY,
        AGENTOPS_URL="https://agents.example.com",
    )
    command = [*MANAGE, "check", "--deploy", "--fail-level", "DEBUG"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert "no issues (0 silenced)" in done.stdout, done.stderr
