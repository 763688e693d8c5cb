"""A model that is offered plain functions and provider-side tools."""

import os
from typing import Annotated

import openai
from acts import confirm
from langchain_core.tools import InjectedToolArg
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from pydantic import BaseModel
from ways import by_requests


def pay(amount: int, given: Annotated[dict, InjectedToolArg]) -> str:
    """Pay a supplier."""
    return by_requests(given | {"send": {"json": {"amount": amount}}})


class Ship(BaseModel):
    """Ship an order."""

    order: int


class Verdict(BaseModel):
    """An output schema."""

    fine: bool


def model(given):
    if given.get("provider") == "anthropic":
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(
            model="claude-sonnet-4-5", base_url=given["models"], api_key="k", **given["built"]
        )
    if given.get("provider") == "gemini":
        from langchain_google_genai import ChatGoogleGenerativeAI

        return ChatGoogleGenerativeAI(model="gemini-2.5-flash", base_url=given["models"], api_key="k")
    return ChatOpenAI(model=os.environ["OPENAI_MODEL"], **given.get("built", {}))


def ask(given):
    if given.get("structured"):
        verdict = (
            model(given).with_structured_output(Verdict, method="function_calling").invoke(given["prompt"])
        )
        return given | {"said": verdict.fine, "calls": []}
    if given.get("provider") == "sdk":
        request = {"model": "gpt-4.1", "input": given["prompt"], "tools": given["tools"]}
        reply = openai.OpenAI().responses.create(**request, stream=bool(given.get("stream")))
        reply = [*reply][-1].response if given.get("stream") else reply
        return given | {
            "said": reply.output_text,
            "calls": [],
            "blocks": [each.type for each in reply.output],
        }
    reply = model(given).bind_tools(given.get("tools", [pay, Ship])).invoke(given["prompt"])
    if given.get("answers"):
        answer = {
            "type": "mcp_approval_response",
            "approve": True,
            "approval_request_id": next(each["id"] for each in reply.content if each["type"] != "text"),
        }
        reply = model(given).bind_tools(given["tools"]).invoke([given["prompt"], reply, ("user", [answer])])
    kinds = [block["type"] for block in reply.content] if isinstance(reply.content, list) else []
    return given | {"said": reply.text, "calls": reply.tool_calls, "blocks": kinds}


def dispatch(given):
    done = [
        pay(**each["args"], given=given) if each["name"] == "pay" else "shipped" for each in given["calls"]
    ]
    if given.get("pause"):
        confirm.invoke({"key": given["key"]})
    return {"said": done[0] if done else given["said"], "blocks": given.get("blocks")}


offers = StateGraph(dict).add_sequence([ask, dispatch]).add_edge(START, "ask").compile()
