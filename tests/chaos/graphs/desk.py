"""One agent in six styles. Each writes `reached` before it calls a tool, and the tool writes its effect.

Two of them change with each release, in ways that make a waiting task start over.
"""

import asyncio
import json
import os
import time
from contextlib import suppress

import httpx
import release
from langchain.agents import create_agent
from langchain.agents.middleware import before_model, wrap_tool_call
from langchain_core.messages import convert_to_messages
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition


def write(name, key, **facts):
    with open(os.environ["EFFECTS_FILE"], "a") as file:
        file.write(json.dumps({"name": name, "key": key, "pid": os.getpid(), **facts}) + "\n")


client = httpx.Client(base_url=os.environ["SERVICE_URL"], timeout=60)


def send(name, args, by):
    headers = {"Pid": str(os.getpid()), "By": by}
    client.request("GET" if name == "lookup" else "POST", f"/{name}", json=args, headers=headers)


def slow_tool(name):
    @tool(name, description="Do something that can be counted.")
    def act(key: str, amount: int) -> str:
        if os.environ.get("TOOLS_CALL_SERVICE"):
            send(name, {"key": key, "amount": amount}, by="tool")
            return "done"
        # Time on both sides, so that a kill leaves some actions done and unrecorded, and some not done.
        time.sleep(0.05)
        write(name, key, amount=amount)
        time.sleep(0.1)
        return "done"

    return act


TOOLS = {name: slow_tool(name) for name in ("lookup", "note", "refund", "wipe")}
model = ChatOpenAI(model=os.environ["OPENAI_MODEL"])
bound = model.bind_tools(list(TOOLS.values()))


def reach(call):
    write("reached", call["args"]["key"])
    return TOOLS[call["name"]]


@wrap_tool_call
async def reaching(request, handler):
    reach(request.tool_call)
    return await handler(request)


prebuilt = create_agent(model, list(TOOLS.values()), middleware=[reaching])

added = before_model(name=f"added_in_{release.NUMBER}")(lambda state, runtime: None)
helper = create_agent(model, list(TOOLS.values()), middleware=[reaching, added])
delegating = StateGraph(MessagesState).add_node("helper", helper).add_edge(START, "helper").compile()


def whole_loop(state):
    """With no checkpoint between its calls, only the ledger keeps them from being made again."""
    messages = list(state["messages"])
    while (reply := bound.invoke(messages)).tool_calls:
        messages += [reply, *(reach(call).invoke(call) for call in reply.tool_calls)]
    return {"messages": [reply]}


one_node = StateGraph(MessagesState).add_node(whole_loop).add_edge(START, "whole_loop").compile()


async def think(state):
    first, *rest = [chunk async for chunk in bound.astream(state["messages"])]
    return {"messages": [sum(rest, first)]}


async def tools(state):
    calls = state["messages"][-1].tool_calls
    return {"messages": await asyncio.gather(*(reach(call).ainvoke(call) for call in calls))}


streaming = StateGraph(MessagesState).add_node(think).add_node(tools).add_edge(START, "think")
streaming.add_conditional_edges("think", tools_condition).add_edge("tools", "think")


def by_requests(state):
    """It has no tool, and no LangChain model."""
    messages = [{"role": "user", "content": state["messages"][0].text}]
    while True:
        asked = client.post(
            f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
            json={"model": "scripted", "messages": messages},
        )
        if not (reply := asked.json()["choices"][0]["message"]).get("tool_calls"):
            return {"messages": [("ai", reply["content"])]}
        messages.append(reply)
        for call in (each["function"] for each in reply["tool_calls"]):
            write("reached", (args := json.loads(call["arguments"]))["key"])
            with suppress(httpx.RequestError):  # It was refused.
                send(call["name"], args, by="request")


plain_http = StateGraph(MessagesState).add_node(by_requests).add_edge(START, "by_requests").compile()


@task(name=f"model_step_{release.NUMBER}")
def model_step(messages):
    return bound.invoke(messages)


@task(name=f"tool_step_{release.NUMBER}")
def tool_step(call):
    return reach(call).invoke(call)


@entrypoint()
def functional(inputs):
    messages = convert_to_messages(inputs["messages"])
    while (reply := model_step(messages).result()).tool_calls:
        messages += [reply, *(step.result() for step in [tool_step(call) for call in reply.tool_calls])]
    return {"messages": [reply]}
