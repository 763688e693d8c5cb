"""Runs the measures. Each takes the options, starts what it needs, and yields lines to print."""

import argparse
import json
import sys
import time
import traceback

from benchmarks import speed
from benchmarks.speed.command import command
from benchmarks.speed.growth import cards, length, turns
from benchmarks.speed.large import large
from benchmarks.speed.load import embedded, events, many, waiting, workers
from benchmarks.speed.overhead import cpu, decision, idle, quiet
from benchmarks.speed.parties import piped
from benchmarks.speed.peers import peers

MEASURES = {
    measure.__name__: measure
    for group in (
        (cpu, quiet, idle, decision, peers, length, turns, cards, large, command),
        (events, many, embedded, workers, waiting),
    )
    for measure in group
}
SIZES = {
    "tasks": (600, "Tasks in `cpu` and `workers`"),
    "runs": (120, "Tasks in `quiet`, and runs in the largest case of `peers`"),
    "messages": (1000, "Messages in the long task of `length`"),
    "turns": (500, "Turns in the thread of `turns`"),
    "cards": (500, "Cards in the large task of `cards`"),
    "megabytes": (50, "The size of the results in `large`"),
    "waiting": (10_000, "Tasks in `waiting`"),
}


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=speed.__doc__)
    parser.add_argument("measures", nargs="*", help=f"Of: {', '.join(MEASURES)}. Default: all.")
    for name, (default, meaning) in SIZES.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"{meaning}. Default: {default}.")
    options = parser.parse_args()
    if unknown := set(options.measures) - set(MEASURES):
        parser.error(f"there is no measure {min(unknown)}")
    return options


def main():
    options, broken = parse_options(), []
    with piped("-m", "benchmarks.workload.model") as model:
        options.model_env = json.loads(model.stdout.readline())
        for name in options.measures or MEASURES:
            print(name, flush=True)
            began = time.monotonic()
            try:
                for line in MEASURES[name](options):
                    print(f"  {line}", flush=True)
            except Exception:
                traceback.print_exc()
                broken.append(name)
            print(f"  ({time.monotonic() - began:.0f} s)", flush=True)
    if broken:
        sys.exit(f"Could not measure: {', '.join(broken)}")


if __name__ == "__main__":
    main()
