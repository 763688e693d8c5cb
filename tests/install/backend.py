"""A build backend that needs nothing installed. A test copies it into a project."""

import json
import os
import signal
import tomllib
from pathlib import Path
from zipfile import ZipFile


def write_wheel(folder, name, version, requires, files=None):
    info, wheel = f"{name}-{version}.dist-info", f"{name}-{version}-py3-none-any.whl"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = (files or {f"{name}.py": "def main(): print('ran')"}) | {
        f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {each}" for each in requires), ""]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    with ZipFile(Path(folder, wheel), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
        archive.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"]))
    return wheel


def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    if report := os.environ.get("BUILD_REPORT"):
        Path(report).write_text(json.dumps(dict(os.environ)))
    if os.environ.get("BUILD_HANGS"):
        signal.pause()
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    name = project["name"]
    return write_wheel(wheel_directory, name, "1", project["dependencies"], {f"{name}.pth": os.getcwd()})
