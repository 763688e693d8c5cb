"""asyncio's subprocesses, on its own event loop and on uvloop."""

import asyncio
import subprocess
from contextlib import suppress
from typing import Any

from ...loops import on_running_loop
from ...wrapping import Function, when_imported, wrap
from ..direct_calls import Answer, Open
from .command import OUTPUT_SECONDS, Command, has_passed


class _Tee(asyncio.SubprocessProtocol):
    def __init__(self, protocol: Any, command: Command) -> None:
        self.protocol, self._command = protocol, command
        self._recording: asyncio.Future[None] | None = None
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
        if self._recording:
            self._read_on()

    def pipe_connection_lost(self, number: int, error: Exception | None) -> None:
        self._open_pipes.discard(number)
        if not self._open_pipes:
            self._output_ended.set()
        self.protocol.pipe_connection_lost(number, error)

    def process_exited(self) -> None:
        self._recording = asyncio.ensure_future(self._record(self._transport.get_returncode()))
        self._read_on()
        self.protocol.process_exited()

    def connection_lost(self, error: Exception | None) -> None:
        self.protocol.connection_lost(error)

    def _read_on(self) -> None:
        """A slow caller must not hold up the record of a process that has ended."""
        for number in self._open_pipes:
            self._transport.get_pipe_transport(number).resume_reading()

    def hand_over(self) -> None:
        self._handed_over.set()

    async def _record(self, code: int) -> None:
        await self._handed_over.wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._output_ended.wait(), OUTPUT_SECONDS if self._open_pipes else 0)
        self._command.ended(code)


async def _spawn(original: Function, loop: Any, factory: Function, /, *args: Any, **options: Any) -> Any:
    shell = original.__name__.endswith("shell")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = Command(args, pipes | options | {"shell": shell})
    if (call := command.gate()) is None:
        return await _past_gate(original, loop, factory, *args, **options)
    tee = _Tee(factory(), command)

    async def perform(admission: Any) -> Open:
        command.watch_files()
        transport, _ = await original(loop, lambda: tee, *args, **options)
        return command.opened(transport, admission)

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
    token = has_passed.set(True)
    try:
        return await function(*args, **options)
    finally:
        has_passed.reset(token)


async def _await_process(original: Function, process: Any, /) -> Any:
    code = await original(process)
    if call := vars(process._protocol).pop("_agentops_call", None):
        await call.wait_for(call.settled)
    return code


def _install_loop(loop_class: Any) -> None:
    for name in ("subprocess_exec", "subprocess_shell"):
        wrap(loop_class, name, _spawn)


def install() -> None:
    wrap(asyncio.subprocess.Process, "wait", _await_process)
    _install_loop(asyncio.BaseEventLoop)
    when_imported("uvloop", lambda uvloop: _install_loop(uvloop.Loop))
