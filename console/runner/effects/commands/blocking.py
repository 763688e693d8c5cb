"""`subprocess` and `os.system`."""

import os
import selectors
import subprocess
import threading
from contextlib import suppress
from contextvars import Context
from inspect import signature
from typing import Any

from ...wrapping import Function, wrap
from ..callers import find_actor
from ..direct_calls import Open
from ..recording import Recording
from .command import OUTPUT_SECONDS, Command, given_input

_POPEN = signature(subprocess.Popen.__init__)
_plain_wait = subprocess.Popen.wait
_pipe_ends: set[int] = set()  # Of the copies that are under way.
_MAX_UNSENT_BYTES = 4 << 20


def _popen(original: Function, process: Any, /, *given: Any, **named: Any) -> None:
    options = dict(_POPEN.bind(process, *given, **named).arguments)
    del options["self"]
    args = options.pop("args")
    args = args if isinstance(args, str | bytes | os.PathLike) else list(args)
    if not args or (call := (command := Command(args, options)).gate()) is None:
        return original(process, args, **options)

    def perform(admission: Any) -> Open:
        command.watch_files()
        original(process, args, **options)
        pipes = {1: process.stdout, 2: process.stderr}
        exited = threading.Event()
        outputs = [_tee(pipe, command.outputs[number], exited) for number, pipe in pipes.items() if pipe]
        opened = command.opened(process, admission)
        _background(_watch, process, command, outputs, handed_over, exited)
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


def _tee(pipe: Any, recording: Recording, exited: threading.Event) -> threading.Event:
    """Return an event that is set when all is recorded.

    The pipe keeps its descriptor, which the caller may select on or give to another process.
    """
    source, (read_end, write_end) = os.dup(pipe.fileno()), os.pipe()
    os.dup2(read_end, pipe.fileno(), inheritable=False)
    os.close(read_end)
    os.set_blocking(write_end, False)
    _pipe_ends.update((source, write_end))
    recorded = threading.Event()

    def copy() -> None:
        unsent = bytearray()
        try:
            while unsent or not recorded.is_set():
                # A slow caller holds the process up, as on its own, but not the record of one that has ended.
                reads = not recorded.is_set() and (
                    not unsent or (exited.is_set() and len(unsent) < _MAX_UNSENT_BYTES)
                )
                with selectors.PollSelector() as selector:
                    selector.register(
                        *(source, selectors.EVENT_READ) if reads else (write_end, selectors.EVENT_WRITE)
                    )
                    if selector.select(0.1 if unsent else None) and reads:
                        unsent += recording.add(data := os.read(source, 1 << 16))
                        if not data:
                            recorded.set()
                with suppress(BlockingIOError):
                    del unsent[: os.write(write_end, unsent) if unsent else 0]
        except BrokenPipeError:
            recorded.set()
        finally:
            _pipe_ends.difference_update((source, write_end))
            os.close(source)
            os.close(write_end)

    _background(copy)
    return recorded


def _close_pipes() -> None:
    """A forked child that held them would keep the caller from ever seeing their end."""
    while _pipe_ends:
        os.close(_pipe_ends.pop())


def _background(function: Function, *args: Any) -> None:
    Context().run(threading.Thread(target=function, args=args, name="command", daemon=True).start)


def _watch(
    process: Any,
    command: Command,
    outputs: list[threading.Event],
    handed_over: threading.Event,
    exited: threading.Event,
) -> None:
    handed_over.wait()
    code = _plain_wait(process)
    exited.set()
    for recorded in outputs:
        recorded.wait(OUTPUT_SECONDS)
    command.ended(code)


def _wait(original: Function, process: Any, /, *args: Any, **options: Any) -> Any:
    """The caller learns of the end only once that is recorded."""
    code = original(process, *args, **options)
    if code is not None and (call := vars(process).pop("_agentops_call", None)):
        call.settled.result().unwrap()
    return code


def _run(original: Function, /, *args: Any, **options: Any) -> Any:
    token = given_input.set(options.get("input"))
    try:
        return original(*args, **options)
    finally:
        given_input.reset(token)


def _system(original: Function, /, command: Any) -> int:
    if find_actor() is None:
        return original(command)
    code = subprocess.call(command, shell=True)
    return code << 8 if code >= 0 else -code


def install() -> None:
    os.register_at_fork(after_in_child=_close_pipes)
    wrap(subprocess.Popen, "__init__", _popen)
    wrap(subprocess.Popen, "wait", _wait)
    wrap(subprocess.Popen, "poll", _wait)
    wrap(subprocess, "run", _run)
    wrap(os, "system", _system)
