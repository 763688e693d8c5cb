from argparse import ArgumentParser
from typing import Any

from django.core.management import call_command

from console.actions.accounts.first_admin import create_first_administrator
from console.management import process
from console.management.agents import register_agents
from console.management.base import ConsoleCommand
from console.process_state import this_process
from console.runtime.loading import catalog
from console.runtime.worker import Worker


class Command(ConsoleCommand):
    help = "Migrate, then run the web server and a worker in one process."

    def add_arguments(self, parser: ArgumentParser) -> None:
        process.add_web_arguments(parser)
        process.add_worker_arguments(parser)

    def handle(self, *, host: str, port: int, demo: bool, concurrency: int, **options: Any) -> None:
        listener = process.listen(host, port)
        this_process.local_url = process.server_url(listener)
        catalog.project()  # Its `env` may name the provider.
        call_command("migrate", verbosity=0, interactive=False)
        lines = ["", f"AgentOps Console is running at {process.server_url(listener)}/"]
        if demo:
            from console.demo.startup import start_services

            lines += start_services()
        register_agents(demo=demo)
        if first := create_first_administrator():
            lines.append(
                f"Sign in as: {first[0]}\nPassword:   {first[1]}\nThe password is shown only this once."
            )
        else:
            lines.append("Sign in as before. To set a new password, run the command `changepassword USER`.")
        process.run_until_stopped(
            listener=listener, worker=Worker(concurrency), banner="\n".join([*lines, ""])
        )
