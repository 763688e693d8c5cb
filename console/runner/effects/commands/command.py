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
from typing import Any, BinaryIO

from ....protocol.messages import ActionAdmission
from ....protocol.records import MCP_SERVER, ToolDefinition, Via
from ....protocol.secrets import MASK
from ...loops import Outcome
from ...outcomes import Redacted
from ..callers import find_actor, is_called_by
from ..credentials import Credentials
from ..direct_calls import Answer, DirectCall, Open, call_for
from ..files import is_scratch
from ..recording import MAX_RECORDED_BYTES, Recording, excerpt, fields_for

_DEFINITION = ToolDefinition(
    "A command that a node runs without a tool.",
    {"type": "object", "properties": {name: {} for name in ("command", "arguments", "folder", "input")}},
    via=Via.COMMAND,
)
_SHELL_SYNTAX = frozenset("|&;<>()`$\n")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish", "ssh")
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
        self.options, self._is_action = options, False
        self.call: DirectCall | None = None
        self._files: dict[int, BinaryIO] = {}
        self.outputs, self._began = {1: Recording(), 2: Recording()}, 0.0
        self.code: int | None = None
        given = [args] if isinstance(args, str | bytes | os.PathLike) else args
        words = [*map(os.fsdecode, given)]
        self._line = " ".join(words) if options.get("shell") else shlex.join(words)
        self._words = _words_in(self._line) if options.get("shell") else words
        program = self._words[0] if options.get("shell") else options.get("executable") or self._words[0]
        self.name = f"run {os.path.basename(os.fsdecode(program))}"
        self.credentials = Credentials(
            for_shell=any(os.path.basename(word) in _SHELLS for word in self._words)
        )

    def gate(self) -> DirectCall | None:
        """Return None if the command may simply start."""
        if has_passed.get() or (caller := find_actor()) is None:
            return None
        if is_called_by("mcp"):  # A server, whose tools have their own gates.
            caller.note(f"{self.name} {MCP_SERVER}", writes=False)
            return None
        self.call = call_for(caller, self.name, self._args, _DEFINITION, self.credentials)
        return self.call

    def opened(self, handle: Any, admission: ActionAdmission) -> Open:
        self._began, self._is_action = time.monotonic(), admission.call.is_action
        return Open(handle, self._recording)

    def watch_files(self) -> None:
        """Before it starts. Output that goes to a temporary file is recorded as a pipe's is."""
        for number, name in ((1, "stdout"), (2, "stderr")):
            given = self.options.get(name)
            with suppress(OSError, AttributeError, ValueError):
                link = Path(f"/proc/self/fd/{given if isinstance(given, int) else given.fileno()}")  # type: ignore[union-attr]
                is_new = not any(
                    os.path.samestat(link.stat(), os.fstat(each.fileno())) for each in self._files.values()
                )
                if is_new and link.is_file() and is_scratch(link.readlink()):
                    self._files[number] = link.open("rb")
                    self._files[number].seek(0, os.SEEK_END)

    def ended(self, code: int | None) -> None:
        self.code = code
        assert self.call
        killed = TimeoutError("The command was killed before it had finished.")
        self.call.finish(Outcome(error=killed) if code == -signal.SIGKILL and self._is_action else None)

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
        args = fields_for("command", self._line, credentials.in_text)
        if "command" in args:
            args["arguments"] = [*map(self._masked_word, self._words[1:])]
        credentials.in_data(
            {
                name: value
                for name, value in (self.options.get("env") or {}).items()
                if name not in ("PWD", "OLDPWD")
            }
        )
        if folder := self.options.get("cwd"):
            args["folder"] = os.fsdecode(folder)
        if given is not None:
            text = given if isinstance(given, str) else bytes(given).decode(errors="replace")
            args |= fields_for("input", text, credentials.in_text)
        elif self.options.get("stdin") == subprocess.PIPE:
            args["input_start"] = _PIPED
        return credentials.hide(args)

    def _masked_word(self, word: str) -> str:
        """By itself it lacks the option before it, by which the whole line was masked."""
        found = (each for each in self.credentials.found if word == each or word.endswith(f":{each}"))
        secret = max(found, key=len, default="")
        return word.removesuffix(secret) + MASK if secret else self.credentials.in_text(word)

    def _recording(self) -> Redacted:
        while self._files:
            number, file = self._files.popitem()
            with file:
                self.outputs[number].add(file.read(MAX_RECORDED_BYTES + 1))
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
