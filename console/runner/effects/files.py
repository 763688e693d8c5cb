"""Notices changes to files through Python's audit events."""

import os
import re
import tempfile
from collections import deque
from pathlib import Path
from typing import Any

from .callers import find_actor
from .node_writes import before_write

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
# For each event, where its arguments have a path that it changes, and the folder's descriptor that goes with it.
_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "open": [(0, None)],
    "os.truncate": [(0, None)],
    "shutil.rmtree": [(0, 1)],
    "os.rename": [(1, 3), (0, 2)],
    "os.link": [(1, 3)],
    "os.symlink": [(1, 2)],
    **{name: [(0, -1)] for name in ("os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.chown", "os.utime")},
}
_MADE = ("tempfile.mkdtemp", "tempfile.mkstemp")
EVENTS = (*_CHANGES, *_MADE)
_CACHE_FOLDER = re.compile(r"(__pycache__|\.?caches?|.*[_-]cache)$", re.IGNORECASE)

_projects: list[Path] = []
_temporary: list[Path] = []
_caches: list[Path] = []
_made_here: deque[str] = deque(maxlen=1000)  # By `tempfile`.


def install(project_folders: list[Path]) -> None:
    _projects.extend(folder.resolve() for folder in project_folders)
    usual = (tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev", "/proc")
    _temporary.extend(Path(folder).resolve() for folder in usual)
    named = (value for name, value in os.environ.items() if re.search("CACHE(_DIR|_HOME)?$|^HF_HOME$", name))
    _caches.extend(Path(folder).resolve() for folder in named if os.path.isabs(folder))


def _is_in_cache(path: Path) -> bool:
    # A project that itself lies in a cache folder is no cache.
    root = next((folder for folder in _projects if path.is_relative_to(folder)), Path(path.anchor))
    is_named = any(map(_CACHE_FOLDER.match, path.relative_to(root).parts))
    return is_named or any(path.is_relative_to(each) and not root.is_relative_to(each) for each in _caches)


def is_throwaway(path: Path) -> bool:
    """For a database. One that lies in the temporary folder counts unless this process has made that file or folder."""
    return _is_in_cache(path) or (is_scratch(path) and not {*path.parts}.isdisjoint(_made_here.copy()))


def is_scratch(path: Path) -> bool:
    """A project that lies in a temporary folder is not itself temporary."""
    around = [folder for folder in (*_temporary, *_projects) if path.is_relative_to(folder)]
    return _is_in_cache(path) or (
        bool(around) and max(around, key=lambda each: len(each.parts)) in _temporary
    )


def on_event(event: str, args: tuple[Any, ...]) -> None:
    if event in _MADE:
        return _made_here.append(os.path.basename(os.fsdecode(args[0])))
    if event == "open" and not args[2] & _WRITING:
        return
    for at, folder_at in _CHANGES[event]:
        if isinstance(args[at], int):  # It was opened before.
            continue
        path = _real_path(args[at], None if folder_at is None else args[folder_at], follow=event == "open")
        exists = os.path.lexists(path)
        changes_nothing = event == ("os.mkdir" if exists else "os.remove")
        if not (changes_nothing or is_scratch(path)) and (caller := find_actor()):
            operation = "write" if event == "open" else event.partition(".")[2]
            before_write(
                caller, f"file write in {top_folder(path)}", {"file": str(path), "operation": operation}
            )


def _real_path(given: Any, folder_fd: int | None, *, follow: bool) -> Path:
    path = Path(os.fsdecode(given))
    if folder_fd is not None and folder_fd >= 0:
        path = Path(f"/proc/self/fd/{folder_fd}") / path
    return Path(os.path.realpath(path)) if follow else Path(os.path.realpath(path.parent)) / path.name


def top_folder(path: Path) -> str:
    """Deeper ones may be named after people, and what an agent has touched outlasts its tasks."""
    root = next((folder for folder in _projects if path.is_relative_to(folder)), None)
    below = path.parent.relative_to(root or path.anchor).parts[:1] if path != root else ()
    return ("./" if root else "/") + "".join(below)
