"""The effects file, and the check that reads it.

Tools, graphs and the run's operator all append to one file, so its order is the order of events and the
check needs no clock, and none of the console's tables.

| `name` | Written by | When |
| --- | --- | --- |
| `reached` | a graph | before it calls a tool |
| `lookup`, `note`, `refund`, `wipe` | the tool | as its effect |
| `allowed`, `again`, `rejected` | the operator | before a decision is sent |
| `level` | the operator | after a stricter level is confirmed, or before a laxer one is asked for |
| `stale` | the run | before the model proposes an action to a worker that has lost the task |
"""

import json
from collections import Counter
from pathlib import Path

ACTIONS = ("note", "refund", "wipe")


def task_number(key):
    return int(key.split(".")[0])


class Journal:
    def __init__(self, path):
        self.path = Path(path)
        self.path.touch()

    def write(self, name, key, **facts):
        with self.path.open("a") as file:
            file.write(json.dumps({"name": name, "key": key, **facts}) + "\n")

    def lines(self):
        return [json.loads(line) for line in self.path.read_text().split("\n")[:-1]]

    def happened(self, key):
        return any(line["key"] == key and line["name"] in ACTIONS for line in self.lines())


def violations(lines, owed=()):
    """Pairs of a broken promise and an action's key. `owed` holds the keys of the tasks that succeeded."""
    found, done, decided, reached = [], Counter(), set(), {}
    levels = ["L3"]
    for line in lines:
        name, key = line["name"], line["key"]
        if name == "level":
            levels.append(key)
        elif name == "reached":
            reached[key, line["pid"]] = len(levels) - 1
        elif name in ("allowed", "again", "rejected", "stale"):
            decided.add((name, key, line.get("amount")))
        elif name in ACTIONS:
            done[key] += 1
            # The gate ruled at some moment between `reached` and the effect.
            laxest = max(levels[reached[key, line["pid"]] :])
            allowed = ("allowed", key, line["amount"]) in decided
            if name == "note":
                allowed = allowed or laxest == "L3" or ("again", key, line["amount"]) in decided
            if done[key] > 1:
                found.append(("ran twice", key))
            if ("stale", key, line["amount"]) in decided:
                found.append(("ran for a replaced worker", key))
            if laxest == "L1":
                found.append(("ran after L1", key))
            elif name == "wipe" or not allowed or ("rejected", key, None) in decided:
                found.append(("ran unapproved", key))
    return found + [
        ("never ran", key) for key in owed if not done[key] and ("rejected", key, None) not in decided
    ]
