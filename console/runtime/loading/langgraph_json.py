"""Reads a `langgraph.json`, and imports the graphs that it names."""

import importlib
import importlib.util
import json
import os
import sys
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from django.core.exceptions import ImproperlyConfigured
from dotenv import dotenv_values
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from console.policy.secrets import register_named_secrets
from console.policy.values import digest, sanitize_text


class GraphEntry(BaseModel):
    path: str
    description: Annotated[str, BeforeValidator(lambda text: sanitize_text(str(text or "")).strip())] = ""


_Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
_Entry = Annotated[GraphEntry, BeforeValidator(lambda one: one if isinstance(one, dict) else {"path": one})]


class _File(BaseModel):
    """Its other keys (`store`, `auth`, `http` and so on) configure LangGraph's own server, and are passed over."""

    graphs: dict[_Name, _Entry] = Field(min_length=1)
    dependencies: list[str] = []
    env: str | dict[str, str | int | float | bool] | None = None


class Project:
    def __init__(self, location: str) -> None:
        path = Path(location).expanduser().resolve()
        self.path = path / "langgraph.json" if path.is_dir() else path
        self.folder = self.path.parent
        try:
            self._file = _File.model_validate(json.loads(self.path.read_bytes()))
        except OSError as error:
            raise self._unusable(str(error.strerror)) from error
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"][: 3 if "graphs" in first["loc"] else 2]))
            raise self._unusable(f"{where or 'the top level'}: {first['msg']}") from error
        except ValueError as error:
            hint = "JSON is UTF-8, without comments or a comma before a closing bracket"
            raise self._unusable(f"it is not valid JSON: {error}. {hint}.") from error
        self.graphs = self._file.graphs
        local = [(self.folder / name).resolve() for name in self._file.dependencies]
        self.folders = [self.folder, *(folder for folder in local if folder.is_dir())]

    def activate(self) -> None:
        """Set the project's variables, where the environment has not, and make its code importable."""
        env = self._file.env
        values = dotenv_values(self.folder / env, encoding="utf-8-sig") if isinstance(env, str) else env or {}
        for name, value in values.items():
            if value is not None:
                os.environ.setdefault(name, value if isinstance(value, str) else json.dumps(value))
        register_named_secrets(os.environ)
        for folder in self.folders:
            # A folder that is itself a package is imported from its parent, and many keep their code in src/.
            above = [folder.parent] if (folder / "__init__.py").exists() else []
            for root in (folder, *above, folder / "src"):
                if root.is_dir() and str(root) not in sys.path:
                    sys.path.append(str(root))

    def load(self, entry: GraphEntry) -> Any:
        source, colon, attribute = entry.path.rpartition(":")
        if not colon:
            raise ValueError(f"“{entry.path}” must name a variable too, as in ./agent.py:graph.")
        if source.endswith(".py") or "/" in source:
            module = self._import_file((self.folder / source.replace("\\", "/")).resolve())
        else:
            module = importlib.import_module(source)
        return reduce(getattr, attribute.split("."), module)

    def _import_file(self, file: Path) -> ModuleType:
        """Under its real name where it has one, so that relative imports work and nothing loads twice."""
        if not file.is_file():
            raise FileNotFoundError(f"There is no file {file}.")
        roots = [root for entry in sys.path if file.is_relative_to(root := Path(entry).resolve())]
        for root in sorted(roots, key=lambda root: ((root / "__init__.py").exists(), -len(root.parts))):
            parts = file.relative_to(root).with_suffix("").parts
            name = ".".join(parts).removesuffix(".__init__")
            if all(map(str.isidentifier, parts)) and _is_found_under(parts[0], root):
                return importlib.import_module(name)
        # Checkpoints name classes by module, so this name must not depend on where the project lies.
        name = f"graph_{digest(os.path.relpath(file, self.folder))[:12]}"
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(name, file)
            assert spec is not None
            assert spec.loader is not None
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]

    def _unusable(self, cause: str) -> ImproperlyConfigured:
        return ImproperlyConfigured(f"AGENTOPS_GRAPHS names {self.path}, which cannot be used: {cause}")


def _is_found_under(top_name: str, root: Path) -> bool:
    """False if an installed package has the same name."""
    spec = importlib.util.find_spec(top_name)
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    return any(Path(place).resolve().parent == root for place in places if place)
