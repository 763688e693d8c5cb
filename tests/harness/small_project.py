"""A project that a test writes, and changes while it runs."""

import json
import shutil

from tests.harness import GRAPHS

SOURCE = """
import os
from kit import one_node, refund, request, say, slow_note
{imports}

@one_node
def greets(state):
    if (key := request(state)).startswith("slow"):
        slow_note.invoke({{"key": key}})
    elif key.startswith("refund"):
        refund.invoke({{"key": key, "amount": 1}})
    return say({word!r} + os.environ.get("SUFFIX", ""))
"""


def write_project(folder, word, *, graphs=("greets",), imports="", env=""):
    """Each of its graphs answers `word`."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "kit.py").exists():
        shutil.copy(GRAPHS.with_name("kit.py"), folder)
    (folder / ".env").write_text(env)
    (folder / "agent.py").write_text(SOURCE.format(word=word, imports=imports))
    listed = {"graphs": dict.fromkeys(graphs, "./agent.py:greets"), "env": ".env"}
    (folder / "langgraph.json").write_text(json.dumps(listed))
    return folder
