"""Ways that are tried again as a whole, around an action."""

import subprocess
import time
from collections import Counter

import requests
from acts import act
from awkward import one, posts
from langchain_core.runnables import RunnableLambda
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy, interrupt
from ways import WAYS, by_requests, way

_attempts = Counter()


def retried(runnable):
    return runnable.with_retry(retry_if_exception_type=(ValueError, OSError), wait_exponential_jitter=False)


def fail_twice(given):
    """Each run of the task fails twice, since the count starts over."""
    _attempts[given["key"]] = (_attempts[given["key"]] + 1) % 3
    if _attempts[given["key"]]:
        raise ValueError("Only the first two times.")
    return given


retries = one(act, retry_policy=RetryPolicy(initial_interval=0.05, retry_on=Exception))
posts_as_a_task = task(by_requests)
posts_then_fails = (
    StateGraph(dict)
    .add_sequence([("post", lambda given: given | {"said": by_requests(given)}), fail_twice])
    .add_edge(START, "post")
    .compile()
)


@way
def retries_a_subgraph(given):
    return retried(posts_then_fails).invoke(given)["said"]


@way
def retries_around_a_subgraph(given):
    return retried(RunnableLambda(lambda given: given | posts.invoke(given)) | fail_twice).invoke(given)[
        "said"
    ]


@way
async def async_retries_around_a_subgraph(given):
    async def attempt(given):
        return fail_twice(given | await posts.ainvoke(given))

    return (await retried(RunnableLambda(attempt)).ainvoke(given))["said"]


@way
def retries_around_a_task(given):
    def attempt(given):
        return fail_twice(given | {"said": posts_as_a_task(given).result()})

    return retried(RunnableLambda(attempt)).invoke(given)["said"]


@way
async def async_retries_around_a_task(given):
    async def attempt(given):
        return fail_twice(given | {"said": await posts_as_a_task(given)})

    return (await retried(RunnableLambda(attempt)).ainvoke(given))["said"]


@way
def retries_one_of_a_batch(given):
    def attempt(item):
        posts.invoke({"url": f"{(given if item == 'first' else fail_twice(given))['url']}/{item}"})
        return item

    return retried(RunnableLambda(attempt)).batch(["first", "second"])


@way
def asks_inside_a_retry(given):
    """Its run is let go after the subgraph has finished, and before the first attempt fails."""

    def attempt(given):
        said = posts.invoke(given)["said"]
        if not _attempts[given["key"]]:
            interrupt("Go on?") if given["pause_at"] == "question" else subprocess.run(["true"])
        return fail_twice(given) and said

    return retried(RunnableLambda(attempt)).invoke(given)


@way
def posts_what_it_read_with_retry(given):
    def attempt(given):
        try:
            price = by_requests(given)
        except requests.RequestException:
            price = "unknown"
        requests.post(given["other"], json={"price": price})
        return fail_twice(given) and price

    return retried(RunnableLambda(attempt)).invoke(given)


@way
def alerts_and_raises(given):
    try:
        return by_requests(given)
    except requests.RequestException:
        requests.post(given["other"])
        time.sleep(given.get("seconds", 0))
        raise


@way
def alerts_with_retry(given):
    return retried(RunnableLambda(alerts_and_raises)).invoke(given)


@way
def asks_about_what_it_read(given):
    price = RunnableLambda(WAYS[given["client"]]).with_retry(wait_exponential_jitter=False).invoke(given)
    interrupt(f"Pay {price}?")
    return price


@way
def starts_once_then_polls(given):
    started = []

    def attempt(given):
        if not started:
            started.append(requests.post(given["other"]))
        if (said := by_requests(given)) != "done":
            raise ValueError("Not yet.")
        return said

    return retried(RunnableLambda(attempt)).invoke(given)
