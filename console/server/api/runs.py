"""/runs, and those of a thread."""

from collections import defaultdict
from contextlib import suppress
from typing import Annotated, Any, Literal
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from pydantic import BeforeValidator, Field, RootModel

from console import db
from console.errors import Invalid, NotFound
from console.models import AssistantVersion, ServerRun
from console.policy.task_settings import Settings
from console.protocol.clients import Nodes
from console.protocol.values import as_list
from console.server import rules
from console.server.actions import runs as actions
from console.server.actions.threads import ThreadExists, create_thread
from console.server.api import streams
from console.server.api.assistants import require_may_configure, usable_assistant
from console.server.api.base import Body, Call, Json, Page, Unsupported, json_response, page_response
from console.server.api.callers import authorize
from console.server.api.threads import Checkpoint, find_thread, new_thread, thread_passing
from console.server.queries.access import Caller, passing, thread_for, threads_for
from console.server.queries.shapes import run_json

_Mode = Literal[
    "values",
    "updates",
    "messages",
    "messages-tuple",
    "custom",
    "events",
    "tasks",
    "checkpoints",
    "debug",
    "tools",
]
Modes = Annotated[list[_Mode], BeforeValidator(as_list)]
_Action = Literal["interrupt", "rollback"]


class _Send(Body):
    node: str
    input: Any = None


class _Command(Body):
    resume: Any = None
    update: Json | list[tuple[str, Any]] | None = None
    goto: Annotated[list[str | _Send], BeforeValidator(as_list)] = []


class RunOptions(Body):
    """What a cron has too."""

    assistant_id: str
    input: Any = None
    config: Json = {}
    context: Json = {}
    metadata: Json = {}
    stream_mode: Modes = ["values"]
    stream_subgraphs: bool = False
    interrupt_before: Nodes = []
    interrupt_after: Nodes = []
    multitask_strategy: Literal["enqueue", "reject", "interrupt", "rollback"] = "enqueue"
    webhook: str = ""


class NewRun(RunOptions):
    command: _Command = _Command()
    checkpoint: Checkpoint = Checkpoint()
    checkpoint_id: str = ""
    if_not_exists: Literal["create", "reject"] = "reject"
    on_completion: Literal["delete", "keep"] = "delete"
    on_disconnect: Literal["cancel", "continue"] = "continue"
    after_seconds: Annotated[float, Field(ge=0, le=366 * 86_400)] = 0
    feedback_keys: list[str] = []

    def start_address(self) -> Json:
        configured = Checkpoint.model_validate(self.config.get("configurable") or {})
        address = self.checkpoint.address(self.checkpoint_id) or configured.address()
        return address if "checkpoint_id" in address else {}


class _Batched(NewRun):
    thread_id: UUID | None = None


class _Batch(RootModel[Annotated[list[_Batched], Field(min_length=1, max_length=100)]]):
    pass


class _List(Page):
    status: ServerRun.Status | None = None


class _Join(Body):
    stream_mode: Modes = []
    cancel_on_disconnect: bool = False


class _Cancel(Body):
    wait: bool = False
    action: _Action = "interrupt"


class _CancelMany(Body):
    thread_id: UUID | None = None
    run_ids: Annotated[list[UUID], Field(max_length=1000)] = []
    status: Literal["pending", "running", "all"] | None = None


def chosen_assistant(caller: Caller, given: RunOptions) -> AssistantVersion:
    """Also check that the caller may set its settings, and the request's own."""
    try:
        assistant = usable_assistant(caller, given.assistant_id)
    except NotFound as unknown:
        with suppress(ValueError):
            UUID(given.assistant_id)
            raise
        raise Invalid(str(unknown)) from unknown
    own = rules.settings_from(given.config, given.context, given.metadata)
    require_may_configure(caller, assistant.agent, own)
    # An end user's own assistant was checked when it was made, and an admin's is for them.
    if not caller.project:
        require_may_configure(caller, assistant.agent, assistant.masked_settings)
    return assistant


def authorize_run(
    caller: Caller, given: RunOptions, assistant: AssistantVersion, **ids: UUID | None
) -> tuple[Json, Json, Settings]:
    """Return the handler's filter, the metadata and the settings. What the handler adds to them is trusted."""
    asked = given.model_dump(include={"metadata", "multitask_strategy", "if_not_exists", "after_seconds"})
    asked["kwargs"] = given.model_dump(include={"input", "config", "context", "webhook", "stream_mode"})
    conditions, value = authorize(
        caller, "threads", "create_run", assistant_id=assistant.assistant_id, **ids, **asked
    )
    kwargs, labels = value["kwargs"], value["metadata"]
    return conditions, labels, rules.settings_from(kwargs["config"], kwargs["context"], labels)


def start(caller: Caller, thread_id: UUID | None, given: NewRun) -> ServerRun:
    if given.feedback_keys:
        raise Unsupported("`feedback_keys`")
    assistant, run_id = chosen_assistant(caller, given), uuid4()
    conditions, labels, own = authorize_run(caller, given, assistant, thread_id=thread_id, run_id=run_id)
    command = given.command.model_dump(mode="json", include={"update", "goto"})
    request = actions.RunRequest(
        assistant.agent,
        assistant.assistant_id,
        rules.merged(assistant.unmasked_settings(), own),
        id=run_id,
        input=given.input,
        resume=given.command.resume,
        command={key: part for key, part in command.items() if part},
        checkpoint=given.start_address(),
        stream_modes=[*dict.fromkeys(given.stream_mode)],
        subgraphs=given.stream_subgraphs,
        **given.model_dump(
            include={"interrupt_before", "interrupt_after", "multitask_strategy", "after_seconds", "webhook"}
        ),
    )
    if thread_id is None:
        with transaction.atomic():
            served = create_thread(caller, None, labels, stateless=given.on_completion == "delete")
            return actions.start_run(caller, served.pk, request)
    if given.if_not_exists == "create" and not threads_for(caller).filter(pk=thread_id).exists():
        with suppress(ThreadExists):
            new_thread(caller, thread_id, labels)
    return actions.start_run(caller, thread_passing(caller, thread_id, conditions).pk, request)


def _place_of(run: ServerRun, thread_id: UUID | None) -> str:
    """Relative to the API's address, as the SDKs take it."""
    return f"/threads/{thread_id}/runs/{run.pk}" if thread_id else f"/runs/{run.pk}"


def create(call: Call, thread_id: UUID | None = None) -> HttpResponse:
    run = start(call.caller, thread_id, call.body(NewRun))
    headers = {"Content-Location": _place_of(run, thread_id)}
    return json_response(run_json(run), headers=headers, thread=run.thread_id)


def create_batch(call: Call) -> list[Json]:
    """Runs that were started before one is refused go on."""
    return [run_json(start(call.caller, given.thread_id, given)) for given in call.body(_Batch).root]


def create_and_stream(call: Call, thread_id: UUID | None = None) -> HttpResponseBase:
    run = start(call.caller, thread_id, given := call.body(NewRun))
    return streams.of_run(call, run, _place_of(run, thread_id), cancels=given.on_disconnect == "cancel")


def create_and_wait(call: Call, thread_id: UUID | None = None) -> HttpResponseBase:
    given = call.body(NewRun)
    if "stream_mode" not in given.model_fields_set:
        given.stream_mode = []  # Nobody would read them.
    run = start(call.caller, thread_id, given)
    return streams.result_of(call, run, _place_of(run, thread_id), cancels=given.on_disconnect == "cancel")


_RUNS = (
    ServerRun.objects.filter(hidden=False).select_related("task").defer("values", "output", "task__output")
)
_run = db.Prepared(lambda *, run: _RUNS.filter(pk=run).order_by())


def _runs_of(caller: Caller) -> QuerySet[ServerRun]:
    return _RUNS.filter(thread__in=threads_for(caller, stateless=True).values("pk"))


def _find_run(
    caller: Caller, thread_id: UUID | None, run_id: UUID, action: str = "read", /, **value: Any
) -> ServerRun:
    run = _run.first(run=run_id)
    served = (
        run and thread_id in (None, run.thread_id) and thread_for(caller, run.thread_id, {}, stateless=True)
    )
    if not (run and served):
        raise NotFound(f"Run with ID {run_id} not found.")
    conditions, _ = authorize(caller, "threads", action, thread_id=run.thread_id, run_id=run_id, **value)
    run.thread = thread_passing(caller, run.thread_id, conditions, stateless=True) if conditions else served
    return run


def get(call: Call, run_id: UUID, thread_id: UUID | None = None) -> Json:
    return run_json(_find_run(call.caller, thread_id, run_id))


def list_runs(call: Call, thread_id: UUID) -> HttpResponse:
    wanted, served = (
        call.query(_List),
        find_thread(call.caller, thread_id, "search", stateless=True, metadata={}),
    )
    runs = _runs_of(call.caller).filter(thread=served, **({"status": wanted.status} if wanted.status else {}))
    return page_response(wanted, [*map(run_json, runs.order_by("-number")[wanted.window])])


def delete(call: Call, thread_id: UUID, run_id: UUID) -> None:
    actions.delete_run(call.caller, _find_run(call.caller, thread_id, run_id, "delete"))


def _joining(call: Call, thread_id: UUID | None, run_id: UUID) -> tuple[_Join, ServerRun]:
    given, run = call.query(_Join), _find_run(call.caller, thread_id, run_id)
    if given.cancel_on_disconnect:
        _find_run(call.caller, thread_id, run_id, "update", action="interrupt", metadata={})
    return given, run


def join(call: Call, run_id: UUID, thread_id: UUID | None = None) -> HttpResponseBase:
    given, run = _joining(call, thread_id, run_id)
    return streams.result_of(call, run, _place_of(run, thread_id), cancels=given.cancel_on_disconnect)


def join_stream(call: Call, run_id: UUID, thread_id: UUID | None = None) -> HttpResponseBase:
    given, run = _joining(call, thread_id, run_id)
    place = _place_of(run, thread_id)
    return streams.of_run(call, run, place, cancels=given.cancel_on_disconnect, modes=given.stream_mode)


def cancel(call: Call, thread_id: UUID, run_id: UUID) -> HttpResponseBase:
    given = call.query(_Cancel)
    run = _find_run(call.caller, thread_id, run_id, "update", action=given.action, metadata={})
    if not actions.cancel_runs(call.caller, thread_id, [run_id], rollback=given.action == "rollback"):
        raise NotFound("There is no such run to cancel. It has ended.")
    if given.wait:
        return streams.result_of(call, run, _place_of(run, thread_id), cancels=False)
    return HttpResponse(status=202)


def cancel_many(call: Call) -> None:
    """By status it reaches only the caller's own runs, so that an operator's key does not stop everyone's."""
    given, action, caller = call.body(_CancelMany), call.query(_Cancel).action, call.caller
    if bool(given.status) == bool(given.thread_id and given.run_ids):
        raise Invalid("Give either `status`, or `thread_id` and `run_ids`.")
    conditions, _ = authorize(
        caller, "threads", "update", thread_id=given.thread_id, action=action, metadata={}
    )
    threads = threads_for(caller, stateless=True).filter(passing(conditions))
    threads = (
        threads.filter(pk=given.thread_id)
        if given.thread_id
        else threads.filter(thread__requester=caller.account)
    )
    statuses = [given.status] if given.status in ServerRun.OPEN else ServerRun.OPEN
    runs = ServerRun.objects.filter(thread__in=threads.values("pk"), status__in=statuses)
    by_thread = defaultdict(list)
    for thread_id, run_id in (runs.filter(pk__in=given.run_ids) if given.run_ids else runs).values_list(
        "thread", "pk"
    ):
        by_thread[thread_id].append(run_id)
    if not by_thread:
        raise NotFound("There are no such runs to cancel.")
    for thread_id, run_ids in by_thread.items():
        actions.cancel_runs(caller, thread_id, run_ids, rollback=action == "rollback")
