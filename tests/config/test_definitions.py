import json

import pytest

from console.actions.agents.mcp_servers import import_servers
from console.actions.agents.versions import put_in_service
from console.errors import Invalid
from console.formats.yaml_tree import BadFile
from console.models import Agent, AuditEntry, McpServer
from console.policy.mcp_names import tool_names
from console.queries.access import SYSTEM
from console.queries.mcp_servers import config_of
from tests.harness.config_files import TEAM_YAML, applied_changes, current_definition

pytestmark = pytest.mark.django_db

CLIENTS_FILE = {
    "globalShortcut": "",
    "mcpServers": {
        "files": {
            "command": "npx",
            "args": ["-y", "files 📁", 8080],
            "env": {"KEY": "hunter2hunter2"},
            "autoApprove": [],
        },
        "remote": {"type": "sse", "serverUrl": "https://mcp.example/v1?key=hunter2hunter2"},
        "old": {"command": "old", "disabled": True},
    },
}


def test_applying_again_changes_nothing_and_a_change_keeps_what_it_does_not_mention():
    applied_changes(TEAM_YAML)
    assert applied_changes(TEAM_YAML) == []
    applied_changes("agents: {clerk: {prompt: {boundaries: No refunds.}}}")
    assert current_definition("clerk")["prompt"]["use"] == "house"
    schema = current_definition("clerk")["output"]["json_schema"]
    assert (schema["additionalProperties"], schema["properties"]["n"]["enum"]) == (False, [1, "2"])


def test_a_library_prompt_reaches_its_agents_and_their_teams_as_new_versions():
    applied_changes(TEAM_YAML)
    first = Agent.objects.get(name="clerk").version
    applied_changes("prompts: {house: Be kind.}")
    assert current_definition("boss")["team"]["clerk"]["library"]["role"] == "Be kind."
    first.refresh_from_db()
    put_in_service(first, actor=SYSTEM)
    assert current_definition("boss")["team"]["clerk"]["library"]["role"] == "Be brief."


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("agents: {new: {prompt: {input: Text.}}}", "needs a role"),
        ("agents: {new: {prompt: Hi., mcp_servers: [nowhere]}}", "no MCP server “nowhere”"),
        ("agents: {new: {prompt: Hi., pattern: debate, members: [clerk]}}", "needs 2 or more members"),
        ("agents: {new: {prompt: Hi., pattern: supervisor, members: [boss]}}", "cannot join a team"),
        ("agents: {new: {prompt: Hi., output: {json_schema: {type: thing}}}}", "should be a JSON Schema"),
        ("agents: {new: {model: big}}", "defined here with a prompt"),
        ("prompts: {house: remove}", "still used by “clerk”"),
        ("mcp_servers: {new: {args: [a]}}", "either a command or a url"),
    ],
)
def test_a_bad_definition_names_the_cause_and_changes_nothing(text, cause):
    applied_changes(TEAM_YAML)
    with pytest.raises((Invalid, BadFile), match=cause):
        applied_changes(text)
    assert Agent.objects.count() == 2


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(CLIENTS_FILE),
        f"// My servers\n{json.dumps(CLIENTS_FILE, indent=2)}",
        "\ufeff" + json.dumps(CLIENTS_FILE, indent="\t").replace("\n", "\r\n"),
        json.dumps(CLIENTS_FILE, indent=2).replace('"mcpServers": {', '"servers": {\n  // Mine\n')[:-2]
        + ",\n}",
    ],
)
def test_another_programs_file_of_servers_is_applied_as_it_is_and_its_secrets_are_encrypted(text):
    applied_changes(text)
    files, remote = McpServer.objects.all()
    assert config_of(remote).sse
    assert config_of(files).args == ["-y", "files 📁", "8080"]
    assert (config_of(remote).url, remote.where) == (
        "https://mcp.example/v1?key=hunter2hunter2",
        "https://mcp.example",
    )
    assert "hunter2" not in str([*McpServer.objects.values(), *AuditEntry.objects.values()])


@pytest.mark.parametrize(
    "server", [{"command": "sh"}, {"url": "https://a.example", "headers": {"A": "${SECRET_KEY}"}}]
)
def test_a_browser_names_neither_code_nor_variables(admin, server):
    with pytest.raises(Invalid, match="only the command “apply”"):
        import_servers({"mcpServers": {"fine": {"url": "https://b.example"}, "bad": server}}, actor=admin)
    assert not McpServer.objects.exists()


def test_tools_that_would_share_a_name_do_not():
    tools = [("a", "x.y"), ("a", "x_y"), ("b", "give_up"), ("b", "查询"), ("b", "删除"), ("c", "plain")]
    names = tool_names(tools, ["give_up"])
    assert len({*names.values(), "give_up"}) == 7
    assert (names["c", "plain"], names["b", "give_up"]) == ("plain", "b__give_up")
