import os
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import call_command

from console.actions.demo import seed_shop
from console.actions.first_start import create_first_administrator
from console.agents.samples import add_sample_cases
from console.agents.stand_in import start_stand_in
from console.management import process
from console.management.base import ConsoleCommand
from console.runtime import catalog
from console.runtime.worker import Worker
from console.tools.sample_web.server import start_sample_web

PROVIDER_VARIABLES = (
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "OPENAI_API_BASE",
    "OPENAI_MODEL",
    "OPENAI_SMALL_MODEL",
)


class Command(ConsoleCommand):
    help = "Migrate, then run the web server and a worker in one process."

    def add_arguments(self, parser: ArgumentParser) -> None:
        process.add_web_arguments(parser)
        process.add_worker_arguments(parser)

    def handle(self, *, host: str, port: int, demo: bool, concurrency: int, **options: Any) -> None:
        listener = process.listen(host, port)
        settings.LOCAL_URL = process.server_url(listener)
        catalog.project()  # Its `env` may name the provider.
        call_command("migrate", verbosity=0, interactive=False)
        lines = ["", f"AgentOps Console is running at {process.server_url(listener)}/"]
        if demo:
            seed_shop()
            settings.SAMPLE_WEB = start_sample_web()
            lines.append(f"The demo's sample web, with the chat that digests go to: {settings.SAMPLE_WEB}/")
        if demo and not any(os.environ.get(name) for name in PROVIDER_VARIABLES):
            os.environ.update(
                OPENAI_BASE_URL=start_stand_in(), OPENAI_API_KEY="stand-in", OPENAI_MODEL="stand-in"
            )
            settings.STAND_IN_MODEL = True
            lines.append("No OPENAI_* variable is set, so a rule-based stand-in plays the model.")
        catalog.sync_agents(demo=demo)
        if demo:
            add_sample_cases()
        if first := create_first_administrator():
            lines.append(
                f"Sign in as: {first[0]}\nPassword:   {first[1]}\nThe password is shown only this once."
            )
        else:
            lines.append("Sign in as before. To set a new password, run the command `changepassword USER`.")
        process.run_until_stopped(
            listener=listener, worker=Worker(concurrency), banner="\n".join([*lines, ""])
        )
