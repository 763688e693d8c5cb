from argparse import ArgumentParser
from typing import Any

from console.actions.demo import seed_shop
from console.agents.samples import add_sample_cases
from console.management import process
from console.management.base import ConsoleCommand, require_migrated
from console.runtime import catalog


class Command(ConsoleCommand):
    help = "Run the web server alone: pages, API and sockets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        process.add_web_arguments(parser)

    def handle(self, *, host: str, port: int, demo: bool, **options: Any) -> None:
        listener = process.listen(host, port)
        require_migrated()
        if demo:
            seed_shop()
        catalog.sync_agents(demo=demo)
        if demo:
            add_sample_cases()
        process.run_until_stopped(
            listener=listener, banner=f"AgentOps Console is serving {process.server_url(listener)}/"
        )
