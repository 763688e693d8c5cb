"""What a large value costs to store, and whether reading it delays the off switch."""

import base64
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import cycle
from statistics import median

import httpx

from benchmarks.speed.meters import growth, status
from benchmarks.speed.parties import start_console
from benchmarks.speed.report import cpu_split, ratio, storage_split

IMAGE_BYTES, READ_SECONDS = 1_500_000, 30


def large(options):
    size = options.megabytes * 10**6
    cases = {
        "an image in the input": (IMAGE_BYTES, _image_input()),
        "an image from a tool": (IMAGE_BYTES, _result("image", IMAGE_BYTES)),
        "a result of text": (size, _result("text", size)),
        "a structured result": (size, _result("rows", size)),
    }
    failures = []
    for case, (size, input) in cases.items():
        try:
            yield from _measure(options, case, size, input)
        except Exception as error:
            yield f"{case}: FAILED: {error}"
            failures.append(error)
    if failures:
        raise ExceptionGroup("Some cases failed.", failures)


def _measure(options, case, size, input):
    # A process's peak memory never falls, so each case has new ones.
    with start_console(options) as console:
        before = _memory(console, "VmRSS")
        with growth(console.stored) as added, growth(console.cpu) as used:
            task = console.post_task(input, "large")["id"]
            console.finish(task)
        yield ratio(f"stored size of {case}, over its own {size / 10**6:g} MB", added.total() / size, 1.5)
        yield f"  stored: {storage_split(added)}"
        yield f"  CPU: {cpu_split(used)}"
        listed = console.http.get("tasks/", params={"limit": 1}).raise_for_status()
        yield f"  GET tasks/, with this task alone: {len(listed.content) / 1000:,.1f} kB"
        reading, peaks = _switch_while_reading(console, task)
        yield from reading
        memory = (f"{name} {before[name]:,.0f} to {peak:,.0f}" for name, peak in peaks.items())
        yield f"  memory in MB, before and at its peak: {', '.join(memory)}"


def _result(kind, size):
    return json.dumps({"reads": 1, "kind": kind, "size": size})


def _image_input():
    data = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.randbytes(IMAGE_BYTES - 8)).decode()
    blocks = [
        {"type": "text", "text": _result("text", 40)},
        {"type": "image", "mime_type": "image/png", "base64": data},
    ]
    return {"messages": [{"role": "user", "content": blocks}]}


def _memory(console, figure):
    return {name: status(figure, *pids) / 1024 for name, pids in console.pids().items()}


def _switch_while_reading(console, task):
    """The reader did not submit the task, so what it gets is redacted."""
    levels = cycle(["L2", "L3"])
    alone = median(_set_level(console, next(levels)) for _ in range(10))
    with console.client("admin") as reader, ThreadPoolExecutor(2) as pool:
        reads = {name: pool.submit(_read, reader, f"tasks/{task}/{name}/") for name in ("stream", "export")}
        deadline, waits = time.monotonic() + READ_SECONDS, []
        while not waits or (wait(reads.values(), 0.02).not_done and time.monotonic() < deadline):
            waits.append(_set_level(console, next(levels)))
        lines = [
            f"  {name}: {read.result() if read.done() else f'not finished in {READ_SECONDS} s'}"
            for name, read in reads.items()
        ]
        peaks = _memory(console, "VmHWM")
        console.stack.web.kill()  # It ends the reads that are left.
    worst = f"over {READ_SECONDS} s" if max(waits) >= READ_SECONDS else f"{max(waits) * 1000:,.0f} ms"
    lines.append(f"  PUT level/ meanwhile: {worst} at worst, of {len(waits)}; {alone * 1000:.0f} ms alone")
    return lines, peaks


def _read(client, path):
    began = time.monotonic()
    with client.stream("GET", path) as response:
        size = sum(map(len, response.raise_for_status().iter_bytes()))
    return f"{size / 1000:,.1f} kB in {time.monotonic() - began:.2f} s"


def _set_level(console, level):
    """A server that stalls past its keep-alive time would reset a connection that is used again."""
    began, body = time.monotonic(), {"level": level, "reason": "A benchmark."}
    try:
        answer = console.http.put("level/", json=body, headers={"Connection": "close"}, timeout=READ_SECONDS)
        answer.raise_for_status()
    except httpx.TimeoutException:
        return READ_SECONDS
    return time.monotonic() - began
