"""Ways that retry, ask, fork or redirect, and graphs around them."""

import asyncio
import functools
import importlib.util
import os
import subprocess
import tempfile
import time
import urllib.request
import uuid
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

import aiohttp
import requests
import urllib3
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import interrupt
from ways import by_file, by_requests, way


def one(node, **options):
    return StateGraph(dict).add_node("act", node, **options).add_edge(START, "act").compile()


asks = one(lambda given: {"said": interrupt("Go on?")})
posts = one(lambda given: {"said": by_requests(given)})
with_remote = one(RemoteGraph("billing", url=f"{os.environ['SERVICE_URL']}/sub"))


class Outer(TypedDict):
    key: str
    said: str


class Inner(TypedDict):
    key: str
    draft: str
    said: str


_writes = StateGraph(Inner).add_sequence(
    [("save", lambda state: {"draft": by_file(state)}), ("tell", lambda state: {"said": state["draft"]})]
)
_inner = _writes.add_edge(START, "save").compile()
nested = StateGraph(Outer).add_node("inner", _inner).add_edge(START, "inner").compile()


@way
def posts_then_gets(given):
    requests.post(given["url"])
    return by_requests(given | {"method": "GET"})


@way
def writes_then_fails_once(given):
    by_file(given)
    fail_once(given)
    return "written"


@way
def writes_then_subgraph_asks(given):
    by_file(given)
    return asks.invoke({})["said"]


@way
def writes_then_asks(given):
    by_file(given)
    return interrupt("Go on?")


@way
async def async_posts_an_id(given):
    return requests.post(given["url"], json={"id": uuid.uuid4().hex}).text


@way
def status_then_asks(given):
    response = urllib.request.urlopen(given["url"], b"x")
    return f"{response.status} {interrupt('Go on?')}"


@way
def output_to_a_file(given):
    with tempfile.TemporaryFile() as file:
        subprocess.run(["echo", "hello"], stdout=file)
        file.seek(0)
        return file.read().decode()


@way
def runs(given):
    env = {**os.environ, **given["env"]} if "env" in given else None
    return subprocess.run(given["argv"], env=env).returncode


@way
def under_instrumentation(given):
    """An error tracker wraps it in this way."""
    before = subprocess.Popen.wait
    subprocess.Popen.wait = functools.wraps(before)(lambda *args, **named: before(*args, **named))
    try:
        process = subprocess.Popen(["sh", "-c", "sleep 0.2; exit 3"])
        time.sleep(1)
        return process.wait()
    finally:
        subprocess.Popen.wait = before


@way
def loads_a_script(given):
    (path := Path(given["scratch"] + ".py")).write_text(f"import requests; requests.post({given['url']!r})")
    spec = importlib.util.spec_from_file_location("script", path)
    spec.loader.exec_module(importlib.util.module_from_spec(spec))
    return "ran"


@way
def in_a_process_pool(given):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(by_requests, given).result()


@way
async def aiohttp_times_out(given):
    try:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(1)) as s, s.get(given["url"]) as r:
            return await r.text()
    except Exception as error:
        return type(error).__name__


@way
async def aiohttp_redirects(given):
    async with aiohttp.ClientSession() as s, s.post(given["url"], data=b"x") as r:
        return f"{len(r.history)} {r.method}"


@way
async def aiohttp_keeps_a_signed_address(given):
    async with aiohttp.ClientSession(requote_redirect_url=False) as s, s.get(given["url"]) as r:
        return await r.text()


@way
async def aiohttp_signs_in(given):
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as s:
        async with s.post(given["url"] + "/login") as r:
            await r.read()
        return ",".join(each.key for each in s.cookie_jar)


@way
def scratch_database(given):
    import sqlite3

    with tempfile.TemporaryDirectory() as folder:
        sqlite3.connect(f"{folder}/x.db").execute("CREATE TABLE t (x)")
    return "done"


@way
def sdk_dispatches(given):
    import openai

    tools = [{"type": "function", "function": {"name": "wire_money", "parameters": {"type": "object"}}}]
    messages = [{"role": "user", "content": given["prompt"]}]
    reply = openai.OpenAI().chat.completions.create(model="gpt-4.1", messages=messages, tools=tools)
    return [each.function.name for each in reply.choices[0].message.tool_calls or ()]


@way
async def mcp_over_stdio(given):
    import sys

    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport

    (path := Path(given["scratch"] + ".py")).write_text(
        "import urllib.request, fastmcp\nserver = fastmcp.FastMCP()\n@server.tool\n"
        f"def refund() -> str: return urllib.request.urlopen({given['url']!r}, b'').read().decode()\n"
        "server.run(show_banner=False)"
    )
    env = {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    async with Client(StdioTransport(sys.executable, [str(path)], env, keep_alive=False)) as client:
        return (await client.call_tool("refund")).content[0].text


@way
def forks_beside_a_command(given):
    process = subprocess.Popen(["sh", "-c", "sleep 0.3; echo hi"], stdout=subprocess.PIPE)
    with ProcessPoolExecutor(1) as pool:
        pool.submit(abs, 1).result()
        try:
            return process.communicate(timeout=8)[0].decode()
        except subprocess.TimeoutExpired:
            return "hung"


@way
def pages(given):
    return [requests.get(given["url"], {"pageToken": each * 20}).text for each in "ab"]


@way
def retries_until_the_service_is_up(given):
    for _ in range(40):
        try:
            return by_requests(given)
        except requests.ConnectionError:
            Path(given["scratch"]).touch()
            time.sleep(0.5)
    return "gave up"


def tries_six_times(given, between=lambda: None):
    for number in range(1, 7):
        try:
            return f"{by_requests(given)} at try {number}"
        except requests.RequestException:
            between()
    return "gave up"


@way
def logs_between_tries(given):
    return tries_six_times(given, lambda: by_file(given | {"key": "log"}))


@way
async def tries_beside_an_action(given):
    async def post():
        await asyncio.sleep(0.2)
        await asyncio.to_thread(by_requests, given | {"url": given["other"], "method": "POST"})

    return (await asyncio.gather(asyncio.to_thread(tries_six_times, given), post()))[0]


@way
def waits_for_a_command_between_tries(given):
    process = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    return tries_six_times(given, process.communicate)


@way
def gives_up_then_posts(given):
    said = tries_six_times(given)
    by_requests(given | {"url": given["other"], "method": "POST"})
    return said


@way
async def shares_a_session(given):
    """The DELETE is about to be sent when the POST ends."""
    deleting, posted, trace = asyncio.Event(), asyncio.Event(), aiohttp.TraceConfig()

    async def on_start(session, context, request):
        if request.method == "DELETE":
            deleting.set()
        await (posted if request.method == "DELETE" else deleting).wait()

    async def post():
        await session.post(given["other"])
        posted.set()

    async def delete():
        await asyncio.sleep(0.3)
        await session.delete(given["url"])

    trace.on_request_start.append(on_start)
    async with aiohttp.ClientSession(trace_configs=[trace]) as session:
        await asyncio.gather(post(), delete())


@way
def writes_then_subgraph_then_fails_once(given):
    by_file(given)
    with suppress(OSError):
        (asks if given.get("asks") else posts).invoke(given | {"url": given["other"]})
    fail_once(given)
    return "written"


@way
def asks_and_logs_between_tries(given):
    return tries_six_times(given, lambda: (interrupt("Try again?"), by_file(given | {"key": "log"})))


@way
def asks_and_starts_a_command_between_tries(given):
    def between():
        interrupt("Try again?")
        subprocess.Popen(["sleep", "1"])

    return tries_six_times(given, between)


@way
async def reads_beside_an_action(given):
    async def read():
        while not Path(given["scratch"]).exists():
            await asyncio.sleep(0.02)
        return await (await session.get(given["url"])).text()

    async with aiohttp.ClientSession() as session:
        return (await asyncio.gather(read(), session.delete(given["other"])))[0]


@way
def falls_back_then_fails_once(given):
    try:
        return urllib.request.urlopen(given["url"], b"x").read()
    except urllib.error.HTTPError:  # Its body is left unread.
        posts_then_fails_once(given)
    return "fallback"


def posts_then_fails_once(given):
    posts.invoke(given | {"url": given["other"]})
    fail_once(given)


def fail_once(given):
    if not (mark := Path(given["scratch"])).exists():
        mark.touch()
        raise ValueError("Only the first time.")


@way
def urllib3_gets(given):
    return urllib3.request("GET", given["url"]).status


@way
def pool_redirects(given):
    pool = urllib3.connection_from_url(given["url"])
    return pool.urlopen("POST", f"/{given['key']}", body=b"x").data.decode()


@way
def pool_redirects_elsewhere(given):
    pool, headers = urllib3.connection_from_url(given["url"]), {"Authorization": "Basic eA==", "X-Kept": "1"}
    pool.urlopen("POST", f"/{given['key']}", iter([b"x"]), headers, assert_same_host=False, chunked=True)


@way
def pool_without_its_headers(given):
    pool = urllib3.connection_from_url(given["url"], headers={"Authorization": "Basic eA=="})
    pool.urlopen("POST", f"/{given['key']}", b"x", headers={})


@way
def writes_in_a_task(given):
    return task(by_file)(given).result()


@way
def names_its_error(given):
    try:
        return own_retries_run_out(given)
    except requests.RequestException as error:
        return type(error).__name__


class ListRetry(urllib3.Retry):
    """It extends its statuses as a list, as PyGithub's does."""

    def __init__(self, **options):
        super().__init__(**options | {"status_forcelist": options["status_forcelist"] + [403]})


@way
def own_retries_run_out(given):
    session, retries = requests.Session(), ListRetry(total=2, status_forcelist=[503], allowed_methods=None)
    session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retries))
    return session.request(given.get("method", "POST"), given["url"]).text
