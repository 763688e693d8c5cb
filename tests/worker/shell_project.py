"""Projects whose one graph has a shell tool."""

import json
import shutil
import uuid
from pathlib import Path
from types import SimpleNamespace


def make_project(folder, **variables):
    """Its graph has the folder's name. `variables` go into its .env."""
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("shell") / "shell.py", folder)
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    described = {"dependencies": ["."], "graphs": {folder.name: "./shell.py:graph"}, "env": ".env"}
    (folder / "langgraph.json").write_text(json.dumps(described))
    return folder


def allow_shell(stack):
    stack.query("UPDATE console_toolrule SET risk = 'write', timeout = 60 WHERE name = 'shell'")
    return stack


def run_in_shell(stack, graph, command):
    """Gives the command's `code` and `output`, and the runner's `pid`."""
    key, api = uuid.uuid4().hex, stack.api()
    api.until(api.submit(graph, f"{key} {command}"), "succeeded")
    return SimpleNamespace(**next(each for each in stack.effects() if each["key"] == key))


def variables_of(stack, graph):
    return dict(entry.split("=", 1) for entry in run_in_shell(stack, graph, "env -0").output.split("\0")[:-1])
