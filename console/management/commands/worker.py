from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from console import models
from console.actions.workers import host_prefix
from console.management import process
from console.management.base import ConsoleCommand, require_migrated


class Command(ConsoleCommand):
    help = "Run a Celery worker."
    requires_system_checks = []  # They load the pages, which a worker does not serve.

    def add_arguments(self, parser: ArgumentParser) -> None:
        process.add_worker_arguments(parser)
        parser.add_argument(
            "--check", action="store_true", help="Only check that this host has a live worker."
        )

    def handle(self, *, concurrency: int, check: bool, **options: Any) -> None:
        if check:
            if not models.Worker.objects.alive().filter(name__startswith=host_prefix()).exists():
                raise CommandError("No worker on this host has sent a heartbeat lately.")
            return
        # Imported here, so that a container's health check does not pay for LangChain.
        from console.runtime import catalog
        from console.runtime.worker import Worker

        require_migrated()
        catalog.sync_agents()
        worker = Worker(concurrency)
        process.run_until_stopped(
            worker=worker, banner=f"Worker {worker.name} takes {concurrency} tasks at once."
        )
