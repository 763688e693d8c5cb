import shutil
import uuid
from pathlib import Path

import pytest

from tests.effects.services import World
from tests.harness.scene import Scene
from tests.harness.stack import LET_GO, Stack


def pytest_itemcollected(item):
    if "letting_go" in item.fixturenames:  # A second stack, which its tests restart.
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="package")
def world(postgres):
    with World(postgres.start()) as running:
        yield running


def _running(folders, mode, world, env):
    """Each has a copy of the project, whose graphs write into its folder."""
    folder = folders.mktemp(f"effects-{mode}")
    project = shutil.copytree(Path(__file__).with_name("project"), folder / "project")
    world.add_folder(project / "data")
    with Stack(folder, mode, env=env | {"AGENTOPS_GRAPHS": project, "SERVICE_URL": world.url}) as stack:
        yield stack


@pytest.fixture(scope="package")
def keeping(tmp_path_factory, world, model_server):
    yield from _running(tmp_path_factory, "embedded", world, model_server.env)


@pytest.fixture(scope="package")
def letting_go(tmp_path_factory, world, model_server):
    env = model_server.env | LET_GO | {"AGENTOPS_LEASE_SECONDS": 5}
    yield from _running(tmp_path_factory, "production", world, env)


class Trial(Scene):
    """Tasks that act on the world. Each has a key of its own."""

    def __init__(self, stack, model, world, scratch):
        super().__init__(stack.start(), model)
        self.world, self.scratch, self.keys = world, scratch, {}

    def given(self, way="", *, answer=None, path="", **more):
        key = self.key = uuid.uuid4().hex[:10]
        if answer:
            self.world.answers[key] = answer
        postgres, scratch = self.world.postgres.url(self.world.database), str(self.scratch / key)
        places = {"smtp": self.world.smtp.port, "postgres": postgres, "models": self.model.root}
        return {
            "way": way,
            "key": key,
            "url": f"{self.world.url}/{key}{path}",
            "scratch": scratch,
            **places,
            **more,
        }

    def submit(self, way="", *, agent="acts", mode="live", replies=(), **more):
        if replies:
            self.prompt = more["prompt"] = self.model.script(*replies)
        task = self.api.submit(agent, self.given(way, **more), mode=mode)
        self.keys[task["id"]] = self.key
        return task

    def count(self, task):
        return self.world.count(self.keys[task["id"]])

    def received(self):
        return self.world.received.get(self.key, [])

    def said(self, task):
        return self.api.until(task, "succeeded")["output"]["said"]

    def classes(self, agent="acts", kind="tool", **risks):
        """For calls that have been seen."""
        for name, risk in risks.items():
            self.stack.query(
                "UPDATE console_toolrule SET risk = %s WHERE name = %s AND kind = %s "
                "AND agent_id = (SELECT id FROM console_agent WHERE name = %s)",
                [risk, name, kind, agent],
            )

    def rules(self, agent):
        rows = "SELECT r.name, r.risk FROM console_toolrule r JOIN console_agent a ON a.id = r.agent_id "
        return dict(self.stack.query(f"{rows} WHERE a.name = %s AND r.kind = 'tool'", [agent]))

    def touches(self, agent):
        rows = "SELECT t.source, t.name, target, writes FROM console_touch t JOIN console_agent a ON a.id = agent_id"
        return {(*row[:3], bool(row[3])) for row in self.stack.query(f"{rows} WHERE a.name = %s", [agent])}

    def reset(self):
        self.api.reset_levels()
        self.stack.query("DELETE FROM console_argumentrule")
        self.stack.query(
            "UPDATE console_toolrule SET risk = '' WHERE name NOT LIKE %s AND via != %s",
            ["GET %", "provider"],
        )
        self.stack.query("UPDATE console_toolrule SET risk = '' WHERE name LIKE %s", ["mcp %"])


def _trial(stack, model, world, tmp_path):
    yield (made := Trial(stack, model, world, tmp_path))
    made.reset()


@pytest.fixture
def trial(keeping, model, world, tmp_path):
    yield from _trial(keeping, model, world, tmp_path)


@pytest.fixture
def let_go(letting_go, model, world, tmp_path):
    yield from _trial(letting_go, model, world, tmp_path)
