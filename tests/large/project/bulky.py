"""Graphs with large values and long histories."""

import base64
import hashlib
import os
import random
import struct
import zlib
from typing import Any, TypedDict

from kit import effect, llm, one_node, request
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from mcp import ClientSession

SIZE = 600_000


def png(noise):
    """In base64. It is 400 pixels wide."""
    rows = [b"\0" + noise[n : n + 1200] for n in range(0, len(noise), 1200)]
    header = b"IHDR" + struct.pack(">IIBBBBB", 400, len(rows), 8, 2, 0, 0, 0)
    chunks = (header, b"IDAT" + zlib.compress(b"".join(rows)), b"IEND")
    body = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + body).decode()


def made(kind, key):
    noise = random.Random(key).randbytes(SIZE // 2)
    if kind == "cycle":
        looped = {"name": key}
        looped["left"] = looped["right"] = looped
        return looped
    return {
        "text": lambda: f"The report begins. {noise.hex()} It ends.",
        "secret": lambda: (
            f"{noise.hex()} {os.environ['SHOP_KEY']} {os.environ['FIRST']}{os.environ['SECOND']}"
        ),
        "rows": lambda: [{"id": n, "code": noise[n * 30 : n * 30 + 30].hex()} for n in range(SIZE // 60)],
        "nested": lambda: {"page": 1, "parts": [noise.hex()[: SIZE // 2], noise.hex()[SIZE // 2 :]]},
        "documents": lambda: [Document(noise[n : n + 1000].hex()) for n in range(0, SIZE // 2, 1000)],
        "bytes": lambda: noise + noise[::-1],
        "image": lambda: [{"type": "image", "base64": png(noise), "mime_type": "image/png"}],
        "image_url": lambda: [
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png(noise)}"}}
        ],
        "small_image": lambda: [
            {"type": "image", "base64": png(noise[:60_000]), "mime_type": "image/png"},
            {"type": "text", "text": "The chart of March."},
        ],
        "small_image_url": lambda: [
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png(noise[:60_000])}"}},
            {"type": "text", "text": "The chart of March."},
        ],
        "huge": lambda: "x" * (129 << 20),
        "lookalike": lambda: key,
    }[kind]()


def checksum(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()


@tool
def fetch(kind: str, key: str) -> Any:
    """Fetch something large."""
    effect("fetch", key)
    return made(kind, key)


@tool
def upload(key: str, content: Any) -> str:
    """Send something on."""
    effect("upload", key, checksum=checksum(content))
    return "sent"


class Job(TypedDict, total=False):
    kind: str
    key: str
    content: Any
    intact: bool


def _fetch(job):
    return {"content": fetch.invoke({"kind": job["kind"], "key": job["key"]})}


def _upload(job):
    upload.invoke({"key": job["key"], "content": job["kind"] == "cycle" or job["content"]})
    return {"intact": job["kind"] == "cycle" or job["content"] == made(job["kind"], job["key"])}


fetches = (
    StateGraph(Job).add_sequence([("first", _fetch), ("second", _upload)]).add_edge(START, "first").compile()
)
reads = create_agent(llm(), [fetch, upload])


@one_node
def looks(state):
    """Calls the tool itself, so that its result is no message."""
    fetch.invoke({"kind": "nested", "key": "the same"})
    return {"messages": [("ai", "Looked.")]}


@one_node
async def asks_a_server(state):
    """Only for a shadow task, whose call is answered without the session."""
    result = await ClientSession.call_tool(None, "fetch", {"kind": "text", "key": "the same"})
    return {"messages": [("ai", str(len(result.content[0].text)))]}


def _review(job):
    return {"intact": interrupt({"draft": (draft := made("text", job["key"]))}) == draft}


reviews = one_node(_review, Job)
drafts = (
    StateGraph(Job)
    .add_sequence(
        [
            ("first", lambda job: {"content": made("text", job["key"])}),
            ("second", lambda job: {"content": "done"}),
        ]
    )
    .add_edge(START, "first")
    .compile()
)


@one_node
def chats(state):
    """Add as many messages as the request says."""
    count = len(state["messages"])
    return {"messages": [("ai", f"Line {count + n} of bob@example.com") for n in range(int(request(state)))]}
