"""Graphs that block, crash, eat memory and make noise."""

import ctypes
import logging
import multiprocessing
import os
import re
import resource
import subprocess
import sys
import time

from kit import (
    count,
    effect,
    llm,
    lookup,
    note,
    one_node,
    request,
    say,
    slow_lookup,
    slow_note,
    wait_for_release,
)
from langchain.agents import create_agent
from langchain_core.tools import tool

if os.path.exists(f"{os.environ['EFFECTS_FILE']}.outage"):
    effect("import", "outage")
    raise ConnectionError("The service that this module needs is down.")


def crash(key):
    """By an exit and a segmentation fault, in turn."""
    if count("trouble", key) % 2:
        os._exit(7)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def crash_when_released(key):
    wait_for_release(key)
    crash(key)


def backtrack(key):
    """It holds the GIL for good."""
    re.fullmatch(r"(a+)+", "a" * 100 + "b")


def eat_memory(key):
    eaten = b"x" * 400 * 2**20
    wait_for_release(key)
    return len(eaten)


def start_programs(key):
    """The second is in a session of its own, like the shell of LangChain's shell tool."""
    programs = [subprocess.Popen(["sleep", "600"], start_new_session=own) for own in (False, True)]
    effect("programs", key, pids=[program.pid for program in programs])


def wait_for_programs(key):
    start_programs(key)
    wait_for_release(key)


def backtrack_beside_programs(key):
    start_programs(key)
    backtrack(key)


def crash_beside_programs(key):
    """The third is a daemon, which has lost its parent."""
    start_programs(key)
    daemon = subprocess.check_output("setsid sleep 600 >/dev/null 2>&1 & echo $!", shell=True)
    effect("programs", key, pids=[int(daemon)])
    os._exit(7)


def crash_once(key):
    if count("trouble", key) == 1:
        crash_when_released(key)


def fork_and_print(key):
    for _ in range(20):
        lookup.invoke({"key": key, "page": count("lookup", key)})  # Its result is not sent at once.
        child = multiprocessing.get_context("fork").Process(target=print, args=["forked", key])
        child.start()
        child.join()


def flood(key):
    subprocess.run(["seq", "100000"], check=True)
    for number in range(2_000):
        print(number)


def make_trouble(how, key):
    effect("trouble", key)
    globals()[how](key)
    return "survived"


@tool
def bad_read(how: str, key: str) -> str:
    """Look something up, badly."""
    return make_trouble(how, key)


@tool
def bad_action(how: str, key: str) -> str:
    """Act, badly."""
    return make_trouble(how, key)


@tool
async def blocking_action(how: str, key: str) -> str:
    """Act, and never yield to the event loop."""
    return make_trouble(how, key)


agent = create_agent(llm(), [lookup, note, slow_lookup, slow_note, bad_read, bad_action, blocking_action])


@one_node
def bad_node(state):
    how, key = request(state).split()
    lookup.invoke({"key": key, "page": count("trouble", key)})  # Another each time, so it is never reused.
    return say(make_trouble(how, key))


@one_node
async def blocking_node(state):
    return say(make_trouble(*request(state).split()))


@one_node
async def always_blocks(state):
    await note.ainvoke({"key": f"{request(state)}-before"})
    time.sleep(4)
    return say(await note.ainvoke({"key": f"{request(state)}-after"}))


@one_node
def noisy(state):
    words = f"{request(state)} {os.environ['SHOP_TOKEN']}"
    print("printed", words)
    print("complained", words, file=sys.stderr)
    logging.getLogger("shop").warning("logged %s", words, exc_info=LookupError(os.environ["SHOP_TOKEN"]))
    subprocess.run(["echo", "echoed", words], check=True)
    wait_for_release(request(state))
    return say("quiet")
