"""A team's own apps, on a real stack: the example, and one that was written for a stock Django site."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date

import httpx
import pytest
from playwright.sync_api import expect

from tests.harness import PASSWORD, ROLES, ROOT
from tests.harness.browser import go_to
from tests.harness.processes import clean_env
from tests.harness.stack import MANAGE, Stack

APPS = {
    "AGENTOPS_APPS": "oncall, depot",
    "PYTHONPATH": os.pathsep.join(map(str, [ROOT / "examples", ROOT / "tests/admin/apps"])),
}
CSRF = "a" * 32
PAGES = {
    "/admin/on-call/": {"viewer", "requester", "operator", "admin"},
    "/admin/oncall/shift/": {"viewer", "operator", "admin"},
    "/admin/depot/task/": {"viewer", "operator", "admin"},
    **{f"/admin/depot/{name}/": {"admin"} for name in ("remark", "urgenttask", "opentask")},
    "/admin/depot-keys/": {"admin"},
}
NO_REMARKS = {"remark_set-TOTAL_FORMS": 0, "remark_set-INITIAL_FORMS": 0}


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("extended"), env=APPS) as running:
        yield running


@pytest.fixture(scope="module")
def sessions(extended):
    clients = {role: httpx.Client(base_url=extended.url, trust_env=False) for role in ROLES}
    for role, client in clients.items():
        client.cookies["csrftoken"] = CSRF
        form = {"username": role, "password": PASSWORD, "csrfmiddlewaretoken": CSRF}
        client.headers["X-CSRFToken"] = client.post("/admin/login/", data=form).cookies["csrftoken"]
        client.cookies = {
            "sessionid": client.cookies["sessionid"],
            "csrftoken": client.headers["X-CSRFToken"],
        }
    yield clients
    for client in clients.values():
        client.close()


def sidebar(client):
    html = client.get("/admin/").text.partition('<nav id="sidebar"')[2].partition("</nav>")[0]
    return re.findall(r'<li><a href="([^"]+)"', html)


def newest_entries(stack, count):
    entries = stack.api("admin").all("audit/", limit=1000)[:count]
    return [(entry["actor"], entry["action"], entry["subject"], entry["data"]) for entry in entries[::-1]]


def add_task(stack, title):
    stack.query("INSERT INTO depot_task (title) VALUES (%s)", [title])
    return stack.query("SELECT max(number) FROM depot_task")[0][0]


@pytest.mark.parametrize("role", ROLES)
def test_a_role_sees_and_opens_only_the_pages_that_name_it(sessions, role):
    allowed = {url for url, roles in PAGES.items() if role in roles}
    assert set(sidebar(sessions[role])) & set(PAGES) == allowed
    assert {url: sessions[role].get(url).status_code for url in PAGES} == {
        url: 200 if url in allowed else 403 for url in PAGES
    }
    added_view = sessions[role].get("/admin/depot/urgenttask/report/")
    assert added_view.status_code == (200 if role == "admin" else 403)
    may_change = role in ("operator", "admin")
    assert sessions[role].post("/admin/oncall/shift/add/").status_code == (200 if may_change else 403)


def test_nobody_sees_a_teams_page_without_signing_in(extended):
    redirects = [httpx.get(extended.url + url, trust_env=False).headers["Location"] for url in PAGES]
    assert redirects == [f"/admin/login/?next={url}" for url in PAGES]


def test_a_link_joins_the_consoles_section_of_that_name_in_any_language(sessions):
    for language in ("en", "zh-CN"):
        sessions["admin"].headers["Accept-Language"] = language
        links = sidebar(sessions["admin"])
        assert links[links.index("/admin/console/database/") + 1] == "/admin/depot/opentask/"
    del sessions["admin"].headers["Accept-Language"]


def test_in_chromium_an_operator_edits_a_shift_and_the_log_has_no_values(extended, sign_in):
    page = sign_in(extended, "operator")
    go_to(page, "Shifts")
    page.get_by_role("link", name="Add shift").click()
    page.locator("select[name=person]").select_option(label="viewer", force=True)
    page.fill("[name=first_day]", "2020-01-01")
    page.fill("[name=last_day]", f"{date.today().year + 1}-12-31")
    page.locator("[name=_continue]").click()
    expect(page.get_by_text("was added successfully")).to_be_visible()
    page.fill("[name=phone]", "extension 4711")
    page.locator("[name=_save]").click()
    go_to(page, "Who is on call")
    expect(page.get_by_role("row", name="viewer")).to_contain_text("extension 4711")

    ((shift,),) = extended.query("SELECT max(id) FROM oncall_shift")
    assert newest_entries(extended, 2) == [
        ("operator", "row.added", f"oncall.shift {shift}", {"fields": ["person", "first_day", "last_day"]}),
        ("operator", "row.changed", f"oncall.shift {shift}", {"fields": ["phone"]}),
    ]


def test_inlines_actions_and_deletions_go_by_roles_and_are_audited(extended, sessions):
    number, operator = add_task(extended, "Sweep"), sessions["operator"]
    row, close = f"/admin/depot/task/{number}", {"action": "close", "_selected_action": number}
    sessions["viewer"].post("/admin/depot/task/", data=close)
    assert extended.query("SELECT title FROM depot_task WHERE number = %s", [number]) == [("Sweep",)]

    remark = {"title": "Sweep", **NO_REMARKS, "remark_set-TOTAL_FORMS": 1, "remark_set-0-text": "Twice"}
    assert operator.post(f"{row}/change/", data=remark).status_code == 302
    assert "Twice" in sessions["viewer"].get(f"{row}/change/").text
    assert operator.post(f"{row}/change/", data={"title": "Sweep", **NO_REMARKS}).status_code == 302
    assert operator.post("/admin/depot/task/", data=close).status_code == 302
    assert sessions["admin"].post(f"{row}/delete/", data={"post": "yes"}).status_code == 302
    assert newest_entries(extended, 3) == [
        ("operator", "row.changed", f"depot.task {number}", {"fields": ["remark_set"]}),
        ("operator", "row.action", "depot.task", {"name": "close", "count": 1, "ids": [str(number)]}),
        ("admin", "row.removed", f"depot.task {number}", {"cascade": {"depot.remark": 1}}),
    ]
    assert f"depot.task {number}" in operator.get("/admin/console/auditentry/").text


@pytest.mark.slow
def test_a_move_to_postgresql_keeps_the_apps_rows_or_is_refused(extended, tmp_path):
    number = add_task(extended, "Mend the roof")
    extended.query("INSERT INTO depot_urgenttask (task_ptr_id, reason) VALUES (%s, 'Rain')", [number])
    extended.query(
        "INSERT INTO oncall_shift (person_id, first_day, last_day, phone, updated_at) "
        "SELECT min(id), '2001-01-01', '2001-01-02', 'old', '2001-01-01 00:00:00' FROM auth_user"
    )
    assert extended.manage("backup", tmp_path / "embedded").returncode == 0
    with closing(sqlite3.connect(tmp_path / "embedded")) as file:  # Single sign-on was once turned on.
        file.execute("CREATE TABLE socialaccount_socialaccount AS SELECT 1 AS id")

    def restore(file, **env):
        target = Stack(tmp_path / "target", "production", env=env)
        target.database = target.postgres.create_database()
        target.env["DATABASE_URL"] = target.postgres.url(target.database)
        return target, target.manage("restore", tmp_path / file)

    def assert_restored(target, done):
        assert done.returncode == 0, done.stderr
        urgent = "SELECT title, reason FROM depot_task JOIN depot_urgenttask ON number = task_ptr_id"
        assert target.query(urgent) == [("Mend the roof", "Rain")]
        assert target.query("SELECT updated_at FROM oncall_shift WHERE phone = 'old'")[0][0].year == 2001
        assert add_task(target, "Next") > number

    _, refused = restore("embedded")
    assert (refused.returncode, "depot_urgenttask, oncall_shift" in refused.stderr) == (1, True)
    moved, done = restore("embedded", **APPS)
    assert_restored(moved, done)
    assert moved.manage("backup", tmp_path / "production").returncode == 0
    assert_restored(*restore("production"))  # An archive is restored whole, whatever is installed.


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("missing", None, "AGENTOPS_APPS names 'missing', which is not a package"),
        ("memory", "", "duplicates: memory"),
        ("mine", "page('a/', name='a', roles=['opertor'])", "'opertor' is not a role"),
        ("mine", "page('tasks/', name='a')(print)", "Two pages have the address /admin/tasks/"),
    ],
)
def test_a_mistake_stops_the_start_with_one_line(tmp_path, name, source, cause):
    if source is not None:
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
        (tmp_path / name / "admin.py").write_text(f"from agentops.admin import page\n{source}")
    env = clean_env(AGENTOPS_HOME=tmp_path / "home", AGENTOPS_APPS=name, PYTHONPATH=tmp_path)
    done = subprocess.run(
        [*MANAGE, "up", "--port", "0"], env=env, capture_output=True, text=True, timeout=120
    )
    [line] = done.stderr.splitlines()
    assert (done.returncode, cause in line) == (1, True), line


@pytest.mark.slow
@pytest.mark.parametrize(
    ("apps", "line"), [("", "MINE = 1"), ("missing", "Error: AGENTOPS_APPS names 'missing'")]
)
def test_the_command_takes_its_settings_and_their_folder_as_options(tmp_path, apps, line):
    (tmp_path / "mine.py").write_text("from agentops.settings import *\nMINE = 1")
    command = [*MANAGE, "diffsettings", "--settings", "mine", f"--pythonpath={tmp_path}"]
    env = clean_env(AGENTOPS_HOME=tmp_path / "home", AGENTOPS_APPS=apps)
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert line in done.stdout + done.stderr
    assert "Traceback" not in done.stderr


def test_a_worker_loads_no_pages_and_no_library_gets_one(tmp_path):
    script = """
import sys, agentops, django
django.setup()
import console.management.commands.worker, console.worker.worker
print(sorted(name for name in sys.modules if name.startswith(("console.", "oncall")) and "admin" in name.split(".")))
import agentops.urls, allauth.account.admin, allauth.socialaccount.admin, axes.admin
from django.contrib.admin import site
print(sorted({type(one).__module__.partition(".")[0] for one in site._registry.values()}))
print(sorted({model._meta.app_label for model in site._registry}))
"""
    pytest.importorskip("allauth")
    sso = {"ISSUER": "https://id.example", "CLIENT_ID": "console", "ROLES": "{admin: platform}"}
    env = clean_env(
        **APPS | {"AGENTOPS_APPS": "oncall"} | {f"AGENTOPS_OIDC_{name}": text for name, text in sso.items()},
        AGENTOPS_HOME=tmp_path,
        DJANGO_SETTINGS_MODULE="agentops.settings",
    )
    done = subprocess.run([sys.executable, "-c", script], env=env, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "['console.admin', 'console.admin.discovery']",
        "['console', 'oncall']",
        "['auth', 'console', 'oncall']",
    ], done.stderr
