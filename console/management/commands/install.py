import sys
from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError

from agentops import environment
from console.projects.installing import install
from console.projects.langgraph_json import Project
from console.projects.requirements import read_requirements
from console.projects.uv import InstallError


class Command(BaseCommand):
    """`agentops` runs it without loading the settings, so it can use no setting and no model."""

    help = "Make or update a project's .venv, from its own lock or requirements."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "project",
            nargs="?",
            help="A langgraph.json, or its folder. Default: each project in AGENTOPS_GRAPHS.",
        )
        parser.add_argument(
            "--if-needed",
            action="store_true",
            help="Skip a project that has a .venv.",
        )

    def handle(self, *, project: str | None, if_needed: bool, **options: Any) -> None:
        listed = [project] if project else environment.paths("AGENTOPS_GRAPHS")
        if not listed:
            raise CommandError("Name a project, as in `agentops install ~/my-agent`, or set AGENTOPS_GRAPHS.")
        try:
            for each in [Project(location) for location in listed]:
                if self._needs_install(each, update=not if_needed):
                    install(each, self._report)
        except (ImproperlyConfigured, InstallError, OSError) as error:
            raise CommandError(error) from error
        except KeyboardInterrupt:
            self.stderr.write("Interrupted. To finish, run the command again.")
            sys.exit(130)

    def _needs_install(self, project: Project, *, update: bool) -> bool:
        if project.venv.exists():
            return update
        # A new .venv would take the console's packages away. `install` reports a link that leads nowhere.
        if not project.venv.is_symlink() and read_requirements(project).empty:
            self._report(f"{project} lists no packages, so it runs on the console's.")
            return False
        return True

    def _report(self, message: str) -> None:
        self.stdout.write(message)
        self.stdout.flush()  # Before uv writes to the same terminal or log.
