"""Streamed runs on the console, on Aegra and on `langgraph dev`, through the same client."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks.speed.chat import TOKENS, connect, stream_run
from benchmarks.speed.parties import cpu_in_turns
from benchmarks.speed.peer_servers import serve_aegra, serve_console, serve_langgraph_dev
from benchmarks.speed.report import cpu_split, ratio

AT_ONCE, ROUNDS = 20, 3
# A reply that comes all at once favours a server that sends tokens in batches. A real model's does not.
PACE = 0.01


def peers(options):
    many, few = max(options.runs // ROUNDS, AT_ONCE), max(options.runs // ROUNDS // 4, 2)
    paced = f"a token every {PACE * 1000:.0f} ms"
    with ExitStack() as opened:
        servers = [
            opened.enter_context(serve(options))
            for serve in (serve_console, serve_aegra, serve_langgraph_dev)
        ]
        for server in servers:
            _chat(server, 2 * AT_ONCE, AT_ONCE)
        yield from _cpu(servers, "one at a time", few, 1)
        yield from _cpu(servers, f"{AT_ONCE} at once", many, AT_ONCE)
        yield from _cpu(servers, f"{AT_ONCE} at once, {paced}", many, AT_ONCE, pace=PACE)
        yield from _first_token(servers, "the reply all at once", few)
        yield from _first_token(servers, paced, few, pace=PACE)
    yield f"every run on every server delivered the model's {len(TOKENS)} tokens and its answer"


def _chat(server, runs, at_once, **wish):
    """For each run, the seconds to its first token."""
    with connect(server.url, server.key) as client, ThreadPoolExecutor(at_once) as pool:
        return list(
            pool.map(lambda _: stream_run(client, client.threads.create()["thread_id"], **wish), range(runs))
        )


def _cpu(servers, case, runs, at_once, **wish):
    used = cpu_in_turns({server: partial(_chat, server, runs, at_once, **wish) for server in servers}, ROUNDS)
    ours, aegra, _ = (each.total() for each in used)
    yield ratio(f"CPU per streamed run over Aegra's, {case}", ours / aegra, 0.7)
    for server, each in zip(servers, used, strict=True):
        yield f"  {server.name}: {cpu_split(each, ROUNDS * runs)}"


def _first_token(servers, case, runs, **wish):
    waits = {server: [] for server in servers}

    def sample(server):
        waits[server] += _chat(server, runs, 1, reads=0, **wish)

    cpu_in_turns({server: partial(sample, server) for server in servers}, ROUNDS)
    ours, aegra, _ = map(median, waits.values())
    yield ratio(f"request to first token over Aegra's, {case}", ours / aegra, 1.0)
    yield "  " + ", ".join(f"{server.name} {median(each) * 1000:.1f} ms" for server, each in waits.items())
