"""Which modules are a project's own."""

import hashlib
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType


class UserCode:
    """Tells whether a module is part of the user's project."""

    def __init__(
        self, *folders: Path, packages: tuple[str, ...] = (), sources: str = "console.agents"
    ) -> None:
        """Without `folders`, the code is the console's own, and `sources` names the package of its graphs."""
        self.sources = sources
        self.folders, self.packages = tuple(f"{folder}/" for folder in folders), packages
        self._judged = self._own = frozenset[str]()

    def __call__(self, module_name: str | None) -> bool:
        file = str(getattr(sys.modules.get(module_name or ""), "__dict__", {}).get("__file__"))
        in_folder = file.startswith(self.folders) and "site-packages" not in file
        return in_folder or (module_name or "").partition(".")[0] in self.packages

    def modules(self) -> list[ModuleType]:
        """Return the project's loaded modules. It is asked for each graph, and the libraries have thousands."""
        # `copy` is atomic. `list` of the items is not: a collection midway lets another thread import.
        loaded = sys.modules.copy()
        new = loaded.keys() - self._judged
        self._own |= set(filter(self, new))
        self._judged |= new
        return [loaded[name] for name in self._own if name in loaded]

    def digest(self) -> str:
        """Hash the Python files beside the project's loaded modules, since some are imported only when needed."""
        if self.folders:
            loaded = (vars(module).get("__file__") for module in self.modules())
            folders = {Path(file).parent for file in loaded if file}
        else:
            folders = set(map(Path, import_module(self.sources).__path__))
        files = sorted(file for folder in folders for file in folder.glob("*.py") if file.is_file())
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
