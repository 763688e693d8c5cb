"""Reads a project's `langgraph.json`. Nothing here imports the project's code."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from console.projects.server_keys import Auth, Http, server_keys
from console.projects.storage_keys import Checkpointer, Section, Store, storage_settings
from console.protocol.values import sanitize_text

# The keys that a graph must not run without, and what would happen if it did.
_UNSAFE_TO_IGNORE = {"encryption": "the graph's state and its store would be saved unencrypted"}


class GraphEntry(BaseModel):
    path: str
    description: Annotated[str, BeforeValidator(lambda text: sanitize_text(str(text or "")).strip())] = ""


_Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
_Entry = Annotated[GraphEntry, BeforeValidator(lambda one: one if isinstance(one, dict) else {"path": one})]


class _File(Section):
    """Its other keys configure LangGraph's own server."""

    graphs: dict[_Name, _Entry] = Field(min_length=1)
    dependencies: list[str] = []
    env: str | dict[str, str | int | float | bool] | None = None
    source: dict[str, Any] | None = None
    python_version: Annotated[str, BeforeValidator(lambda version: str(version or ""))] = ""
    store: Annotated[Store, BeforeValidator(lambda given: given or {})] = Store()
    checkpointer: Annotated[Checkpointer, BeforeValidator(lambda given: given or {})] = Checkpointer()
    auth: Annotated[Auth, BeforeValidator(lambda given: given or {})] = Auth()
    http: Annotated[Http, BeforeValidator(lambda given: given or {})] = Http()


class Project:
    def __init__(self, location: str | Path) -> None:
        path = Path(location).expanduser().resolve()
        self.path = path / "langgraph.json" if path.is_dir() else path
        self.folder = self.path.parent
        try:
            file = _File.model_validate(json.loads(self.path.read_bytes()))
        except OSError as error:
            raise self._unusable(str(error.strerror)) from error
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"][: 2 if first["loc"][:1] == ("env",) else 3]))
            raise self._unusable(f"{where or 'the top level'}: {first['msg']}") from error
        except ValueError as error:
            hint = "JSON is UTF-8, without comments or a comma before a closing bracket"
            raise self._unusable(f"it is not valid JSON: {error}. {hint}.") from error
        self.graphs, self.dependencies = file.graphs, file.dependencies
        self.python_version, self.source = file.python_version, file.source or {}
        self.env_file = (self.folder / file.env).resolve() if isinstance(file.env, str) else None
        self.env_values = file.env if isinstance(file.env, dict) else {}
        self.ignored_keys = [sanitize_text(key)[:200] for key in file.ignored_keys()]
        self.storage = storage_settings(file.store, file.checkpointer, _refusal(self.ignored_keys))
        self.checkpoint_ttl = file.checkpointer.ttl
        self.auth, self.server_keys = file.auth.path, server_keys(file.auth, file.http, self.storage)
        local = [(self.folder / name).resolve() for name in file.dependencies]
        self.folders = [self.folder, *(folder for folder in local if folder.is_dir())]

    def __str__(self) -> str:
        return str(self.folder)

    @property
    def venv(self) -> Path:
        return self.folder / ".venv"

    @property
    def python(self) -> Path:
        """The project's own, or the console's if it has no `.venv`."""
        return self.venv / "bin" / "python" if self.venv.exists() else Path(sys.executable)

    def has_source(self, file: Path) -> bool:
        """Not the files that a graph writes as it runs, or following them would reload it for ever."""
        is_code = file.suffix == ".py" and any(map(file.is_relative_to, self.folders))
        return is_code or file in (self.path, self.env_file)

    def _unusable(self, cause: str) -> ImproperlyConfigured:
        return ImproperlyConfigured(f"{self.path} cannot be used: {cause}")


def _refusal(ignored_keys: list[str]) -> str:
    for key in ignored_keys:
        if loss := _UNSAFE_TO_IGNORE.get(key.rpartition(".")[2]):
            return (
                f"langgraph.json sets “{key}”, which the console does not support, so {loss}. "
                "To accept that, remove the key."
            )
    return ""


def configured_projects() -> list[Project]:
    """Read the projects that AGENTOPS_GRAPHS names. A graph's name is its agent's, so no two may share one."""
    projects = {project.path: project for project in map(Project, settings.PROJECTS)}
    owners: dict[str, Project] = {}
    for project in projects.values():
        for name in project.graphs:
            if (first := owners.setdefault(name, project)) is not project:
                raise ImproperlyConfigured(
                    f"Two projects in AGENTOPS_GRAPHS have a graph named “{name}”: {first.path} and {project.path}. "
                    "Rename it in one of these files."
                )
    return list(projects.values())
