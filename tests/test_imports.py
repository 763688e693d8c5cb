import ast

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
