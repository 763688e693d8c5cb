"""The projects' code on one worker: loading it, reloading it, and telling the database what it can run."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable, Collection, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from django.core.exceptions import ImproperlyConfigured

from console.actions.agents.catalog import register_project
from console.actions.agents.load_errors import update_load_errors
from console.actions.tasks import heartbeats
from console.agents.reference import REFERENCE_AGENTS
from console.db.settings_cache import unless_unchanged
from console.models import Worker
from console.projects.langgraph_json import Project, configured_projects
from console.protocol.records import GraphContents
from console.protocol.values import mask_secrets
from console.queries.secret_references import referenced_variables
from console.worker import built_in_graphs, registration
from console.worker.loop import worker_loop
from console.worker.runners.launching import launch_for
from console.worker.runners.pool import RunnerPool

T = TypeVar("T")
logger = logging.getLogger(__name__)


class Deployment:
    def __init__(self, worker_name: str, on_ready: Callable[[], None]) -> None:
        self._worker_name = worker_name
        self.projects: list[Project] = configured_projects()
        self.pool = RunnerPool(on_ready)
        self._withheld: frozenset[str] = frozenset()
        self._registered: dict[str, GraphContents | str] = {}
        self._registered_projects: list[Project] = []
        self._refusals: dict[int, str] = {}  # Why each project's last reload failed.
        self._reloading = threading.Lock()

    def load(self, named: Collection[str]) -> None:
        """Start the runners, and register their graphs and the `named` reference agents."""
        built_in_graphs.install_seams()
        self._withheld = referenced_variables()
        _on_loop(self.pool.start([launch_for(project, self._withheld) for project in self.projects]))
        registration.register_reference_agents(named, taken=self.pool.snapshot.graphs)
        self._register()

    def report(self) -> dict[str, Any]:
        """Return the fields of this worker's heartbeat."""
        graphs = self._registered
        return {
            "graphs": {
                name: one.fingerprint for name, one in graphs.items() if isinstance(one, GraphContents)
            },
            "load_errors": {name: one for name, one in graphs.items() if isinstance(one, str)},
            "runners": self.pool.snapshot.runners,
        }

    def claimable_graphs(self) -> tuple[str, ...]:
        snapshot = self.pool.snapshot
        own = set() if snapshot.own_is_stuck else {"", *REFERENCE_AGENTS}
        return tuple(sorted((own | snapshot.graphs.keys()) - snapshot.unavailable))

    def reload(self, changed: Collection[Path] = ()) -> None:
        """Load the code again, of every project or of those with `changed` files. Old runners finish their tasks."""
        with self._reloading:
            try:
                projects, withheld = configured_projects(), referenced_variables()
                force = self._leaks(withheld)
                launches = {
                    index: launch_for(project, withheld)
                    for index, project in enumerate(projects)
                    if force or not changed or any(map(project.has_source, changed))
                }
                for launch in launches.values():
                    logger.info("Reloading %s.", launch.project)
                self._refusals |= _on_loop(self.pool.reload(launches, force=force))
                self.projects, self._withheld = projects, withheld
                error = "\n".join(filter(None, self._refusals.values()))
            except ImproperlyConfigured as unusable:
                error = str(unusable)
            self._register()
            heartbeats.record_code(self._worker_name, reload_error=mask_secrets(error))
        logger.log(logging.ERROR if error else logging.INFO, "%s", error or "The code is reloaded.")

    def refresh(self) -> None:
        """A periodic job. A runner that has replaced another may have found other code."""
        row = Worker.objects.filter(name=self._worker_name).values_list("reloads_asked", "reloads_done")
        asked, done = row.first() or (0, 0)
        if asked > done:
            self.reload()
            heartbeats.record_code(self._worker_name, reloads_done=asked, **self.report())
        elif self.projects and self._leaks(unless_unchanged(referenced_variables)):
            self.reload()
        with self._reloading:
            self._register()
        update_load_errors(self._worker_name)

    def close(self) -> None:
        _on_loop(self.pool.close())

    def _leaks(self, withheld: frozenset[str]) -> bool:
        """Whether a secret has been stored that refers to a variable which the runners were given."""
        return bool((withheld - self._withheld) & os.environ.keys())

    def _register(self) -> None:
        snapshot = self.pool.snapshot
        if snapshot.graphs != self._registered:
            registration.register_project_graphs(snapshot.graphs, snapshot.descriptions)
            self._registered = snapshot.graphs
            heartbeats.record_code(self._worker_name, **self.report())
        if snapshot.projects != self._registered_projects:
            for project in snapshot.projects:
                register_project(project)
            self._registered_projects = snapshot.projects


def _on_loop(work: Coroutine[Any, Any, T]) -> T:
    return asyncio.run_coroutine_threadsafe(work, worker_loop()).result()
