from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from console import models
from console.management import process
from console.runtime import catalog
from console.runtime.worker import Worker, host_prefix


class Command(process.ProcessCommand):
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
        process.require_migrated()
        catalog.sync_agents()
        worker = Worker(concurrency)
        process.run_until_stopped(
            worker=worker, banner=f"Worker {worker.name} takes {concurrency} tasks at once."
        )
