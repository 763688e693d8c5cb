"""Python environments for the servers that `peers` compares, kept in the user's cache folder."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.harness import ROOT

PYTHON = "3.12"  # The oldest that Aegra runs on.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agentops-bench"
# What the graph runs on. The peers get the console's versions of these, and choose the rest themselves.
_SHARED = re.compile(
    r"^(?:langchain[\w-]*|langgraph[\w-]*|langsmith|openai|pydantic|httpx2?)==\S+", re.MULTILINE
)


def console_environment():
    return _environment("console", (ROOT / "requirements.txt").read_text())


def peer_environment(name, *packages):
    shared = _SHARED.findall((ROOT / "requirements.txt").read_text())
    return _environment(name, "\n".join([*packages, "langchain", "langchain-openai"]), "\n".join(shared))


def _environment(name, requirements, constraints=""):
    """The folder of its programs."""
    digest = hashlib.sha256(f"{PYTHON}{requirements}{constraints}".encode()).hexdigest()
    folder = CACHE / f"{name}-{digest[:12]}"
    if not (folder / "installed").exists():
        print(f"Installing {name} into {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        _uv("venv", "--python", _find_python(), folder)
        (wanted := folder / "requirements.txt").write_text(requirements)
        (pins := folder / "constraints.txt").write_text(constraints)
        pinned = ["--constraint", pins] if constraints else []
        _uv(
            "pip",
            "install",
            "--system-certs",
            "--compile-bytecode",
            "--python",
            folder,
            "-r",
            wanted,
            *pinned,
        )
        (folder / "installed").touch()
    return folder / "bin"


def _find_python():
    try:
        return _uv("python", "find", "--system", "--no-project", PYTHON).strip()
    except RuntimeError:
        raise RuntimeError(
            f"`peers` needs Python {PYTHON}. Put python{PYTHON} on PATH, or run: uv python install {PYTHON}"
        ) from None


def _uv(*arguments):
    done = subprocess.run([sys.executable, "-m", "uv", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout
