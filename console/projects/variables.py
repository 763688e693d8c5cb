"""Finds the environment variables that a project expects, by reading its files."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dotenv import dotenv_values

from console.projects.langgraph_json import Project

_EXAMPLE_FILES = (".env.example", ".env.sample", ".env.template")
_OTHER_CODE = ("tests", "test", "node_modules", "site-packages", "venv")
_READERS = ("os.getenv", "getenv", "os.environ.get", "environ.get")


def expected_variables(project: Project) -> dict[str, str]:
    """Return where each is named: in an example file, or in code that reads it without a default."""
    found: dict[str, str] = {}
    for file in _python_files(project):
        with suppress(OSError, SyntaxError, ValueError):
            for name in filter(None, map(_variable_read_by, ast.walk(ast.parse(file.read_bytes())))):
                found.setdefault(name, os.path.relpath(file, project.folder))
    for example in _EXAMPLE_FILES:
        with suppress(OSError, UnicodeDecodeError):
            for name in dotenv_values(project.folder / example, encoding="utf-8-sig", interpolate=False):
                found.setdefault(name, example)
    return dict(sorted(found.items()))


def _python_files(project: Project) -> Iterator[Path]:
    for top in dict.fromkeys(project.folders):
        for folder, inside, names in os.walk(top):
            inside[:] = sorted(
                name for name in inside if not name.startswith(".") and name not in _OTHER_CODE
            )
            yield from (Path(folder, name) for name in sorted(names) if name.endswith(".py"))


def _variable_read_by(node: ast.AST) -> str | None:
    match node:
        case ast.Subscript(value, ast.Constant(str(name)), ast.Load()):
            return name if ast.unparse(value) in ("os.environ", "environ") else None
        case ast.Call(function, [ast.Constant(str(name))], []):
            return name if ast.unparse(function) in _READERS else None
    return None
