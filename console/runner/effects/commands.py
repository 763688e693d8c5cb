"""A command that a node starts is a call, which lasts until its process ends."""

import asyncio
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, ContextVar
from inspect import signature
from pathlib import Path
from typing import Any

from ...protocol.records import ToolDefinition, Via
from ..loops import Outcome, on_running_loop
from ..outcomes import Redacted
from ..wrapping import when_imported, wrap
from .callers import Place, find_actor, is_called_by
from .credentials import Credentials
from .direct_calls import Answer, DirectCall, Open, check_late, draft_of
from .recording import Recording, excerpt, fields_for

Function = Callable[..., Any]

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
_POPEN = signature(subprocess.Popen.__init__)
_OUTPUT_SECONDS = 1  # After the process has ended. One that it has left running may hold its pipes open.
_PIPED = "(written by the node while the command runs)"

_input: ContextVar[Any] = ContextVar("agentops_command_input", default=None)
_has_passed: ContextVar[bool] = ContextVar("agentops_has_passed", default=False)


class _Command:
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
        if _has_passed.get() or (caller := find_actor()) is None:
            return None
        if is_called_by("mcp"):  # A server, whose tools have their own gates.
            return caller.note(f"{self.name} (an MCP server)", writes=False)  # type: ignore[func-returns-value]
        if caller.place in (Place.TOOL, Place.OUTSIDE):
            return caller.note(self.name, writes=True)  # type: ignore[func-returns-value]
        draft = draft_of(self.name, self._args(), _DEFINITION)
        if caller.frame is None:
            return check_late(caller, draft, _DEFINITION)  # type: ignore[func-returns-value]
        self.call = DirectCall(caller.frame, draft, _DEFINITION, self.credentials)
        return self.call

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
        credentials, given = self.credentials, _input.get()
        credentials.in_data(dict(self.options.get("env") or {}))
        args = fields_for("command", credentials.in_text(self._line))
        if "command" in args:
            args["arguments"] = (_words_in if self.options.get("shell") else shlex.split)(args["command"])[1:]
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


# subprocess and os


def _popen(original: Function, process: Any, /, *given: Any, **named: Any) -> None:
    options = dict(_POPEN.bind(process, *given, **named).arguments)
    del options["self"]
    args = options.pop("args")
    args = args if isinstance(args, str | bytes | os.PathLike) else list(args)
    if not args or (call := (command := _Command(args, options)).gate()) is None:
        return original(process, args, **options)

    def perform(admission: Any) -> Open:
        command.start(admission)
        original(process, args, **options)
        pipes = {1: process.stdout, 2: process.stderr}
        copiers = [_tee(pipe, command.outputs[number]) for number, pipe in pipes.items() if pipe]
        opened = command.opened(process)
        _background(_watch, process, command, copiers, handed_over)
        return opened

    handed_over = threading.Event()
    try:
        result = call.run(perform)
    finally:
        handed_over.set()
    if result is process:
        process._agentops_call = call
    else:
        stand_in, options = command.stand_in(result)
        original(process, stand_in, **options)
        process.args = args
    return None


def _tee(pipe: Any, recording: Recording) -> threading.Thread:
    """Keep the pipe's descriptor, which the caller may select on or give to another process."""
    source, (read_end, write_end) = os.dup(pipe.fileno()), os.pipe()
    os.dup2(read_end, pipe.fileno(), inheritable=False)
    os.close(read_end)

    def copy() -> None:
        with suppress(BrokenPipeError), open(source, "rb", 0) as reader, open(write_end, "wb") as writer:
            while data := reader.read(1 << 16):
                writer.write(recording.add(data))
                writer.flush()

    return _background(copy)


def _background(function: Function, *args: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=args, name="command", daemon=True)
    Context().run(thread.start)
    return thread


def _watch(process: Any, command: _Command, copiers: Any, handed_over: threading.Event) -> None:
    handed_over.wait()
    code = subprocess.Popen.wait.__wrapped__(process)  # type: ignore[attr-defined]
    for copier in copiers:
        copier.join(_OUTPUT_SECONDS)
    command.ended(code)


def _wait(original: Function, process: Any, /, *args: Any, **options: Any) -> Any:
    """The caller learns of the end only once that is recorded."""
    code = original(process, *args, **options)
    if code is not None and (call := vars(process).pop("_agentops_call", None)):
        call.settled.result().unwrap()
    return code


def _run(original: Function, /, *args: Any, **options: Any) -> Any:
    token = _input.set(options.get("input"))
    try:
        return original(*args, **options)
    finally:
        _input.reset(token)


def _system(original: Function, /, command: Any) -> int:
    if find_actor() is None:
        return original(command)
    code = subprocess.call(command, shell=True)
    return code << 8 if code >= 0 else -code


# asyncio


class _Tee(asyncio.SubprocessProtocol):
    def __init__(self, protocol: Any, command: _Command) -> None:
        self.protocol, self._command = protocol, command
        self._handed_over = asyncio.Event()
        self._output_ended = asyncio.Event()
        for name in ("pause_writing", "resume_writing"):
            setattr(self, name, getattr(protocol, name))

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._open_pipes = {number for number in (1, 2) if transport.get_pipe_transport(number)}
        self.protocol.connection_made(transport)

    def pipe_data_received(self, number: int, data: bytes) -> None:
        self.protocol.pipe_data_received(number, self._command.outputs[number].add(data))

    def pipe_connection_lost(self, number: int, error: Exception | None) -> None:
        self._open_pipes.discard(number)
        if not self._open_pipes:
            self._output_ended.set()
        self.protocol.pipe_connection_lost(number, error)

    def process_exited(self) -> None:
        self._recording = asyncio.ensure_future(self._record(self._transport.get_returncode()))
        self.protocol.process_exited()

    def connection_lost(self, error: Exception | None) -> None:
        self.protocol.connection_lost(error)

    def hand_over(self) -> None:
        self._handed_over.set()

    async def _record(self, code: int) -> None:
        await self._handed_over.wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._output_ended.wait(), _OUTPUT_SECONDS if self._open_pipes else 0)
        self._command.ended(code)


async def _spawn(original: Function, loop: Any, factory: Function, /, *args: Any, **options: Any) -> Any:
    shell = original.__name__.endswith("shell")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = _Command(args, pipes | options | {"shell": shell})
    if (call := command.gate()) is None:
        return await _past_gate(original, loop, factory, *args, **options)
    tee = _Tee(factory(), command)

    async def perform(admission: Any) -> Open:
        command.start(admission)
        transport, _ = await original(loop, lambda: tee, *args, **options)
        return command.opened(transport)

    try:
        result = await call.wait_for(call.begin(perform, on_running_loop()))
    finally:
        tee.hand_over()
    if not isinstance(result, Answer | dict):
        tee.protocol._agentops_call = call
        return result, tee.protocol
    stand_in, options = command.stand_in(result)
    return await _past_gate(loop.subprocess_exec, lambda: tee.protocol, *stand_in, **options)


async def _past_gate(function: Function, /, *args: Any, **options: Any) -> Any:
    token = _has_passed.set(True)
    try:
        return await function(*args, **options)
    finally:
        _has_passed.reset(token)


async def _await_process(original: Function, process: Any, /) -> Any:
    code = await original(process)
    if call := vars(process._protocol).pop("_agentops_call", None):
        await call.wait_for(call.settled)
    return code


def _install_loop(loop_class: Any) -> None:
    for name in ("subprocess_exec", "subprocess_shell"):
        wrap(loop_class, name, _spawn)


def install() -> None:
    wrap(subprocess.Popen, "__init__", _popen)
    wrap(subprocess.Popen, "wait", _wait)
    wrap(subprocess.Popen, "poll", _wait)
    wrap(subprocess, "run", _run)
    wrap(os, "system", _system)
    wrap(asyncio.subprocess.Process, "wait", _await_process)
    _install_loop(asyncio.BaseEventLoop)
    when_imported("uvloop", lambda uvloop: _install_loop(uvloop.Loop))
