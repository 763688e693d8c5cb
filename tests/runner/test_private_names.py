"""`private_names` lists all that the console uses of LangChain's and LangGraph's insides, and checks each."""

import ast
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import pytest

from console.runner import private_names, seams
from console.runner.private_names import (
    IN_AUTH,
    IN_CONSOLE,
    IN_LANGCHAIN_OPENAI,
    IN_MCP_CLIENT,
    IN_OTHER_PROVIDERS,
    IN_RUNNER,
)
from tests.harness import ROOT

LISTED = [*IN_RUNNER, *IN_LANGCHAIN_OPENAI, *IN_AUTH, *IN_OTHER_PROVIDERS, *IN_CONSOLE, *IN_MCP_CLIENT]
LIBRARIES = ("langchain", "langchain_core", "langchain_openai", "langgraph")
PRIVATE = re.compile(r"_[A-Za-z]\w*")
# Names that these libraries have too, where ours are those of Python, Django, aiosqlite, a column or a suffix.
NOT_THEIRS = {
    "_replace",
    "_total",
    "_asdict",
    "_exit",
    "_fields",
    "_add",
    "_id",
    "_state",
    "_tokens",
    "_request",
    "_meta",
    *("_getframe", "_execute", "_output", "_start"),
}


@cache
def sources():
    files = [file for package in ("agentops", "console") for file in (ROOT / package).rglob("*.py")]
    return {
        file.relative_to(ROOT).as_posix(): list(ast.walk(ast.parse(file.read_text())))
        for file in files
        if file != Path(private_names.__file__)
    }


@cache
def libraries_private_words():
    folders = [folder for name in LIBRARIES for folder in find_spec(name).submodule_search_locations]
    texts = (file.read_text() for folder in folders for file in Path(folder).rglob("*.py"))
    return {word for text in texts for word in re.findall(r"\b_[A-Za-z]\w*", text)}


def imports(nodes):
    """Each local name that comes from these libraries, with its dotted path."""
    found = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            found |= {alias.asname or alias.name: prefix + alias.name for alias in node.names}
    return {name: path for name, path in found.items() if path.partition(".")[0] in LIBRARIES}


def private_paths(nodes):
    """What is imported, or read from an imported module, with a private part in its path."""
    imported = imports(nodes)
    read = {
        f"{imported[node.value.id]}.{node.attr}"
        for node in nodes
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in imported
    }
    return {path for path in {*imported.values(), *read} if any(map(PRIVATE.fullmatch, path.split(".")))}


def private_words(nodes):
    """Attributes, keywords and strings that are private names in these libraries, whatever they are used on."""
    words = set()
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id="self" | "cls")):
                pass
            case ast.Attribute(attr=word) | ast.keyword(arg=word) | ast.Constant(value=str(word)):
                words.add(word)
    return (words & libraries_private_words()) - NOT_THEIRS


def unlisted(nodes, listed):
    paths = [f"{name.module}.{name.path}." for name in listed]
    words = {word for name in listed for word in (*name.path.split("."), *name.names, name.formerly)}
    imported = {
        path for path in private_paths(nodes) if not any(each.startswith(f"{path}.") for each in paths)
    }
    return imported | (private_words(nodes) - words)


def test_every_private_name_in_the_runner_is_listed():
    found = {file: unlisted(nodes, LISTED) for file, nodes in sources().items() if "/runner/" in file}
    assert {file: names for file, names in found.items() if names} == {}


def test_outside_the_runner_only_the_mcp_client_uses_any():
    found = {
        file: unlisted(nodes, IN_MCP_CLIENT if file == "console/tools/mcp/calls.py" else [])
        for file, nodes in sources().items()
        if "/runner/" not in file
    }
    assert {file: names for file, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from langgraph.pregel._algo import apply_writes",
        "from langgraph._internal import _constants as keys; keys.PULL",
        "import langgraph._internal._config",
        "loop._suppress_interrupt()",
        "getattr(model, '_identifying_params')",
    ],
)
def test_the_scan_finds_a_name_that_is_not_listed(source):
    assert len(unlisted(list(ast.walk(ast.parse(source))), LISTED)) == 1


def test_every_attribute_that_is_used_of_a_loop_or_a_task_is_checked():
    checked = {"loop": set(), "task": set()}
    for name in IN_RUNNER:
        if name.path.startswith("PregelLoop."):
            checked["loop"].update(name.names)
        if name.path == "PregelExecutableTask":
            checked["task"].update(name.parameters)
    files = ["changed_graph", "counters", "nodes", "places", "resuming", "scratchpad", "seams"]
    used = {
        (owner, node.attr)
        for file in files
        for node in sources()[f"console/runner/{file}.py"]
        if isinstance(node, ast.Attribute)
        and (owner := ast.unparse(node.value).removeprefix("self.")) in checked
    }
    assert used == {(owner, name) for owner, name in used if name in checked[owner]} != set()


def test_every_seam_is_listed():
    paths = {f"{each.path.rpartition('.')[0]}.{each.formerly}" for each in IN_RUNNER} | {
        each.path for each in IN_RUNNER
    }
    wrapped = {
        name if isinstance(owner, ModuleType) else f"{owner.__name__}.{name}"
        for owner, name, _ in seams.SEAMS
    }
    assert wrapped - paths == set()


def test_nothing_has_moved_in_the_consoles_own_environment():
    assert [name for name in LISTED if name.has_moved()] == []


@pytest.mark.parametrize("name", LISTED, ids=lambda name: name.path)
def test_the_check_fails_without_any_one_name(monkeypatch, name):
    owner, attribute = name.find()
    for each in [each for each in getattr(owner, "__mro__", [owner, object])[:-1] if attribute in vars(each)]:
        monkeypatch.delattr(each, attribute)
    with pytest.raises(private_names.Ungovernable, match=re.escape(f"{name.module}.{name.path}")):
        private_names.check(LISTED)


@pytest.mark.parametrize(
    "name",
    [name for name in LISTED if name.parameters or name.names or name.texts],
    ids=lambda name: name.path,
)
def test_the_check_fails_if_a_name_stands_for_something_else(monkeypatch, name):
    monkeypatch.setattr(*name.find(), lambda *args, **kwargs: None)
    assert name.has_moved()
