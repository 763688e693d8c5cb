"""A graph that runs its input in a shell. The result goes to a file, since the console masks what it stores."""

import json
import os
import subprocess

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph


@tool
def shell(key: str, command: str) -> str:
    """Run a command."""
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    facts = {"pid": os.getpid(), "code": done.returncode, "output": done.stdout.decode(errors="replace")}
    with open(os.environ["EFFECTS_FILE"], "a") as file:
        file.write(json.dumps({"name": "shell", "key": key, **facts}) + "\n")
    return "done"


@tool
def refund() -> str:
    """Give money back."""
    return "refunded"


def work(state):
    text = state["messages"][-1].text
    if text == "refund":
        answer = refund.invoke({})
    elif text.startswith("script-"):
        answer = ChatOpenAI(model="scripted").invoke(text).text
    else:
        key, _, command = text.partition(" ")
        answer = shell.invoke({"key": key, "command": command})
    return {"messages": [("ai", answer)]}


graph = StateGraph(MessagesState).add_node(work).add_edge(START, "work").compile()
