"""One command as a call: its name and arguments, its recording, and the process that stands in for it."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ....protocol.records import ToolDefinition, Via
from ....protocol.secrets import MASK
from ...loops import Outcome
from ...outcomes import Redacted
from ..callers import Place, find_actor, is_called_by
from ..credentials import Credentials
from ..direct_calls import Answer, DirectCall, Open, check_late, draft_of
from ..recording import Recording, excerpt, fields_for

_DEFINITION = ToolDefinition(
    "A command that a node runs without a tool.",
    {"type": "object", "properties": {name: {} for name in ("command", "arguments", "folder", "input")}},
    via=Via.COMMAND,
)
_SHELL_SYNTAX = frozenset("|&;<>()`$\n")
_STREAM_OPTIONS = (
    *("stdin", "stdout", "stderr", "bufsize", "text", "universal_newlines", "encoding", "errors"),
    *("start_new_session", "process_group"),
)
OUTPUT_SECONDS = 1  # After the process has ended. One that it has left running may hold its pipes open.
_PIPED = "(written by the node while the command runs)"

given_input: ContextVar[Any] = ContextVar("agentops_command_input", default=None)
has_passed: ContextVar[bool] = ContextVar("agentops_has_passed", default=False)


class Command:
    def __init__(self, args: Any, options: dict[str, Any]) -> None:
        self.options, self.credentials = options, Credentials()
        self.outputs, self._began = {1: Recording(), 2: Recording()}, 0.0
        self.code: int | None = None
        given = [args] if isinstance(args, str | bytes | os.PathLike) else args
        words = [*map(os.fsdecode, given)]
        self._line = " ".join(words) if options.get("shell") else shlex.join(words)
        self._words = _words_in(self._line) if options.get("shell") else words
        program = self._words[0] if options.get("shell") else options.get("executable") or self._words[0]
        self.name = f"run {os.path.basename(os.fsdecode(program))}"

    def gate(self) -> DirectCall | None:
        """Return None if the command may simply start."""
        if has_passed.get() or (caller := find_actor()) is None:
            return None
        if is_called_by("mcp"):  # A server, whose tools have their own gates.
            caller.note(f"{self.name} (an MCP server)", writes=False)
        elif caller.place in (Place.TOOL, Place.OUTSIDE):
            caller.note(self.name, writes=True)
        elif caller.frame is None:
            check_late(caller, draft_of(self.name, self._args(), _DEFINITION), _DEFINITION)
        else:
            draft = draft_of(self.name, self._args(), _DEFINITION)
            self.call = DirectCall(caller.frame, draft, _DEFINITION, self.credentials)
            return self.call
        return None

    def opened(self, handle: Any) -> Open:
        self._began = time.monotonic()
        return Open(handle, self._recording)

    def ended(self, code: int | None) -> None:
        self.code = code
        killed = TimeoutError("The command was killed before it had finished.")
        self.call.finish(Outcome(error=killed) if code == -signal.SIGKILL and self.is_action else None)

    def start(self, admission: Any) -> None:
        self.is_action = admission.call.is_action

    def stand_in(self, result: Any) -> tuple[list[str], dict[str, Any]]:
        """Return the command and the options of a process that gives the recorded result."""
        if isinstance(result, Answer):
            result = {"code": 0, "seconds": 0, "outputs": [result.message.encode(), b""]}
        if None in result["outputs"]:
            raise OSError(f"{self.name} has run before, and its output was too large to record.")
        folder = tempfile.mkdtemp(prefix="agentops-")
        for number, output in enumerate(result["outputs"], 1):
            Path(folder, str(number)).write_bytes(output)
        has_input = "piped" if self.options.get("stdin") == subprocess.PIPE else ""
        facts = [folder, str(result["code"] or 0), str(result["seconds"]), has_input]
        options = {name: self.options[name] for name in _STREAM_OPTIONS if name in self.options}
        return [sys.executable, "-IS", str(Path(__file__).with_name("stand_in.py")), *facts], options

    def _args(self) -> dict[str, Any]:
        credentials, given = self.credentials, given_input.get()
        credentials.in_data(dict(self.options.get("env") or {}))
        args = fields_for("command", credentials.in_text(self._line))
        if "command" in args:
            args["arguments"] = [
                MASK if each in credentials.found else credentials.in_text(each) for each in self._words[1:]
            ]
        if folder := self.options.get("cwd"):
            args["folder"] = os.fsdecode(folder)
        if given is not None:
            text = given if isinstance(given, str) else bytes(given).decode(errors="replace")
            args |= fields_for("input", text, credentials.in_text)
        elif self.options.get("stdin") == subprocess.PIPE:
            args["input_start"] = _PIPED
        return credentials.hide(args)

    def _recording(self) -> Redacted:
        # A time-out of the caller's that killed it has to fire again.
        seconds = time.monotonic() - self._began + 1 if self.code == -signal.SIGKILL else 0
        exact = {
            "code": self.code,
            "seconds": seconds,
            "outputs": [each.data for each in self.outputs.values()],
        }
        masked = [each.masked(self.credentials) for each in self.outputs.values()]
        shown: dict[str, Any] = {
            name: excerpt(data) for name, data in zip(("stdout", "stderr"), masked, strict=True) if data
        }
        shown = {"exit_code": "still running" if self.code is None else self.code, **shown}
        return Redacted(exact, exact | {"outputs": masked}, shown, None in masked, is_error=bool(self.code))


def _words_in(line: str) -> list[str]:
    """A line that needs a shell is the shell's: `git status; rm x` must not pass as `git`."""
    with suppress(ValueError):
        if _SHELL_SYNTAX.isdisjoint(line) and (words := shlex.split(line)) and "=" not in words[0]:
            return words
    return ["sh", "-c", line]
