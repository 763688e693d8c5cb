from importlib.metadata import version

from django.http import HttpRequest, HttpResponseBase
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt

from console.errors import NotFound
from console.server.api import assistants, crons, runs, store, thread_streams, threads
from console.server.api.base import Call, Json, json_response, route, with_cors

_ASSISTANT, _THREAD = "assistants/<str:assistant_id>", "threads/<str:thread_id>"
_API_VERSION = "0.16.7"  # The release of LangGraph's server whose behaviour this one follows.
_RUN = f"{_THREAD}/runs/<str:run_id>"


@csrf_exempt
def ok(request: HttpRequest) -> HttpResponseBase:
    """For load balancers, which have no credentials."""
    return with_cors(request, json_response({"ok": True}))


def info(call: Call) -> Json:
    return {
        "version": _API_VERSION,
        "langgraph_py_version": version("langgraph"),
        "flags": {"assistants": True, "crons": True, "langsmith": False},
        "host": {"kind": "self-hosted", "server": "AgentOps Console"},
    }


def unknown(call: Call) -> None:
    raise NotFound(
        "This route is not supported by AgentOps Console. It serves LangGraph's assistants, threads, runs, crons and "
        "store, and not MCP, A2A, generative UI or a project's own `http.app`."
    )


urlpatterns = [
    path("ok", ok),
    path("info", route(get=info)),
    path("assistants", route(post=assistants.create)),
    path("assistants/search", route(post=assistants.search)),
    path("assistants/count", route(post=assistants.count)),
    path(_ASSISTANT, route(get=assistants.get, patch=assistants.update, delete=assistants.delete)),
    path(f"{_ASSISTANT}/graph", route(get=assistants.graph)),
    path(f"{_ASSISTANT}/schemas", route(get=assistants.schemas)),
    path(f"{_ASSISTANT}/subgraphs", route(get=assistants.subgraphs)),
    path(f"{_ASSISTANT}/subgraphs/<path:namespace>", route(get=assistants.subgraphs)),
    path(f"{_ASSISTANT}/versions", route(post=assistants.versions)),
    path(f"{_ASSISTANT}/latest", route(post=assistants.set_latest)),
    path("threads", route(post=threads.create)),
    path("threads/search", route(post=threads.search)),
    path("threads/count", route(post=threads.count)),
    path("threads/prune", route(post=threads.prune)),
    path(_THREAD, route(get=threads.get, patch=threads.update, delete=threads.delete)),
    path(f"{_THREAD}/copy", route(post=threads.copy)),
    path(f"{_THREAD}/state", route(get=threads.get_state, post=threads.update_state)),
    path(f"{_THREAD}/state/checkpoint", route(post=threads.get_state)),
    path(f"{_THREAD}/state/<str:checkpoint_id>", route(get=threads.get_state)),
    path(f"{_THREAD}/history", route(get=threads.history, post=threads.history)),
    path(f"{_THREAD}/stream", route(get=thread_streams.join_stream)),
    path(f"{_THREAD}/stream/events", route(post=thread_streams.events)),
    path(f"{_THREAD}/commands", route(post=thread_streams.command)),
    path(f"{_THREAD}/runs", route(get=runs.list_runs, post=runs.create)),
    path(f"{_THREAD}/runs/stream", route(post=runs.create_and_stream)),
    path(f"{_THREAD}/runs/wait", route(post=runs.create_and_wait)),
    path(f"{_THREAD}/runs/crons", route(post=crons.create)),
    path(_RUN, route(get=runs.get, delete=runs.delete)),
    path(f"{_RUN}/join", route(get=runs.join)),
    path(f"{_RUN}/stream", route(get=runs.join_stream)),
    path(f"{_RUN}/cancel", route(post=runs.cancel)),
    path("runs", route(post=runs.create)),
    path("runs/stream", route(post=runs.create_and_stream)),
    path("runs/wait", route(post=runs.create_and_wait)),
    path("runs/batch", route(post=runs.create_batch)),
    path("runs/cancel", route(post=runs.cancel_many)),
    path("runs/crons", route(post=crons.create)),
    path("runs/crons/search", route(post=crons.search)),
    path("runs/crons/count", route(post=crons.count)),
    path("runs/crons/<str:cron_id>", route(get=crons.get, patch=crons.update, delete=crons.delete)),
    path("runs/<str:run_id>", route(get=runs.get)),
    path("runs/<str:run_id>/join", route(get=runs.join)),
    path("runs/<str:run_id>/stream", route(get=runs.join_stream)),
    path("store/items", route(get=store.get, put=store.put, delete=store.delete)),
    path("store/items/search", route(post=store.search)),
    path("store/namespaces", route(post=store.namespaces)),
    re_path("", route(**dict.fromkeys(("get", "post", "put", "patch", "delete"), unknown))),
]
