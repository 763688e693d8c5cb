"""Imports the graphs that a project's `langgraph.json` names."""

import importlib
import importlib.util
import os
import sys
from contextvars import Context
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_core.embeddings import Embeddings

from ...protocol.doubt import describe_error
from ...protocol.store import IndexSettings, StorageSettings
from ...protocol.values import digest, mask_secrets
from ..loops import in_thread
from ..project_auth import project_auth
from ..storage.index import Index
from ..storage.store import project_store
from .entries import Entry
from .user_code import UserCode


def load_project(
    folders: list[Path], graphs: dict[str, str], storage: StorageSettings, auth: str = ""
) -> dict[str, Entry]:
    """`folders` are the project's own, then its local dependencies."""
    for folder in folders:
        # A folder that is itself a package is imported from its parent, and many keep their code in src/.
        above = [folder.parent] if (folder / "__init__.py").exists() else []
        for root in (folder, *above, folder / "src"):
            if root.is_dir() and str(root) not in sys.path:
                sys.path.append(str(root))
    code = UserCode(*folders)
    project_auth.load = partial(_load, folders[0], auth) if auth else None
    refusal = storage.refusal or _configure_store(folders[0], storage)
    entries = {
        name: Entry(partial(_load, folders[0], path), code, found=refusal, serde=storage.serde)
        for name, path in graphs.items()
    }
    for entry in () if refusal else entries.values():
        entry.examine()
    return entries


def _configure_store(folder: Path, storage: StorageSettings) -> str:
    """Return why its index cannot be used, if it cannot."""
    project_store.default_ttl, project_store.refresh_on_read = storage.default_ttl, storage.refresh_on_read
    if storage.index:
        loaded = in_thread(Context(), partial(_load_index, folder, storage.index)).future.result()
        if loaded.error:
            cause = " ".join(describe_error(loaded.error).split())
            return mask_secrets(f"“store.index.embed” in langgraph.json cannot be loaded. {cause}")
        project_store.index = loaded.value
    return ""


def _load_index(folder: Path, settings: IndexSettings) -> Index:
    source = settings.embed.partition(":")[0]
    if not ("/" in source or "." in source):  # Such as openai:text-embedding-3-small.
        return Index(settings, settings.embed)
    embed = _load(folder, settings.embed)
    if not (callable(embed) or isinstance(embed, Embeddings)):
        raise TypeError(f"Expected a function or an Embeddings, not {type(embed).__name__}.")
    file = folder / source
    return Index(settings, embed, digest(file.read_bytes()) if file.is_file() else "")


def _load(folder: Path, path: str) -> Any:
    source, colon, attribute = path.rpartition(":")
    if not colon:
        raise ValueError(f"“{path}” must name a variable too, as in ./agent.py:graph.")
    if source.endswith(".py") or "/" in source:
        module = _import_file(folder, (folder / source.replace("\\", "/")).resolve())
    else:
        module = importlib.import_module(source)
    return reduce(getattr, attribute.split("."), module)


def _import_file(folder: Path, file: Path) -> ModuleType:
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
    name = f"graph_{digest(os.path.relpath(file, folder))[:12]}"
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


def _is_found_under(top_name: str, root: Path) -> bool:
    """False if an installed package has the same name."""
    spec = importlib.util.find_spec(top_name)
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    return any(Path(place).resolve().parent == root for place in places if place)
