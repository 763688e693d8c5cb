"""LangGraph's JavaScript SDK, as published. The scenarios are in js/scenarios.mjs."""

import json
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.harness import program, wait_for
from tests.harness.model import Raw, call, chunk
from tests.harness.processes import Process, clean_env

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def scenarios(tmp_path_factory):
    """A copy of the scenarios, beside the packages that they import."""
    npm = program("npm", install="npm")
    folder = tmp_path_factory.mktemp("javascript") / "js"
    shutil.copytree(Path(__file__).with_name("js"), folder)
    command = [npm, "ci", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder / "scenarios.mjs"


def bad_draft(seen):
    yield chunk({"role": "assistant", "content": "Bad draft"})
    wait_for(seen.exists, what="the client to show the draft")
    yield chunk({}, "stop")


def test_every_scenario_passes(scenarios, server, model, tmp_path):
    order = uuid.uuid4().hex
    prompts = {
        "tuples": model.script(call("lookup", order="7"), "It is on its way."),
        "threadStream": model.script(call("lookup", order="7"), "It is on its way."),
        "interrupt": model.script(call("refund", order=order), "It is refunded."),
    }
    if server.stack:
        prompts["retried"] = model.script(lambda body: Raw(bad_draft(tmp_path / "seen")), "A good one")
    settings = {"url": server.url, "key": server.key, "prompts": prompts, "order": order}
    env = clean_env(SETTINGS=json.dumps(settings | {"folder": str(tmp_path)}), NO_COLOR=1)
    command = [program("node", install="nodejs"), "--test-reporter=spec", "--test-force-exit", scenarios]

    node = Process(command, tmp_path / "node.log", env=env).start(wait=False)
    try:
        assert node.wait(150) == 0, node.log()
    finally:
        node.kill()
    assert server.refunds(order) == 1
