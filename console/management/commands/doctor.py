import os
import textwrap
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from console import wording
from console.db.errors import DATABASE_CONNECTION_ERRORS
from console.management.base import ConsoleCommand
from console.models import ToolRule
from console.policy.initial_classes import initial_class
from console.projects.environment import Environment
from console.projects.langgraph_json import Project, configured_projects
from console.projects.variables import expected_variables
from console.protocol.records import GraphContents, Via
from console.queries.migrations import has_unapplied_migrations
from console.queries.secret_references import referenced_variables
from console.queries.touches import Reach, outside_the_gates, reached_by
from console.worker.runners.launching import inspect_project, launch_for
from console.worker.runners.project_runner import NotStarted

_GOVERNED = (
    "Every call of a LangChain tool or a model, also through a provider's SDK. A node's own HTTP requests, "
    "commands, mail and remote graphs. Its SQL writes (psycopg, sqlite3, SQLAlchemy) and changes to files, which "
    "make it an action. Provider-side tools, and bound functions once they are classed. "
    "What is not listed above is registered at its first call."
)
_COVERED = "An unclassed tool does not ask where another tool's code calls it: that tool's class covers it."
_REMEDY = "If a node acts in such a way, class it as an action, and it is gated as a whole."
_SAME_ACCOUNT = (
    "None. Graphs run under the console's account, so they can read its files. "
    "AGENTOPS_RUNNER_PREFIX changes that."
)


class Command(ConsoleCommand):
    help = "Load a project's graphs, and report what is governed, what is not, and why. It changes nothing."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        help = "A langgraph.json, or its folder. Default: each project in AGENTOPS_GRAPHS."
        parser.add_argument("project", nargs="?", help=help)

    def handle(self, *, project: str | None, **options: Any) -> None:
        if not (projects := [Project(project)] if project else configured_projects()):
            raise CommandError("Name a project, as in `agentops doctor ~/my-agent`, or set AGENTOPS_GRAPHS.")
        self.has_database = _has_database()
        if broken := [name for each in projects for name in self._report(each)]:
            raise CommandError(f"These graphs cannot run: {', '.join(broken)}.")
        self.stdout.write("Every graph loads.")

    def _report(self, project: Project) -> list[str]:
        """Return the names of the graphs that do not load."""
        launch = launch_for(project, referenced_variables() if self.has_database else frozenset())
        self.stdout.write(f"Project {project.path}")
        own = "" if project.venv.exists() else " (the console's, since the project has no .venv)"
        self._line("Python", f"{project.python}{own}")
        try:
            loaded = inspect_project(launch).result()
        except NotStarted as error:
            self._line("Cannot run", str(error))
            broken = list(project.graphs)
        else:
            self._line("Versions", ", ".join(f"{name} {number}" for name, number in loaded.versions.items()))
            for name, found in loaded.graphs.items():
                self._report_graph(name, found)
            broken = [name for name, found in loaded.graphs.items() if isinstance(found, str)]
            self._line("Governed", _GOVERNED)
            self._line("Not governed", f"{wording.NEVER_GOVERNED} {_REMEDY}")
        ignored = ", ".join(project.ignored_keys)
        self._line("Ignored keys", f"{ignored} (the console does not honour them)" if ignored else "None.")
        if "http.app" in project.ignored_keys:
            self._line("Not served", str(wording.APP_NOT_SERVED))
        self._line("Missing", "\n".join(_missing_variables(project, launch.environment)) or "No variables.")
        self._line("Sandbox", " ".join(settings.RUNNER_PREFIX) or _SAME_ACCOUNT)
        self.stdout.write("")
        return broken

    def _report_graph(self, name: str, found: GraphContents | str) -> None:
        if isinstance(found, str):
            return self._line("Graph", f"“{name}” does not load:\n{found}")
        self._line("Graph", f"“{name}” loads. Its fingerprint is {found.fingerprint}.")
        self._line("  Nodes", ", ".join(found.nodes))
        self._line("  Tools", "\n".join(self._tools(name, found)) or "None found in the graph.")
        if self.has_database:
            self._line("  Touched", "\n".join(map(_describe_reach, reached_by(name))) or "Nothing yet.")
        touches = [*found.outside, *(outside_the_gates(name) if self.has_database else ())]
        outside = dict.fromkeys(f"{touch.target} ({touch.name})" for touch in touches)
        self._line("  Outside", "\n".join(outside) or "Nothing has been noticed outside the gates.")

    def _tools(self, graph: str, found: GraphContents) -> list[str]:
        """Describe those that the graph shows, and the tools and functions that its tasks have used since."""
        rules = {
            name: ToolRule(
                name=name, via=tool.via, risk=initial_class(name, tool.via), state_only=tool.state_only
            )
            for name, tool in found.tools.items()
        }
        stored = ToolRule.objects.present().filter(agent__name=graph, kind=ToolRule.Kind.TOOL)
        for rule in stored if self.has_database else ():
            if rule.name in rules or rule.via in (Via.TOOL, Via.FUNCTION):
                rules[rule.name] = rule
        lines = [f"{name}: {_describe_class(rules[name])}" for name in sorted(rules)]
        any_unclassed = any(rule.via == Via.TOOL and rule.asks_for_want_of_class for rule in rules.values())
        return [*lines, _COVERED] if any_unclassed and len(lines) > 1 else lines

    def _line(self, label: str, text: str) -> None:
        wrapped = (
            textwrap.wrap(line, 100, break_long_words=False, break_on_hyphens=False)
            for line in text.split("\n")
        )
        for index, line in enumerate(line for lines in wrapped for line in lines):
            printable = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
            self.stdout.write(f"  {'' if index else label:14}{printable}")


def _describe_class(rule: ToolRule) -> str:
    if rule.risk:
        return rule.risk
    if rule.state_only:
        return "a library's tool that touches only the graph's state, so it runs as a read"
    if not rule.asks_for_want_of_class:
        return "not classed, so it runs freely"
    return f"not classed, so {'each call asks' if rule.kind == ToolRule.Kind.TOOL else 'it asks first'}"


def _describe_reach(reach: Reach) -> str:
    by = "" if reach.has_own_rule else f", by the {reach.rule.kind} {reach.rule.name}"
    warning = ", though this may change something" if reach.belies_class else ""
    return f"{reach.target}{by}: {_describe_class(reach.rule)}{warning}"


def _has_database() -> bool:
    """The classes of tools are shown if there is one. None is made."""
    with suppress(*DATABASE_CONNECTION_ERRORS):
        exists = settings.PRODUCTION or Path(str(settings.DATABASES["default"]["NAME"])).exists()
        return exists and not has_unapplied_migrations()
    return False


def _missing_variables(project: Project, environment: Environment) -> list[str]:
    lines = []
    if project.env_file and not project.env_file.exists():
        lines.append(f"The file {project.env_file}, which langgraph.json names.")
    for name, place in expected_variables(project).items():
        if not environment.all.get(name):
            withheld = ". The one that is set is the console's: set the project's own in its .env"
            lines.append(f"{name}, named in {place}{withheld if os.environ.get(name) else ''}")
    return lines
