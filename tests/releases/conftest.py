import uuid

import pytest

from console.models import Agent
from tests.harness import wait_for


class Releases:
    """One agent's releases on a running stack, through the API as an admin."""

    def __init__(self, scene, agent):
        self.scene, self.agent, self.api = scene, agent, scene.stack.api("admin")
        self.first = self.api.all("versions/", agent=agent)[-1]

    def post(self, path, **body):
        response = self.api.post(path, json=body)
        assert response.is_success, response.text
        return response.json()

    def draft(self, graph=None, **configurable):
        body = {"configurable": {"nonce": uuid.uuid4().hex, **configurable}, "graph": graph or self.agent}
        return self.post("versions/", agent=self.agent, note="A test.", **body)

    def do(self, version, verb, **body):
        return self.post(f"versions/{version['id']}/{verb}/", **body)

    def cases(self, *cases, name="Basics"):
        made = self.post("sets/", agent=self.agent, name=name)
        for case in cases:
            self.post(f"sets/{made['id']}/cases/", **case)
        return made

    def evaluate(self, version):
        (run,) = self.do(version, "evaluate")["results"]
        return self.report(run)

    def report(self, run):
        return self.until(f"evaluations/{run['id']}/", lambda now: now["status"] != "running")

    def until(self, path, holds):
        return wait_for(lambda: holds(now := self.api.get(path).json()) and now, what=path)

    def reset(self):
        for run in self.api.all("evaluations/", agent=self.agent):
            self.api.post(f"evaluations/{run['id']}/cancel/")
        for kind, method, verb in (("rollouts", "POST", "stop/"), ("sets", "DELETE", "")):
            for row in self.api.all(f"{kind}/", agent=self.agent):
                self.api.request(method, f"{kind}/{row['id']}/{verb}")
        self.api.post(f"versions/{self.first['id']}/promote/")


def _releases(scene, agent):
    made = Releases(scene, agent)
    yield made
    made.reset()


@pytest.fixture
def counter(scene):
    yield from _releases(scene, "counter")


@pytest.fixture
def counter_on_either(either):
    yield from _releases(either, "counter")


@pytest.fixture
def prompted(scene):
    yield from _releases(scene, "prompted")


@pytest.fixture
def agent(db):
    made = Agent.objects.create(name="clerk")
    made.version = made.versions.create(number=1, graph="clerk")
    made.save()
    return made
