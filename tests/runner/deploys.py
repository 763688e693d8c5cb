"""A project of planned graphs, and an operator who sees its tasks through a deploy."""

import json
from collections import Counter
from pathlib import Path

from tests.harness.stack import Stack

GRAPHS = Path(__file__).parents[1] / "graphs"
SOURCE = """
import json, pathlib
from plans import build

plans = {plans}
globals().update({{name: build(plan) for name, plan in plans.items()}})
"""
RISKS = {"note": {"risk": "write"}, "refund": {"risk": "risky"}, "delegate": {"risk": "read"}}


def step(kind, name, *parts, **more):
    """An action's key is its first name."""
    return {"kind": kind, "name": name, **({"parts": list(parts)} if parts else {"key": name}), **more}


def walk(plan):
    yield plan
    for part in plan.get("parts", ()):
        yield from walk(part)


def keys(plan):
    return [each["key"] for each in walk(plan) if "key" in each]


def sketch(plan):
    inside = f"({', '.join(map(sketch, plan['parts']))})" if "parts" in plan else ""
    return f"{plan['name']}:{plan['kind']}{'+' * len(plan.get('middleware', ()))}{inside}"


class Deploys:
    """With `in_source` off, the plans are in a file of settings, and the Python files never change."""

    def __init__(self, folder, plans, *, in_source=True):
        self.project, self.in_source = folder / "project", in_source
        self.project.mkdir()
        self._write(plans)
        env = {"AGENTOPS_GRAPHS": self.project / "langgraph.json", "PYTHONDONTWRITEBYTECODE": 1}
        self.stack = Stack(folder / "stack", env=env)
        self.names = list(plans)

    def __enter__(self):
        self.stack.__enter__()
        self.api = self.stack.api()
        self.stack.apply({"agents": {name: {"tools": RISKS} for name in self.names}}, load=False)
        return self

    def __exit__(self, *error):
        return self.stack.__exit__(*error)

    def deploy(self, plans):
        self._write(plans)
        self.stack.restart()

    def made(self):
        return Counter(each["key"] for each in self.stack.effects())

    def approvals(self, task):
        self.api.until(task, "waiting")
        return self.api.all("approvals/", task=task["id"], status="pending")

    def finish(self, task):
        """Approves each action, but answers for one that has happened. Returns the task and its approvals."""
        approvals = []
        while (now := self.api.until(task, "waiting", "succeeded", "failed"))["status"] == "waiting":
            for approval in self.approvals(task):
                approvals.append(approval | {"repeat": approval["args"].get("key") in self.made()})
                decision = (
                    ("respond", {"message": "Done before."}) if approvals[-1]["repeat"] else ("approve", {})
                )
                assert self.api.decide(approval, decision[0], **decision[1]).status_code == 200
        return now, approvals

    def _write(self, plans):
        (self.project / "plans.json").write_text(json.dumps(plans))
        read = 'json.loads(pathlib.Path("plans.json").read_text())'
        (self.project / "graphs.py").write_text(SOURCE.format(plans=plans if self.in_source else read))
        graphs = {name: f"./graphs.py:{name}" for name in plans}
        config = {"dependencies": [".", str(GRAPHS)], "graphs": graphs}
        (self.project / "langgraph.json").write_text(json.dumps(config))
