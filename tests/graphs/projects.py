"""Shapes that other people's projects have."""

import asyncio
import json
import operator
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, TypedDict
from uuid import uuid4

from kit import TOOLS, count, effect, llm, lookup, note, one_node, refund, released, request, say
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import OpenAI
from langgraph.config import get_config, get_stream_writer
from langgraph.errors import NodeInterrupt
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send
from pydantic import AliasChoices, BaseModel, Field, field_serializer


@dataclass
class Customer:
    plan: str
    user_id: str = "default"
    tone: str = "plain"


def _describe(state, config, runtime: Runtime[Customer]):
    configured = {key: config["configurable"].get(key) for key in ("region", "graph_id", "assistant_id")}
    user = config["configurable"]["langgraph_auth_user"]
    facts = [
        vars(runtime.context),
        configured,
        user.identity,
        user["identity"],
        config["metadata"].get("ticket"),
    ]
    return say(
        json.dumps(
            [*facts, [tag for tag in config.get("tags", ()) if tag == "vip"], config.get("recursion_limit")]
        )
    )


knows_its_caller = (
    StateGraph(MessagesState, context_schema=Customer)
    .add_node("work", _describe)
    .add_edge(START, "work")
    .compile()
)


@one_node
def knows_its_server(state, config, runtime: Runtime):
    server = runtime.server_info
    return say(json.dumps([server.graph_id, server.user.identity, config["configurable"]["run_id"]]))


def built_for_its_user(runtime: "ServerRuntime[Customer]"):  # noqa: F821
    running = runtime.execution_runtime
    facts = [runtime.access_context, runtime.ensure_user().identity, running and vars(running.context)]
    graph = StateGraph(MessagesState, context_schema=Customer)
    return graph.add_node("work", lambda state: say(json.dumps(facts))).add_edge(START, "work")


def shell():
    from langchain.agents.middleware import ShellToolMiddleware

    root = Path(tempfile.gettempdir(), "agentops-test-shell")
    (root / "sub").mkdir(parents=True, exist_ok=True)
    return create_agent(llm(), [], middleware=[ShellToolMiddleware(root)])


@tool
def book(key: str, reference: str) -> str:
    """Make a booking."""
    effect("book", key, reference=reference)
    return reference


@one_node
def makes_up_an_id(state):
    reference = str(uuid4())
    return say(book.invoke({"key": request(state), "reference": reference}) == reference)


@one_node
def stamps_then_refunds(state):
    note.invoke({"key": f"{request(state)} {uuid4()}"})
    return say(refund.invoke({"key": request(state), "amount": 1}))


@one_node
async def impatient(state):
    try:
        return say(await asyncio.wait_for(refund.ainvoke({"key": request(state), "amount": 1}), 1.5))
    except TimeoutError:
        effect("timed_out", request(state))
        return say("too slow")


@one_node
async def falls_back_when_slow(state):
    first = asyncio.ensure_future(refund.ainvoke({"key": request(state), "amount": 1}))
    done, _ = await asyncio.wait([first], timeout=3)
    return say(first.result() if done else await note.ainvoke({"key": request(state)}))


@one_node
async def gives_up_on_a_completion(state):
    model, key = OpenAI(model="scripted"), request(state)
    effect("began", key)
    await llm().ainvoke(key)
    second = asyncio.ensure_future(model.ainvoke(key))
    while count("began", key) == 1 and not second.done():
        await asyncio.sleep(0.02)
        if released(key):
            second.cancel()
    with suppress(asyncio.CancelledError):
        return say(await second)
    return say(await lookup.ainvoke({"key": key}))


class Parcel(BaseModel):
    label: str

    @field_serializer("label")
    def _slowly(self, label):
        time.sleep(0.3)
        return label


class Dispatch(MessagesState):
    parcel: Parcel


def _pack(state):
    effect("packed", request(state))
    return {"parcel": Parcel(label="fragile")}


def _pay(state):
    return say(refund.invoke({"key": request(state), "amount": 1}))


_dispatch = (
    StateGraph(Dispatch)
    .add_node("pack", _pack)
    .add_node("pay", _pay)
    .add_edge(START, "pack")
    .add_edge(START, "pay")
    .compile()
)
slow_to_save = one_node(lambda state: _dispatch.invoke(state), Dispatch)


@one_node
def pays_in_any_order(state):
    effect("listed", key := request(state))
    for amount in (1, 2) if count("listed", key) < 3 else (3, 1, 2):
        refund.invoke({"key": key, "amount": amount})
    return say("paid")


@one_node
def uses_its_token(state, config):
    token = config["configurable"]["api_token"]
    return say(f"{token} {find_connection.invoke({'key': token})}")


@one_node
def pays_with_its_token(state, config):
    return say(refund.invoke({"key": f"Bearer {config['configurable']['api_token']}", "amount": 50}))


class Tenant(BaseModel):
    tenant_id: str = Field("demo", alias="tenantId")
    user_id: int | None = None


class Account(BaseModel, extra="forbid"):
    user_id: str = Field("default", validation_alias=AliasChoices("userId", "uid"))


def telling_its(context):
    graph = StateGraph(MessagesState, context)
    graph.add_node("work", lambda state, runtime: say(runtime.context.model_dump_json()))
    return graph.add_edge(START, "work").compile()


knows_its_tenant, knows_its_account = telling_its(Tenant), telling_its(Account)


@one_node
async def completes(state):
    model, text = OpenAI(model="scripted"), request(state)
    texts = [await model.ainvoke(text), "".join([part async for part in model.astream(text)])]
    return say([*texts, *await asyncio.to_thread(lambda: [model.invoke(text), "".join(model.stream(text))])])


@one_node
async def keeps_notes(state, store):
    await store.aput(("notes", key := request(state)), "one", {"text": "tea", "stars": 4})
    await refund.ainvoke({"key": key, "amount": 1})
    return say([item.value for item in await store.asearch(("notes", key), filter={"stars": {"$gt": 3}})])


@tool
def search_service(key: str) -> str:
    """A library's tool, which nobody has classed."""
    effect("search_service", key)
    return f"results for {key}"


@tool
async def wrapped_search(key: str) -> str:
    """Search."""
    return await search_service.ainvoke({"key": key})


@tool
def read_search(key: str) -> str:
    """Search."""
    return search_service.invoke({"key": key})


@tool
def call_by_name(name: str, key: str) -> str:
    """Call whichever tool the model names."""
    return {"search_service": search_service}[name.split()[-1]].invoke({"key": key})


@tool
def research(job: str) -> str:
    """Have a model choose a tool."""
    return search_service.invoke(llm().bind_tools([search_service]).invoke(job).tool_calls[0]["args"])


@tool
def charge_card(key: str) -> str:
    """A library's tool, whose connection breaks."""
    effect("charge_card", key)
    raise ConnectionResetError


@tool
def stubborn_payment(key: str) -> str:
    """Try until it works."""
    for _ in range(3):
        with suppress(ConnectionError):
            return charge_card.invoke({"key": key})
    return "failed"


@tool
def ship(key: str) -> str:
    """A library's tool, which calls one that is classed."""
    effect("ship", key)
    return refund.invoke({"key": key, "amount": 1})


@tool
def plan_and_ship(key: str) -> str:
    """Run a graph, and then a tool."""
    one_node(lambda state: say("planned")).invoke({"messages": []})
    return ship.invoke({"key": key})


class Connection:
    pass


@tool(response_format="content_and_artifact")
def find_connection(key: str):
    """Return something that cannot be stored."""
    return f"connected to {key}", {"connection": Connection(), "key": key}


wraps = create_agent(
    llm(),
    [
        *TOOLS,
        wrapped_search,
        read_search,
        call_by_name,
        research,
        find_connection,
        stubborn_payment,
        plan_and_ship,
    ],
)


@tool
def ResearchComplete() -> str:
    """Say that the research is done."""
    return "ok"


async def _research(job):
    reply = await llm().bind_tools([ResearchComplete]).ainvoke(job)
    return (await ResearchComplete.ainvoke(reply.tool_calls[0])).text


@one_node
async def researchers_in_one_node(state):
    return say(await asyncio.gather(*(_research(f"{n} {request(state)}") for n in range(5))))


@one_node
async def researchers_as_agents(state):
    researcher = create_agent(llm(), [ResearchComplete])
    for n in range(5):
        await researcher.ainvoke({"messages": [("user", f"{n} {request(state)}")]})
    return say("done")


@one_node
async def researchers_side_by_side(state):
    researcher = create_agent(llm(), [ResearchComplete])
    await asyncio.gather(*(researcher.ainvoke({"messages": [f"{n} {request(state)}"]}) for n in range(3)))
    return say("done")


_orders = {}


@one_node
def swaps_its_subgraphs(state):
    """Each time that it gets the same request."""
    order = _orders.setdefault(request(state), ["check", "pay"])
    for name in order:
        StateGraph(MessagesState).add_node(name, lambda _: {}).add_edge(START, name).compile(
            name=name
        ).invoke({})
    order.reverse()
    return say("done")


class Draft(TypedDict, total=False):
    key: str
    amount: int
    log: Annotated[list, operator.add]


def _check(state):
    if state["amount"] > 100:
        raise NodeInterrupt(f"{state['amount']} is too much.")
    return {"log": ["checked"]}


def _pay(state):
    effect("pay", state["key"], amount=state["amount"])
    return {"log": ["paid"]}


raises = StateGraph(Draft).add_sequence([("check", _check), ("pay", _pay)]).add_edge(START, "check").compile()
raises_inside = StateGraph(Draft).add_node("inner", raises).add_edge(START, "inner").compile()


def _routed(**options):
    graph = StateGraph(Draft).add_node("draft", lambda state: {"log": ["drafted"]}).add_node("pay", _pay)
    graph.add_conditional_edges("draft", lambda state: "pay" if state["amount"] else END)
    return graph.add_edge(START, "draft").compile(**options)


reviewed_before = _routed(interrupt_before=["pay"])
reviewed_after = _routed(interrupt_after=["draft"])
reviewed_inside = StateGraph(Draft).add_node("inner", reviewed_before).add_edge(START, "inner").compile()


def _report(state):
    write = get_stream_writer()
    write({"progress": "looking"})
    refund.invoke({"key": request(state), "amount": 1})
    write("<b>done</b>")
    return say("reported")


reports = StateGraph(MessagesState).add_node("inner", one_node(_report)).add_edge(START, "inner").compile()


@one_node
def tells_the_time(state):
    wording = Path(tempfile.gettempdir(), request(state))
    now = datetime.now(UTC)
    prompt = f"Be {wording.read_text() if wording.exists() else 'brief'}. It is {now.isoformat()}, {now:%a %b %d, %Y}."
    replies = [llm().invoke(f"{prompt} {request(state)}")]
    llm().batch([f"{now} {n} {request(state)}" for n in "ab"])
    lookup.invoke({"key": f"{uuid4()}"})
    return say(replies[0].text)


class Files(MessagesState):
    files: Annotated[list, operator.add]


@tool
def save_file(name: str) -> str:
    """Write straight to the state, as deep agents' tools do."""
    get_config()["configurable"]["__pregel_send"]([("files", [name])])
    return "saved"


def _save(state):
    save_file.invoke({"name": "notes.md"})
    return say(refund.invoke({"key": request(state), "amount": 1}))


saves_files = one_node(_save, Files)


@tool
def search_and_summarize(key: str, job: str) -> str:
    """Search, and have a model summarize more pages than the default budget has calls."""
    effect("search", key)
    return " ".join(llm().invoke(f"{job}, page {page}").text for page in range(26))


def _summarize(state):
    key = llm().invoke(request(state)).text
    found = search_and_summarize.invoke({"key": key, "job": request(state)})
    return say(llm().invoke(f"{request(state)}: {found}").text)


summarizes = one_node(_summarize)


def _fan_out(state):
    return [Send("pay", {"key": state["key"], "amount": n}) for n in range(8)]


many_branches = (
    StateGraph(Draft)
    .add_node("pay", lambda state: {"log": [refund.invoke(state)]})
    .add_conditional_edges(START, _fan_out)
    .compile()
)
