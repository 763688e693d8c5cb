"""How long a short command takes, beside the same command at an earlier commit."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.speed.report import ratio
from tests.harness import ROOT
from tests.harness.processes import clean_env

REFERENCE, ROUNDS = "97d852b", 5
TOKEN = ("token", "bench", "--role", "operator")


def command(options):
    with tempfile.TemporaryDirectory() as folder:
        trees = {"now": ROOT} | ({REFERENCE: old} if _export(old := Path(folder, "source")) else {})
        homes, samples = {name: Path(folder, name) for name in trees}, {name: [] for name in trees}
        for name, tree in trees.items():
            _run(tree, homes[name], "migrate")
            _run(tree, homes[name], *TOKEN)  # It compiles the modules.
        for _ in range(ROUNDS):
            for name, tree in trees.items():
                samples[name].append(_run(tree, homes[name], *TOKEN))
    medians = {name: [*map(median, zip(*each, strict=True))] for name, each in samples.items()}
    if REFERENCE in medians:
        yield ratio(
            f"time of `agentops token` over {REFERENCE}'s", medians["now"][0] / medians[REFERENCE][0], 0.5
        )
    else:
        yield f"no ratio: git cannot export {REFERENCE} here"
    for name, (wall, cpu) in medians.items():
        yield f"{name}: {wall:.2f} s, with {cpu:.2f} s of CPU"


def _export(folder):
    folder.mkdir()
    script = f'git archive {REFERENCE} | tar -x -C "$0"'
    subprocess.run(["sh", "-c", script, folder], cwd=ROOT, capture_output=True)
    return (folder / "manage.py").exists()


def _run(tree, home, *arguments):
    """Seconds, and seconds of CPU."""
    env = clean_env(AGENTOPS_HOME=home, DATABASE_URL=None, REDIS_URL=None)
    began, before = time.monotonic(), _children_cpu()
    done = subprocess.run(
        [sys.executable, tree / "manage.py", *arguments],
        cwd=home.parent,
        env=env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return time.monotonic() - began, _children_cpu() - before


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
