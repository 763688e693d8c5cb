from argparse import ArgumentParser
from typing import Any

from console.agents.reference import REFERENCE_AGENTS
from console.management import process
from console.management.arguments import add_web_arguments
from console.management.base import ConsoleCommand, require_migrated
from console.management.demo import prepare_demo
from console.projects.langgraph_json import configured_projects
from console.worker.registration import inspect_projects, register_inspected


class Command(ConsoleCommand):
    help = "Run the web server alone: pages, API and sockets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_web_arguments(parser)

    def handle(self, *, host: str, port: int, demo: bool, **options: Any) -> None:
        listener = process.listen(host, port)
        require_migrated()
        inspected = inspect_projects(configured_projects(), only_new=True)
        register_inspected(inspected, named=REFERENCE_AGENTS if demo else ())
        prepare_demo(demo=demo)
        process.run_until_stopped(
            listener=listener, banner=f"AgentOps Console is serving {process.server_url(listener)}/"
        )
