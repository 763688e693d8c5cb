"""What another program's file says of a server holds, or the server does not start."""

import json

import pytest

from tests.harness import wait_for
from tests.harness.defined_agents import RECORDS_SERVER, definition_of, offered_tools
from tests.harness.model import call

pytestmark = pytest.mark.slow


def imported(scene, tmp_path, **entry):
    """An agent with one server, whose name it has too."""
    file, name = tmp_path / ".vscode" / "mcp.json", f"s{scene.key}"
    file.parent.mkdir()
    file.write_text(
        json.dumps(
            {"servers": {name: {"command": "python", "args": [str(RECORDS_SERVER), "records"], **entry}}}
        )
    )
    done = scene.stack.manage("apply", str(file))
    assert done.returncode == 0, done.stderr
    return name


def test_tools_that_are_switched_off_are_not_offered_and_the_env_file_is_read(scene, tmp_path):
    (tmp_path / ".env").write_text(f"EFFECTS_FILE='{scene.stack.env['EFFECTS_FILE']}'\n")
    filters = {
        "includeTools": ["find", "write", "crash"],
        "disabledTools": ["write"],
        "excludeTools": ["crash"],
    }
    name = imported(scene, tmp_path, envFile="${workspaceFolder}/.env", **filters)
    scene.stack.apply({"agents": {name: definition_of("Find.", mcp_servers=[name], tools={"find": "read"})}})
    scene.answer(scene.start(name, call("find", key=scene.key), "Found."))
    assert set(offered_tools(scene.requests()[0])) & {"find", "write", "crash", "fail"} == {"find"}
    assert len(scene.effects()) == 1


@pytest.mark.parametrize(
    ("entry", "cause"), [({"cwd": "gone"}, "Its folder"), ({"envFile": "gone"}, "Its env_file")]
)
def test_a_server_whose_folder_or_env_file_is_missing_does_not_start(scene, tmp_path, entry, cause):
    name = imported(scene, tmp_path, **entry)
    probes = (
        "SELECT error FROM console_mcpprobe p JOIN console_mcpserver s ON s.id = server_id WHERE name = %s"
    )
    ((error,),) = wait_for(lambda: scene.stack.query(probes, [name]), what="a probe")
    scene.stack.query("DELETE FROM console_mcpprobe")
    scene.stack.apply({"mcp_servers": {name: "remove"}})
    assert cause in error
    assert "gone, does not exist" in error
