import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from django.db import transaction

from console import models
from console.errors import Conflict, Invalid
from console.management.arguments import integer_in_range
from console.management.base import ConsoleCommand, require_migrated
from console.models import Agent, Evaluation, Version
from console.policy.limits import BODY_BYTES
from console.policy.queues import DEFAULT_CONCURRENCY
from console.queries.access import COMMAND_LINE
from console.queries.agents import find_agent
from console.queries.redaction import redactor
from console.releases.actions import cases, evaluations
from console.releases.management.junit import as_junit
from console.releases.queries import reports
from console.releases.rules.grading import RATES

FAILED, NO_VERDICT = 1, 2


class Command(ConsoleCommand):
    help = "Evaluate a version of an agent. Exits with 0 if it passes, 1 if not, 2 if there is no verdict."
    requires_system_checks: list[str] = []
    worker: Any = None

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("agent")
        number, percent = integer_in_range(1, 2**31 - 1), integer_in_range(0, 100)
        parser.add_argument("--candidate", type=number, metavar="N", help="A version. Default: the newest.")
        parser.add_argument(
            "--set", action="append", default=[], dest="sets", metavar="NAME", help="Default: all."
        )
        parser.add_argument(
            "--cases",
            action="append",
            default=[],
            type=_absolute_path,
            metavar="FILE",
            help="Run this CSV or JSON Lines file, kept as the set of its name.",
        )
        parser.add_argument(
            "--min-success",
            type=percent,
            metavar="PERCENT",
            help="The least success rate. Default: 100 for the version in service, and none for another.",
        )
        parser.add_argument(
            "--encoding", default="", help="Of the files, such as cp1252, if it is not UTF-8."
        )
        parser.add_argument("--junit", type=_absolute_path, metavar="FILE", help="Write JUnit XML.")
        parser.add_argument("--timeout", type=number, default=3600, metavar="SECONDS", help="Default: 3600.")

    def execute(self, *args: Any, **options: Any) -> Any:
        status = 0
        try:
            super().execute(*args, **options)
        except CommandError as error:
            if not isinstance(error, _Failed):
                error.returncode = NO_VERDICT
            if self.worker is None:
                raise
            self.stderr.write(f"CommandError: {error}")
            status = error.returncode
        if self.worker:
            self.worker.drain(threading.Event())
            logging.shutdown()
            sys.stdout.flush()
            os._exit(status)  # A graph's abandoned thread must not keep the process alive.

    def handle(self, *, agent: str, junit: Path | None, timeout: int, **options: Any) -> None:
        files = _read_case_files(options["cases"])
        require_migrated()
        needs_worker = not models.Worker.objects.consuming().exists()
        if needs_worker and settings.PRODUCTION:
            raise CommandError("No worker is taking tasks. Start one with the command `worker`.")
        if needs_worker:
            # Imported here, so that beside a running console the command loads no graph.
            from console.management.celery_worker import start_in_thread
            from console.worker.worker import Worker

            worker = Worker(DEFAULT_CONCURRENCY)
            worker.load(named=[agent])
        runs = _start_evaluations(
            _find_version(find_agent(agent), options["candidate"]),
            files,
            options["sets"],
            options["encoding"],
        )
        if needs_worker:
            self.worker = worker
            start_in_thread(worker)
        self._wait(runs, timeout)
        faults = {run: self._report(run, options["min_success"]) for run in runs}
        if junit:
            _write(junit, as_junit(faults))
        if any(faults.values()):
            raise _Failed(f"{runs[0].candidate} did not pass.", returncode=FAILED)
        self.stdout.write(f"{runs[0].candidate} passed.")

    def _wait(self, runs: list[Evaluation], timeout: int) -> None:
        deadline, last_progress, stopping = time.monotonic() + timeout, "", threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        while running := [run for run in runs if run.running]:
            progress = (
                f"{sum(run.done for run in runs)} of {sum(run.total for run in runs)} tasks are graded."
            )
            if evaluations.waits_for_level(Evaluation.objects.get(pk=running[0].pk)):
                progress += " The level is L1, so the evaluation waits until it is raised."
            if progress != last_progress:
                self.stderr.write(last_progress := progress, style_func=str)
            if stopping.wait(0.25) or time.monotonic() > deadline:
                _cancel_evaluations(running)
                cause = "It was interrupted" if stopping.is_set() else f"It did not end within {timeout} s"
                raise CommandError(f"{cause}, so the evaluation is cancelled. {progress}")
            for run in running:
                run.refresh_from_db(fields=["status", "done", "figures", "faults"])
        if any(run.status == Evaluation.Status.CANCELLED for run in runs):
            raise CommandError("The evaluation was cancelled.")

    def _report(self, run: Evaluation, min_success: int | None) -> list[str]:
        """Print the set's report, and return the reasons why the version fails it."""
        versions = {"baseline": run.baseline, "candidate": run.candidate}
        sides = {f"v{version.number}": run.figures[name] for name, version in versions.items() if version}
        table = {f"{run.set}": list(sides)}
        for rate, title in RATES.items():
            if counts := [side["rates"][rate] for side in sides.values() if rate in side["rates"]]:
                table[title] = [f"{passed / total:.1%} ({passed}/{total})" for passed, total in counts]
        table["Mean cost"] = ["unknown" if s["cost"] is None else f"${s['cost']:.6f}" for s in sides.values()]
        table["Median latency"] = [f"{side['seconds']:.2f} s" for side in sides.values()]
        lines = [f"{title:<42}" + "".join(f"{cell:>20}" for cell in cells) for title, cells in table.items()]
        pairs, redact = reports.pairs(run), redactor()
        for pair in pairs:
            if pair.flip or not pair.candidate.passed:
                lines.append(redact(f"  {pair.flip or 'fails'}: {pair.candidate.name}"))
                lines += [redact(f"    {fault}") for fault in pair.candidate.faults]
        if labelled := sum(pair.candidate.model_labelled for pair in pairs):
            lines.append(f"{labelled} of the {len(pairs)} cases are model-labelled.")
        faults, (passed, total) = list(run.faults), run.figures["candidate"]["rates"]["success"]
        min_success = min_success if min_success is not None else 0 if run.baseline else 100
        if 100 * passed < min_success * total:
            faults.append(f"The success rate is {passed / total:.1%}, and {min_success}% is needed.")
        self.stdout.write("\n".join([*lines, *faults, ""]) + "\n")
        return faults


class _Failed(CommandError):
    """The version failed the evaluation, as opposed to an error that left no verdict."""


def _absolute_path(text: str) -> Path:
    return Path(text).absolute()  # So that two spellings of one path are one file.


def _read_case_files(paths: list[Path]) -> dict[str, bytes]:
    named: dict[str, Path] = {}
    for path in paths:
        if named.setdefault(path.name, path) != path:
            raise CommandError(f"Two files are named {path.name}, and would be one set. Rename one of them.")
    return {name: _read(path) for name, path in named.items()}


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(BODY_BYTES + 1)
    except OSError as error:
        raise CommandError(f"{path} cannot be read: {error.strerror}.") from error


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise CommandError(f"{path} cannot be written: {error.strerror}.") from error


def _find_version(agent: Agent, number: int | None) -> Version:
    if version := (agent.versions.filter(number=number) if number else agent.versions).first():
        return version
    raise CommandError(f"“{agent}” has no version {number or 1}.")


@transaction.atomic
def _start_evaluations(
    version: Version, files: dict[str, bytes], names: list[str], encoding: str
) -> list[Evaluation]:
    for name, content in files.items():
        try:
            case_set = cases.ensure_set(version.agent, name, actor=COMMAND_LINE)
            cases.import_cases(case_set, content, actor=COMMAND_LINE, replace=True, encoding=encoding)
        except Invalid as error:
            raise CommandError(f"{name}: {error}") from error
    return evaluations.evaluate(version, set_names=[*names, *files], actor=COMMAND_LINE)


def _cancel_evaluations(runs: list[Evaluation]) -> None:
    for run in runs:
        with suppress(Conflict):
            evaluations.cancel_evaluation(run, actor=COMMAND_LINE)
