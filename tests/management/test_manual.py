"""What a newcomer reads first: the command's help, the examples, and the links between the docs."""

import re
import runpy

import pytest
import yaml
from django.core.management import get_commands

from agentops import cli
from tests.harness import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


def said(monkeypatch, capsys, *arguments):
    monkeypatch.setattr("sys.argv", ["agentops", *arguments])
    cli.main()
    return capsys.readouterr().out


@pytest.mark.parametrize("arguments", [[], ["help"], ["--help"]])
def test_the_help_lists_our_commands_and_not_all_of_djangos(monkeypatch, capsys, arguments):
    listed = set(re.findall(r"^  (\w+)", said(monkeypatch, capsys, *arguments), re.M))
    ours = {name for name, app in get_commands().items() if app.startswith("console")}
    assert listed == ours | {"createsuperuser", "changepassword"}


def test_the_version_is_not_djangos(monkeypatch, capsys):
    assert said(monkeypatch, capsys, "--version").startswith("AgentOps Console ")


def test_the_example_graph_needs_only_a_key(monkeypatch):
    monkeypatch.delenv("OPENAI_MODEL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    assert "tools" in runpy.run_path(str(ROOT / "examples/refund_desk/desk.py"))["graph"].nodes


def test_the_example_server_gets_what_leads_to_the_database():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    needed = {name for name, value in services["worker"]["environment"].items() if value}
    passed = yaml.safe_load((ROOT / "examples/shop_clerk.yaml").read_text())["mcp_servers"]["shop"]["env"]
    assert {name for name in needed if not name.startswith("AGENTOPS_")} <= passed.keys()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_docs_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
