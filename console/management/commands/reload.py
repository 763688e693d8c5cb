import time
from typing import Any

from django.core.management.base import CommandError

from console.actions.tasks.heartbeats import ask_workers_to_reload
from console.management.base import ConsoleCommand, require_migrated
from console.models import Worker
from console.queries.access import COMMAND_LINE


class Command(ConsoleCommand):
    help = "Have every worker load its projects' code again. Running tasks finish on the old code."
    requires_system_checks: list[str] = []

    def handle(self, **options: Any) -> None:
        require_migrated()
        if not (waiting := ask_workers_to_reload(actor=COMMAND_LINE)):
            raise CommandError("No worker is running. One that starts loads the code as it is then.")
        failed = 0
        while waiting:
            time.sleep(0.2)
            alive = {worker.name: worker for worker in Worker.objects.alive().filter(name__in=waiting)}
            for name, asked in list(waiting.items()):
                if (worker := alive.get(name)) is None or worker.reloads_done >= asked:
                    failed += not self._report(name, worker)
                    del waiting[name]
        if failed:
            raise CommandError(f"{failed} of the workers did not take all of the new code.")

    def _report(self, name: str, worker: Worker | None) -> bool:
        if worker is None or worker.reload_error:
            self.stderr.write(f"{name}: {worker.reload_error if worker else 'It has stopped.'}")
            return False
        self.stdout.write(f"{name} has reloaded.")
        for graph, fingerprint in worker.graphs.items():
            self.stdout.write(f"  {graph}: {fingerprint}")
        for graph, error in worker.load_errors.items():
            self.stderr.write(f"  {graph} does not load: {error.splitlines()[-1]}")
        return not worker.load_errors
