from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError, call_command

from console.actions.accounts.first_admin import create_first_administrator
from console.agents.reference import REFERENCE_AGENTS
from console.management import process
from console.management.arguments import add_web_arguments, add_worker_arguments
from console.management.base import ConsoleCommand
from console.management.demo import prepare_demo
from console.process_state import this_process
from console.worker.worker import Worker


class Command(ConsoleCommand):
    help = "Migrate, then run the web server and a worker in one process."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_web_arguments(parser)
        add_worker_arguments(parser)
        parser.add_argument(
            "--reload", action="store_true", help="Load a project again when its code changes."
        )

    def handle(
        self, *, host: str, port: int, demo: bool, reload: bool, concurrency: int, **options: Any
    ) -> None:
        listener = process.listen(host, port)
        this_process.local_url = process.server_url(listener)
        worker = Worker(concurrency)
        if reload and not worker.deployment.projects:
            raise CommandError("--reload needs a project to watch. Name one in AGENTOPS_GRAPHS.")
        call_command("migrate", verbosity=0, interactive=False)
        lines = ["", f"AgentOps Console is running at {process.server_url(listener)}/"]
        if demo:
            from console.demo.startup import start_services

            lines += start_services()
        for project in worker.deployment.projects:
            self.stdout.write(f"Loading the graphs of {project}")
        self.stdout.flush()
        worker.load(named=REFERENCE_AGENTS if demo else ())
        prepare_demo(demo=demo)
        if reload:
            from console.management.reloading import reload_on_changes

            reload_on_changes(worker)
        if first := create_first_administrator():
            lines.append(
                f"Sign in as: {first[0]}\nPassword:   {first[1]}\nThe password is shown only this once."
            )
        else:
            lines.append("Sign in as before. To set a new password, run the command `changepassword USER`.")
        process.run_until_stopped(listener=listener, worker=worker, banner="\n".join([*lines, ""]))
