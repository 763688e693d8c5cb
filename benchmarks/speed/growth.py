"""How costs grow with the length of a task, the age of a thread, and the cards of a task."""

import json
import time
from functools import partial
from operator import itemgetter

from benchmarks.speed.chat import connect, stream_run
from benchmarks.speed.meters import growth
from benchmarks.speed.parties import cpu_in_turns, start_baseline, start_console
from benchmarks.speed.report import cpu_split, ratio, storage_split

SMALL_REPEATS = 3  # The small case is short, and so noisier.
CARD_ROUNDS = 5
EARLY_TURNS = range(6, 16)


def length(options):
    long, short = options.messages, options.messages // 10
    figures, details = [], []
    with start_console(options) as console, start_baseline(options) as baseline:
        for messages, rounds in ((short, SMALL_REPEATS), (long, 1)):
            reads = messages // 2 - 1  # Two messages each, beside the request and the answer.
            work = {
                console: partial(console.run, 1, reads=reads),
                baseline: partial(baseline.run, 1, 1, reads=reads),
            }
            with growth(console.stored) as added:
                ours, theirs = cpu_in_turns(work, rounds)
            figures.append([each.total() / rounds for each in (added, ours, theirs)])
            details += [
                f"{messages:,} messages: {storage_split(added, rounds)}",
                f"  console: {cpu_split(ours, rounds)}",
                f"  bare graph: {cpu_split(theirs, rounds)}",
            ]
    storage, ours, theirs = (large / small for small, large in zip(*figures, strict=True))
    yield ratio(f"storage of {long:,} messages over {short:,}", storage, 12)
    yield ratio(f"growth of CPU, {ours:.1f}, over the bare graph's, {theirs:.1f}", ours / theirs, 1.5)
    yield from details


def turns(options):
    with start_console(options) as console:
        thread = {}

        def through_rest():
            task = console.post_task(json.dumps({"reads": 0}), **thread)
            thread["thread"] = task["thread"]
            console.finish(task["id"], pause=0.01)

        yield from _turns(console, "REST", through_rest, options.turns)
        with connect(f"{console.stack.url}/langgraph", console.stack.tokens["service"]) as client:
            streamed = partial(stream_run, client, client.threads.create()["thread_id"], reads=0)
            yield from _turns(console, "the server API", streamed, options.turns)


def _turns(console, route, take_turn, last):
    """The late figure is a mean of many turns, so that what is stored only now and then counts too."""
    windows, done, added = (EARLY_TURNS, range(last - last // 10 + 1, last + 1)), 0, []
    for window in windows:
        for _ in range(done + 1, window.start):
            take_turn()
        with growth(console.stored) as change:
            for _ in window:
                take_turn()
        done = window[-1]
        added.append(change)
    early, late = (change.total() / len(window) for change, window in zip(added, windows, strict=True))
    yield ratio(f"storage of turn {last} over an early turn, through {route}", late / early, 1.5)
    for change, window in zip(added, windows, strict=True):
        yield f"  each of turns {window[0]} to {window[-1]}: {storage_split(change, len(window))}"


def cards(options):
    """In turns, so that a change in the machine's speed touches both."""
    many, few = options.cards, options.cards // 10
    with start_console(options) as console:
        _decide(console, few)
        tries = [[_decide(console, count) for count in (few, many)] for _ in range(CARD_ROUNDS)]
    small, large = (sorted(each, key=itemgetter(1))[CARD_ROUNDS // 2] for each in zip(*tries, strict=True))
    yield ratio(f"time to decide {many} cards over {few}, until the task has ended", large[1] / small[1], 12)
    yield ratio("CPU for the same", large[2].total() / small[2].total(), 12)
    for count, (decided, ended, used) in ((few, small), (many, large)):
        yield f"{count} cards: decided in {decided:.2f} s, ended in {ended:.2f} s; CPU {cpu_split(used)}"


def _decide(console, count):
    """From the first decision: the seconds to the last one and to the task's end, and the CPU."""
    (task,) = console.submit(1, refunds=count)
    console.settle()
    approvals = console.pending(task)
    assert len(approvals) == count, f"{len(approvals)} of {count} calls wait for a decision."
    with growth(console.cpu) as used:
        began = time.time()
        for approval in approvals:
            console.approve(approval)
        decided = time.time() - began
        console.finish(task)
    return decided, console.seconds_to_last_end(began), used
