from argparse import ArgumentParser
from typing import Any

from console.management import process
from console.management.agents import register_agents
from console.management.base import ConsoleCommand, require_migrated


class Command(ConsoleCommand):
    help = "Run the web server alone: pages, API and sockets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        process.add_web_arguments(parser)

    def handle(self, *, host: str, port: int, demo: bool, **options: Any) -> None:
        listener = process.listen(host, port)
        require_migrated()
        register_agents(demo=demo)
        process.run_until_stopped(
            listener=listener, banner=f"AgentOps Console is serving {process.server_url(listener)}/"
        )
