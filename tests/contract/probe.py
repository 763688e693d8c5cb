"""Copied into a project: a graph that describes its environment, and a record of each seam that is reached."""

import json
import sys
from importlib.metadata import version
from importlib.util import find_spec

from kit import effect, one_node, say

seams = {
    f"{owner.__name__}.{name}": getattr(owner, name)
    for owner, name, _ in sys.modules["agentops_console.runner.seams"].SEAMS
    if hasattr(owner, name)
}
reached = set()


def record_first_use(name, wrapped):
    # Inside the seam, so that LangChain and LangGraph hold the very functions that they do in production.
    cell = wrapped.__closure__[wrapped.__code__.co_freevars.index("wrapper")]
    wrapper = cell.cell_contents

    def recording(*args, **kwargs):
        if name not in reached:
            reached.add(name)
            effect("seam", name)
        return wrapper(*args, **kwargs)

    cell.cell_contents = recording


for seam in seams.items():
    record_first_use(*seam)


@one_node
def graph(state):
    found = [name for name in ("django", "celery", "psycopg", "console") if find_spec(name)]
    return say(json.dumps({"langgraph": version("langgraph"), "importable": found, "seams": list(seams)}))
