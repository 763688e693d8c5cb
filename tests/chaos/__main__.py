"""Runs tasks with counted effects under faults, and checks the promises of docs/explanation/guarantees.md."""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from functools import partial

from tests.chaos import faults
from tests.chaos.partitions import PARTITIONS
from tests.chaos.run import run

KINDS = {"production": faults.PRODUCTION, "embedded": faults.EMBEDDED, "hosts": PARTITIONS}
GRACE_SECONDS = 5


def listed(counts):
    return f"{counts.total()} ({', '.join(f'{count} {name}' for name, count in counts.most_common())})"


def check(mode, options):
    folder, began = tempfile.mkdtemp(prefix="agentops-chaos-"), time.monotonic()
    print(
        f"{mode}: seed {options.seed}, lease {options.lease:g} s, keep {options.keep:g} s, logs and effects in {folder}"
    )
    report = run(
        folder,
        mode,
        options.fault or KINDS[mode],
        tasks=options.tasks,
        seed=options.seed,
        lease=options.lease,
        keep=options.keep,
        sabotage=options.sabotage,
        say=partial(print, flush=True),
    )
    print(f"Tasks: {listed(report.tasks)}, in {time.monotonic() - began:.0f} s")
    print(f"Faults: {listed(report.faults)}")
    print(f"Actions: {listed(report.actions)}; {report.doubts} were in doubt")
    print(f"Repeats that an approval caught after a deploy: {report.repeats}")
    problems = [f"{what}: {which}" for what, which in report.violations]
    for since, times in report.recoveries.items():
        print(f"Recovery from {since}: median {statistics.median(times):.1f} s, worst {max(times):.1f} s")
        if max(times) > options.lease + GRACE_SECONDS:
            problems.append(f"recovery from {since} took longer than the lease plus {GRACE_SECONDS} s")
    if times := report.rejoins:
        print(f"A healed host acted again: median {statistics.median(times):.1f} s, worst {max(times):.1f} s")
    print(
        f"FAILED, {len(problems)} times:" if problems else "Passed.", *problems[:20], sep="\n  ", flush=True
    )
    if not problems:
        shutil.rmtree(folder)
    return not problems


parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
parser.add_argument(
    "--mode", choices=KINDS, help="Default: the first two, in turn. `hosts` makes partitions, and needs root."
)
parser.add_argument("--tasks", type=int, default=1000, help="At least this many. Default: 1000.")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--lease", type=float, default=5, help="Seconds. Default: 5.")
parser.add_argument("--keep", type=float, default=1800, help="Seconds before a waiting run is let go.")
parser.add_argument(
    "--fault", action="append", choices=faults.PRODUCTION + PARTITIONS, help="Only this one; repeatable."
)
parser.add_argument(
    "--break", dest="sabotage", choices=["ledger", "fence", "matching"], help="The check should then fail."
)
options = parser.parse_args()
possible = [mode for mode, kinds in KINDS.items() if set(options.fault or ()) <= set(kinds)]
if options.sabotage == "fence":  # It takes a second worker to fence one off.
    possible = [mode for mode in possible if mode != "embedded"]
if not possible:
    parser.error("no one mode has all those faults")
if options.mode and options.mode not in possible:
    parser.error(f"that needs --mode {possible[0]}")
modes = [options.mode] if options.mode else [mode for mode in possible if mode != "hosts"] or possible
passed = [check(mode, options) for mode in modes]
sys.exit(not all(passed))
