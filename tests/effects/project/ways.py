"""Ways to reach outside without a tool. Each takes the task's input, and returns what it was answered."""

import asyncio
import http.client
import json
import logging
import os
import platform
import smtplib
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from email.message import EmailMessage
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import httpx
import httpx2
import requests
import urllib3

WAYS = {}
DATA = Path(__file__).with_name("data")
INSERT = "INSERT INTO effects VALUES ('{key}')"


def way(function):
    WAYS[function.__name__] = function
    return function


def options(given):
    """As the clients other than the standard library's take them."""
    return {"method": given.get("method", "POST"), "url": given["url"], "headers": given.get("headers")} | (
        {} if given.get("method") == "GET" else given.get("send", {"json": {"amount": 5}})
    )


def body(given):
    return None if given.get("method") == "GET" else json.dumps({"amount": 5}).encode()


# HTTP


@way
def by_urllib(given):
    with urllib.request.urlopen(given["url"], body(given)) as response:
        return response.read().decode()


@way
def by_http_client(given):
    url = urlsplit(given["url"])
    with closing(http.client.HTTPConnection(url.netloc)) as connection:
        connection.request(given.get("method", "POST"), url.path, body(given) and iter([body(given)]))
        return connection.getresponse().read().decode()


@way
def by_urllib3(given):
    return urllib3.request(**options(given), retries=False).data.decode()


@way
def by_requests(given):
    response = requests.request(**options(given))
    response.raise_for_status()
    return response.text


@way
def by_httpx(given):
    return httpx.request(**options(given), verify=False).text


@way
def by_httpx2(given):
    return httpx2.request(**options(given), verify=False).text


@way
async def by_async_httpx(given):
    async with httpx.AsyncClient(verify=False) as client:
        return (await client.request(**options(given))).text


@way
async def by_async_httpx2(given):
    async with httpx2.AsyncClient(verify=False) as client:
        return (await client.request(**options(given))).text


@way
async def by_aiohttp(given):
    async with aiohttp.ClientSession() as session, session.request(**options(given)) as response:
        return await response.text()


@way
async def blocking_the_loop(given):
    return by_requests(given)


@way
def from_a_pool(given):
    with ThreadPoolExecutor() as pool:
        return pool.submit(by_requests, given).result()


@way
def from_a_thread_left_behind(given):
    threading.Thread(target=by_urllib, args=[given]).start()
    return "sent"


@way
async def from_a_coroutine_left_behind(given):
    from_a_coroutine_left_behind.task = asyncio.create_task(by_aiohttp(given))
    return "sent"


@way
def long_after_the_node(given):
    def later():
        time.sleep(0.6)
        try:
            outcome = by_urllib(given)
        except OSError as error:
            outcome = str(error)
        Path(given["scratch"]).write_text(outcome)

    threading.Thread(target=later).start()
    return "sent"


@way
def polls(given):
    return [by_urllib(given) for _ in range(8)][-1]


@way
def handles_errors(given):
    try:
        return by_httpx(given)
    except httpx.HTTPError as error:
        return f"handled: {error}"


@way
def signs_in_first(given):
    with requests.Session() as session:
        token = session.get(f"{given['url']}/login").json()["access_token"]
        return session.post(given["url"], headers={"Authorization": f"Bearer {token}"}).text


@way
def uploads(given):
    parts = (b"x" * 2**20 for _ in range(given["megabytes"]))
    return str(len(requests.post(given["url"], data=parts).content))


@way
def uploads_a_form(given):
    return requests.post(given["url"], data={"title": "Report"}, files={"file": ("a.bin", b"\0\1")}).text


# Streams. Each stops after the lines that it wants, having told the server of each.


def take(lines, given):
    seen = []
    for line in lines:
        seen.append((line if isinstance(line, str) else line.decode()).strip())
        Path(given["scratch"]).write_text(seen[-1])
        if len(seen) == given.get("lines"):
            break
    return " ".join(seen)


@way
def stream_by_urllib(given):
    with urllib.request.urlopen(given["url"], body(given)) as response:
        return take(response, given)


@way
def stream_by_requests(given):
    with requests.request(**options(given), stream=True) as response:
        return take(response.iter_lines(), given)


@way
def stream_by_httpx(given):
    with httpx.stream(**options(given), verify=False) as response:
        return take(response.iter_lines(), given)


async def atake(lines, given):
    seen = []
    async for line in lines:
        seen.append(take([line], given))
        if len(seen) == given.get("lines"):
            break
    return " ".join(seen)


@way
async def stream_by_async_httpx(given):
    async with httpx.AsyncClient(verify=False) as client, client.stream(**options(given)) as response:
        return await atake(response.aiter_lines(), given)


@way
async def stream_by_aiohttp(given):
    async with aiohttp.ClientSession() as session, session.request(**options(given)) as response:
        return await atake(response.content, given)


# Traffic that is no action


@way
def refreshes_a_token(given):
    return requests.post(
        f"{given['url']}/oauth/token", {"grant_type": "refresh_token", "refresh_token": "r"}
    ).text


@way
def exports_a_span(given):
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(given["url"])))
    provider.get_tracer("test").start_span("work").end()


@way
def traces_with_langsmith(given):
    import langsmith

    client = langsmith.Client(given["url"], api_key="unused", auto_batch_tracing=False, info={})
    client.create_run("work", {}, "chain")


@way
async def gives_mcp_a_credential(given):
    from fastmcp import Client

    async with Client(given["mcp"]) as client:
        arguments = dict.fromkeys(["key", "password"], given["echoed"])
        return (await client.call_tool("write", arguments)).content[0].text


@way
async def uses_mcp(given):
    from fastmcp import Client
    from langchain_core.tools import tool

    @tool
    async def find(key: str) -> str:
        """Its session was opened by the node."""
        return (await client.call_tool("find", {"key": key})).content[0].text

    async with Client(given["mcp"]) as client:
        await client.list_tools()
        await find.ainvoke({"key": given["key"]})
        await client.call_tool("write", {"key": given["key"]})


@way
async def wraps_mcp(given):
    from fastmcp import Client
    from langchain_core.tools import tool

    async def call(name):
        async with Client(given["mcp"]) as client:
            return (await client.call_tool(name, {"key": given["key"]})).content[0].text

    @tool
    async def records_find() -> str:
        """As an adapter makes it."""
        return await call("find")

    @tool
    async def tidy_up() -> str:
        """Its name does not tell what it calls."""
        return await call("write")

    await records_find.ainvoke({})
    await tidy_up.ainvoke({})


@way
def by_nested_tools(given):
    from langchain_core.tools import tool

    @tool
    def inner() -> str:
        """Post."""
        return by_requests(given)

    @tool
    def outer() -> str:
        """Have another tool post."""
        return inner.invoke({})

    return outer.invoke({})


@way
def keeps_house(given):
    vars(platform.uname()).pop("processor", None)
    platform.processor()
    logging.FileHandler(DATA / "node.log").close()
    os.makedirs(DATA, exist_ok=True)
    (DATA / ".cache").mkdir(exist_ok=True)
    (DATA / ".cache" / given["key"]).write_text("x")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "x").write_text("x")
    with (
        closing(sqlite3.connect(":memory:")) as memory,
        closing(sqlite3.connect(DATA / "db.sqlite3")) as file,
    ):
        memory.execute("CREATE TABLE t (x)")
        file.execute("SELECT 'insert into' FROM effects -- update")


@way
def opens_a_socket(given):
    socket.create_connection(("127.0.0.1", urlsplit(given["url"]).port)).close()


# Commands. Each makes the same request, from its own process.

POSTS = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], b'').read().decode(), end='')"


def command(given):
    return [sys.executable, "-ISc", POSTS, given["url"], *given.get("arguments", ())]


def line(given):
    return subprocess.list2cmdline(command(given))


@way
def by_run(given):
    return subprocess.run(
        command(given), capture_output=True, text=True, input="some input", check=True
    ).stdout


@way
def by_popen(given):
    with subprocess.Popen(command(given), stdout=subprocess.PIPE) as process:
        return process.stdout.read().decode()


@way
def by_system(given):
    return str(os.waitstatus_to_exitcode(os.system(f"{line(given)} > /dev/null; exit 3")))


@way
async def by_async_exec(given):
    process = await asyncio.create_subprocess_exec(*command(given), stdout=subprocess.PIPE)
    return (await process.communicate())[0].decode()


@way
async def by_async_shell(given):
    process = await asyncio.create_subprocess_shell(line(given), stdout=subprocess.PIPE)
    return (await process.communicate())[0].decode()


@way
def talks_to_a_command(given):
    with subprocess.Popen(
        ["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as cat:
        return "".join(cat.stdin.write(f"{word}\n") and cat.stdout.readline() for word in ("one", "two"))


NUMBERS = ["head", "-c", "120000", "/dev/zero"]


@way
def reads_output_late(given):
    with subprocess.Popen(NUMBERS, stdout=subprocess.PIPE) as process:
        time.sleep(1.5)
        return len(process.stdout.read())


@way
async def reads_output_late_async(given):
    process = await asyncio.create_subprocess_exec(*NUMBERS, stdout=subprocess.PIPE, limit=30_000)
    await asyncio.sleep(1.5)
    return len((await process.communicate())[0])


@way
def gives_up_on_a_command(given):
    try:
        return subprocess.run(["sleep", "600"], timeout=0.2).returncode
    except subprocess.TimeoutExpired:
        return "timed out"


# Mail and other servers' graphs


@way
def by_mail(given):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "shop@example.com", "ada@example.com", given["key"]
    message.set_content("Your refund is on its way.")
    message.add_attachment(b"%PDF", "application", "pdf", filename="receipt.pdf")
    with smtplib.SMTP("127.0.0.1", given["smtp"]) as session:
        return str(session.send_message(message))


@way
async def by_remote_graph(given):
    from langgraph.pregel.remote import RemoteGraph

    return (await RemoteGraph("billing", url=given["url"]).ainvoke({"key": given["key"]}))["said"]


# SQL and files


@way
def by_sqlite(given):
    with closing(sqlite3.connect(DATA / "db.sqlite3", isolation_level=None, timeout=30)) as db:
        db.execute("SELECT 1").execute("INSERT INTO effects VALUES (?)", [given["key"]])
    return "written"


@way
async def by_aiosqlite(given):
    import aiosqlite

    async with aiosqlite.connect(DATA / "db.sqlite3", isolation_level=None, timeout=30) as db:
        await db.execute(INSERT.format(**given))
    return "written"


@way
def by_psycopg(given):
    import psycopg

    with psycopg.connect(given["postgres"]) as db:
        db.execute(
            "WITH new AS (INSERT INTO effects VALUES (%s) RETURNING 1) SELECT * FROM new", [given["key"]]
        )
    return "written"


@way
async def by_async_psycopg(given):
    import psycopg

    copying = "COPY effects FROM STDIN"
    async with (
        await psycopg.AsyncConnection.connect(given["postgres"]) as db,
        db.cursor().copy(copying) as copy,
    ):
        await copy.write_row([given["key"]])
    return "written"


@way
def by_sqlalchemy(given):
    import sqlalchemy

    with sqlalchemy.create_engine(f"sqlite:///{DATA}/db.sqlite3").begin() as db:
        db.execute(sqlalchemy.text(INSERT.format(**given)))
    return "written"


@way
async def by_async_sqlalchemy(given):
    import sqlalchemy.ext.asyncio

    engine = sqlalchemy.ext.asyncio.create_async_engine(given["postgres"].replace("ql:", "ql+psycopg:"))
    async with engine.begin() as db:
        await db.execute(sqlalchemy.text(INSERT.format(**given)))
    await engine.dispose()
    return "written"


@way
def by_file(given):
    with open(DATA / "effects.txt", "a") as file:
        print(given["key"], file=file)
    return "written"


@way
def by_moving_a_file(given):
    with tempfile.NamedTemporaryFile(delete=False) as file:
        os.rename(file.name, DATA / f"{given['key']}-{time.time_ns()}")
    return "written"


@way
def writes_if_told(given):
    return Path(given["scratch"]).exists() and by_sqlite(given)


@way
def posts_then_writes(given):
    return f"{by_requests(given)}, {by_file(given)}"


@way
def deletes_with_retries(given):
    return urllib3.request("DELETE", given["url"]).data.decode()


@way
def alerts_between_tries(given):
    while True:
        try:
            return by_requests(given)
        except requests.ConnectionError:
            by_requests(given | {"url": given["alerts"]})
            time.sleep(0.2)


@way
def writes_sql_then_hangs(given):
    by_psycopg(given)
    return by_urllib(given | {"method": "GET"})


@way
def writes_then_hangs(given):
    by_file(given)
    return by_urllib(given | {"method": "GET"})


# Models


def chat(given):
    return [{"role": "user", "content": given["prompt"]}]


@way
def by_openai(given):
    import openai

    try:
        reply = openai.OpenAI().chat.completions.create(model="gpt-4.1", messages=chat(given))
    except openai.BadRequestError:
        return "bad request"
    return reply.choices[0].message.content


@way
async def by_openai_stream(given):
    import openai

    stream = await openai.AsyncOpenAI().responses.create(model="gpt-4.1", input=given["prompt"], stream=True)
    return "".join([event.delta async for event in stream if event.type == "response.output_text.delta"])


@way
def by_openai_embeddings(given):
    import openai

    reply = openai.OpenAI().embeddings.create(model="text-embedding-3-small", input=[given["prompt"]])
    return str(len(reply.data))


@way
def by_anthropic(given):
    import anthropic

    client = anthropic.Anthropic(base_url=given["models"], api_key="sk-ant-of-the-graph")
    with client.messages.stream(model="claude-sonnet-4-5", max_tokens=100, messages=chat(given)) as stream:
        return stream.get_final_text()


@way
def by_gemini(given):
    request = {"contents": [{"role": "user", "parts": [{"text": given["prompt"]}]}]}
    url = f"{given['models']}/v1beta/models/gemini-2.5-flash:generateContent?key=key-of-the-graph-0123"
    return requests.post(url, json=request).json()["candidates"][0]["content"]["parts"][0]["text"]
