"""`up --reload`: reloads the projects when their files change."""

import logging
import threading
from pathlib import Path

from watchfiles import Change, DefaultFilter, watch

from console.db.errors import UNREACHABLE, reconnect
from console.worker.worker import Worker

logger = logging.getLogger(__name__)


def reload_on_changes(worker: Worker) -> None:
    deployment, is_source = worker.deployment, DefaultFilter()

    def matters(change: Change, path: str) -> bool:
        """Not the files that a graph writes as it runs, or it would reload itself for ever."""
        settings = {file for project in deployment.projects for file in (project.path, project.env_file)}
        return Path(path) in settings or (path.endswith(".py") and is_source(change, path))

    def follow() -> None:
        folders = {folder for project in deployment.projects for folder in project.folders}
        for _ in watch(
            *folders, watch_filter=matters, stop_event=worker.stopped, ignore_permission_denied=True
        ):
            try:
                deployment.reload()
            except UNREACHABLE as error:
                logger.error("The code was not reloaded: %r", error)
            reconnect()

    threading.Thread(target=follow, name="reload", daemon=True).start()
