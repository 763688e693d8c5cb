import ast
import tomllib

from tests.harness import ROOT


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            folder = path.relative_to(ROOT).parts[: -node.level] if node.level else ()
            module = ".".join(filter(None, [*folder, node.module]))
            is_package = ROOT.joinpath(*module.split(".")).is_dir()
            yield from (f"{module}.{alias.name}" if is_package else module for alias in node.names)


def may_import(path, module):
    *package, name = module.split(".")
    if package[:1] != ["tests"] or module.split(".")[1] == "harness":
        return True
    if path == ROOT / "tests" / "contract" / "test_gates.py":  # It runs other folders' tests again.
        return True
    return ROOT.joinpath(*package) == path.parent and not name.startswith(("conftest", "test_"))


def test_helpers_come_from_the_harness_or_the_same_folder_and_never_from_a_conftest_or_a_test():
    paths = [*(ROOT / "tests").rglob("*.py"), *(ROOT / "benchmarks").rglob("*.py")]
    strays = [
        f"{path.relative_to(ROOT)} imports {module}"
        for path in paths
        for module in imported_modules(path)
        if not may_import(path, module)
    ]
    assert strays == []


def test_every_module_of_the_console_stands_in_a_layer():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    layers = tuple(f"{name.strip()}." for layer in contracts[0]["layers"] for name in layer.split(":"))
    with_code = [
        ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for path in (ROOT / "console").rglob("*.py")
        if any(not isinstance(node, ast.Expr) for node in ast.parse(path.read_text()).body)
    ]
    assert [name for name in with_code if not f"{name}.".startswith((*layers, "console.migrations."))] == []
