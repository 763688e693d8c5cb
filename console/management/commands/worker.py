from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import CommandError

from console import models
from console.actions.tasks.heartbeats import host_prefix
from console.management.arguments import add_worker_arguments
from console.management.base import ConsoleCommand, require_migrated
from console.policy.queues import check_queue_name
from console.process_state import this_process


def _queue_names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    try:
        for name in names:
            check_queue_name(name)
    except ValidationError as error:
        raise ArgumentTypeError(f"{text!r}: {error.messages[0]}") from error
    return names


class Command(ConsoleCommand):
    help = "Run a Celery worker."
    requires_system_checks = []  # They load the pages, which a worker does not serve.

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_worker_arguments(parser)
        parser.add_argument(
            "--queue",
            type=_queue_names,
            action="extend",
            help="Take only the tasks of agents in these queues, separated by commas. Default: every queue.",
        )
        parser.add_argument(
            "--check", action="store_true", help="Only check that this host has a live worker."
        )

    def handle(self, *, concurrency: int, queue: list[str] | None, check: bool, **options: Any) -> None:
        if check:
            if not models.Worker.objects.alive().filter(name__startswith=host_prefix()).exists():
                raise CommandError("No worker on this host has sent a heartbeat lately.")
            return
        # Imported here, so that a container's health check does not pay for them.
        from agentops.celery import app, broker_queue
        from console.management import process
        from console.worker.worker import Worker

        require_migrated()
        worker = Worker(concurrency)
        worker.load()
        this_process.queues = sorted(set(queue or ()))
        if unused := set(this_process.queues) - set(models.Agent.objects.values_list("queue", flat=True)):
            self.stderr.write(f"No agent uses the queue {', '.join(sorted(unused))} yet.")
        app.amqp.queues.select([broker_queue(name) for name in this_process.queues])
        source = ", ".join(this_process.queues) or "every queue"
        process.run_until_stopped(
            worker=worker, banner=f"Worker {worker.name} takes {concurrency} tasks at once, from {source}."
        )
