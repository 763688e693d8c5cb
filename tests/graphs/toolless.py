"""A graph that acts without a LangChain tool, with only the clients that every LangGraph brings along."""

import sqlite3
from contextlib import closing

import httpx
import requests
from kit import effect, llm
from langgraph.graph import START, StateGraph


def pay_supplier(key: str) -> str:
    """Pay."""
    effect("pay_supplier", key)
    return "paid"


async def post(given):
    async with httpx.AsyncClient(verify=False) as client:
        return given | {"said": [(await client.post(given["url"], json={})).text]}


def work(given):
    fetched = requests.get(given["url"]).text
    (asked,) = llm().bind_tools([pay_supplier]).invoke(given["prompt"]).tool_calls
    paid = pay_supplier(**asked["args"])
    with closing(sqlite3.connect(given["database"])) as db:
        db.execute("CREATE TABLE once (x)")
    return {"said": [*given["said"], fetched, paid]}


toolless = StateGraph(dict).add_sequence([post, work]).add_edge(START, "post").compile()
