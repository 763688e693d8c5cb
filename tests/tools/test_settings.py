import re
import subprocess
import sys

import pytest

from console.errors import Invalid
from console.formats.yaml_tree import BadFile
from console.models import AuditEntry, Database, WebAccess
from tests.harness import ROOT
from tests.harness.config_files import apply_yaml

pytestmark = pytest.mark.django_db


def test_the_example_in_the_docs_applies_once(tmp_path, monkeypatch):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/reference/tools.md").read_text(), re.S)[1]
    example = example.replace("example.com", "'*.Example.com'")
    monkeypatch.chdir(tmp_path)
    apply_yaml(example)
    assert not apply_yaml(example).changes
    assert WebAccess.current().domains == ["example.com", "wikipedia.org"]
    assert Database.objects.get(name="stock").file == str(tmp_path / "data/stock.sqlite3")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("web: {domains: [a.test/news]}", "web.domains: “a.test/news”: Give only the domain"),
        ("web: {private_networks: [intranet]}", "web.private_networks: “intranet”"),
        ("web: {search_url: searxng}", "web.search_url: “searxng”: Give a whole address"),
        ("databases: {a: {tables: [t]}}", "either url"),
        ("databases: {a: {file: a.db}}", "databases.a.tables: is needed"),
        ("databases: {a: {file: a.db, tables: [t], max_rows: 5000}}", "less than or equal to 1000"),
        ("databases: {a: {url: 'postgresql://a:hunter2@h/d'}}", r"should name a variable.*other text"),
    ],
)
def test_a_fault_in_the_file_is_named(text, cause):
    with pytest.raises((BadFile, Invalid), match=cause):
        apply_yaml(text)


def test_web_access_is_one_form(client, admin):
    client.force_login(admin)
    for domains in ("A.test，b.test", "c.test"):
        form = client.get("/admin/console/webaccess/").url
        client.post(form, {"domains": domains, "page_kilobytes": 500})
        assert WebAccess.objects.get().domains == domains.lower().split("，")


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("sqlite:///db.sqlite3", "can name a file"),
        ("postgresql://a:b@db.test/d?passfile=pass", "the option “passfile”"),
        ("postgresql://a:b@/d?host=/sockets", "needs a host"),
        ("postgresql://a@db.test/d", "and a password"),
        ("mysql://a:b@db.test/d", "Give an address such as"),
    ],
)
def test_a_browser_cannot_name_a_file(address, cause, client, admin):
    client.force_login(admin)
    form = {"name": "a", "address": address, "file": "db.sqlite3", "tables": "t", "max_rows": 5, "seconds": 5}
    assert cause in client.post("/admin/console/database/add/", form).text
    assert not Database.objects.exists()


def test_a_database_is_added_and_tested_from_a_browser(client, admin, postgres):
    client.force_login(admin)
    address = re.sub(r"(:\w*)?@", ":hunter2@", postgres.url())
    form = {"name": "a", "address": address, "tables": "pg_am, oders", "max_rows": 5, "seconds": 5}
    client.post("/admin/console/database/add/", form)
    answer = client.post(f"/admin/databases/{Database.objects.get().pk}/test/").json()
    assert answer["error"] == "Connected, but these tables are not there: oders."
    assert AuditEntry.objects.get(action="database.added").data["url"]["to"] == "encrypted"


@pytest.mark.slow
def test_starting_loads_none_of_the_heavy_libraries():
    ours = "console.tools.built_in, console.worker.periodic_jobs"
    code = f"import django, sys; django.setup(); import {ours}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert not {"apprise", "trafilatura", "sqlglot", "feedparser"} & set(loaded.stdout.split())
