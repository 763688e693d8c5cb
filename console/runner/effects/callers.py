"""Whose code is about to reach outside the process, and so which gate it passes."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from types import FrameType

from ...protocol.records import CallKind, CallRecord, Source, Via, late_source
from ...protocol.task_context import TaskContext
from ..frames import Frame, current
from ..loading.user_code import UserCode
from ..origins import NO_TASK, current_origin
from . import touches

# Modules whose own traffic is no action. Those that only instrument a client stand between the caller and it, and
# must not be listed.
_TRACING = (
    *("langsmith.client", "langsmith.async_client", "langsmith._internal", "langsmith.env"),
    *("opentelemetry.exporter", "opentelemetry.sdk", "sentry_sdk.transport", "sentry_sdk.worker"),
    *("langfuse._task_manager", "langfuse.task_manager", "langfuse._utils.request", "langfuse.request"),
    *("posthog", "ddtrace.internal.writer", "ddtrace.internal.telemetry", "ddtrace.llmobs._writer"),
    *("mlflow.tracing.export", "braintrust.logger", "opik.message_processing", "weave.trace_server_bindings"),
)
_TOKENS = (
    *("google.oauth2", "google.auth.compute_engine", "google.auth._default", "google.auth._cloud_sdk"),
    *("google.auth.impersonated_credentials", "google.auth.external_account", "azure.identity", "msal"),
    *("botocore.credentials", "botocore.tokens", "aiobotocore.credentials", "mcp.client.auth"),
)
_START_UP = (
    *("platform", "ctypes.util", "uuid", "distro", "logging", "tiktoken"),
    # Its shell gets its commands from a tool.
    *("langchain.agents.middleware.shell_tool", "langchain.agents.middleware._execution"),
)
_NO_ACTIONS = tuple(f"{name}." for name in (*_TRACING, *_TOKENS, *_START_UP))
_IMPORT = "(an import)"
_RUNNER = __name__.rsplit(".", 2)[0]
_STEP_BOUNDARIES = (f"{_RUNNER}.node_actions", f"{_RUNNER}.loops", "langgraph._internal._runnable")

_is_user_code = UserCode()
_pid = os.getpid()


class Place(Enum):
    STEP = auto()  # A node's own code, while the node runs.
    TOOL = auto()  # Its class covers what it does.
    LATE = auto()  # A task's code, in no step that could wait for a person.
    OUTSIDE = auto()  # No task's code.


@dataclass(frozen=True)
class Caller:
    place: Place
    about: TaskContext | None = None
    frame: Frame | None = None  # If it has not ended.
    node: str = ""
    call: CallRecord | None = None  # The tool or classed node around it.

    def note(self, target: str, *, writes: bool) -> None:
        """Record what it reaches without a call of its own."""
        if self.place == Place.OUTSIDE:
            where = "while a graph is built" if self.about else "at import, or in no task"
            return touches.note(self.about, None, Source.OUTSIDE, where, target, writes)
        run = self.frame.run if self.frame else None
        if self.place == Place.TOOL and self.call:
            for name in (self.call.name, *self._covering_tools()):
                touches.note(self.about, run, Source.TOOL, name, target, writes)
            return None
        if self.place == Place.STEP:
            return touches.note(self.about, run, Source.NODE, self.node, target, writes)
        return touches.note(self.about, None, Source.OUTSIDE, late_source(self.node), target, writes)

    def _covering_tools(self) -> Iterator[str]:
        """A tool without a class follows that of the tool whose code calls it."""
        for inner, outer in pairwise(self.frame.ancestors() if self.frame else ()):
            if not (inner.call and inner.call.covered and outer.call and outer.call.kind == CallKind.TOOL):
                break
            yield outer.call.name

    def note_ungoverned(self, target: str) -> None:
        """Record a use of something that has no gate."""
        if self.place == Place.STEP and self.frame and not self.call:
            where = f"in the node {self.node}"
            touches.note(self.about, self.frame.run, Source.OUTSIDE, where, target, True)
        else:
            self.note(target, writes=self.place != Place.TOOL)


def set_project(user_code: UserCode) -> None:
    global _is_user_code
    _is_user_code = user_code


def find_caller() -> Caller | None:
    """Return None for what is part of a model call, request or command that has passed its gate."""
    caller = _caller_in_context()
    if os.getpid() == _pid:
        return caller
    # A forked child has no way to the worker. It can still keep from acting for a task that must not.
    must_not_act = caller and caller.place == Place.STEP and caller.about and not caller.about.live
    return Caller(Place.LATE, caller.about, None, caller.node) if caller and must_not_act else None


def _caller_in_context() -> Caller | None:
    frame = current.get()
    if frame and not frame.ended:
        about, node, call = frame.run.about, frame.node, frame.call
    elif frame:
        about, node, call, frame = frame.run.about, frame.node, frame.call, None
    elif (origin := current_origin()) and origin.frame:
        about, node, call = origin.about, origin.node, origin.call
        frame = None if origin.serves_others else origin.open_frame
    elif origin and origin.about is NO_TASK:
        return Caller(Place.LATE, NO_TASK)
    else:
        return Caller(Place.OUTSIDE, origin.about if origin else None)
    if call and (call.kind == CallKind.MODEL or call.via not in (Via.TOOL, Via.FUNCTION)):
        return None
    if call and call.kind == CallKind.TOOL:
        return Caller(Place.TOOL, about, frame, node, call)
    if frame and frame.parent:
        return Caller(Place.STEP, about, frame, node, call)
    return Caller(Place.LATE, about, None, node, call)


def find_actor() -> Caller | None:
    """Like `find_caller`, and None too for a library's tracing, token refreshes and start-up."""
    if (caller := find_caller()) is None:
        return None
    own_code = False
    for module in _stack():
        if module == _IMPORT:  # Once in a process, so a resume or a replay would not repeat it.
            return Caller(Place.OUTSIDE)
        own_code = own_code or _is_user_code(module)
        if not own_code and f"{module}.".startswith(_NO_ACTIONS):
            return None
    return caller


def is_called_by(*packages: str) -> bool:
    """Whether one of them stands between here and the project's own code."""
    for module in _stack():
        if _is_user_code(module):
            break
        if f"{module}.".startswith(tuple(f"{package}." for package in packages)):
            return True
    return False


def _stack() -> list[str]:
    """Return the calling modules, innermost first, as far as the step's start."""
    modules = []
    frame: FrameType | None = sys._getframe()
    while frame and (module := str(frame.f_globals.get("__name__"))) not in _STEP_BOUNDARIES:
        modules.append(_IMPORT if frame.f_code.co_name == "_find_and_load" else module)
        frame = frame.f_back
    return modules
