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
        return is_source(change, path) and any(
            project.has_source(Path(path)) for project in deployment.projects
        )

    def follow() -> None:
        folders = {folder for project in deployment.projects for folder in project.folders}
        for changes in watch(
            *folders, watch_filter=matters, stop_event=worker.stopped, ignore_permission_denied=True
        ):
            try:
                deployment.reload([Path(path) for _, path in changes])
            except UNREACHABLE as error:
                logger.error("The code was not reloaded: %r", error)
            reconnect()

    threading.Thread(target=follow, name="reload", daemon=True).start()
