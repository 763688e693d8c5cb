"""Every route of the server API, with a body that it accepts."""

from tests.server.scenarios import new_thread

RUN = {"assistant_id": "steps", "input": {"log": []}}
CRON = RUN | {"schedule": "0 3 * * *"}
ITEM = {"namespace": ["a"], "key": "k", "value": {}}

# What a request does: `open` reads what every role may, or lists the caller's own; `create` makes something of the
# caller's, or uses the store; `read`, `steer` and `own` concern a thread that exists; `assistant` and `cron`
# one of those.
ROUTES = {
    "GET info": ("open", None),
    "POST assistants": ("create", {"graph_id": "steps"}),
    "POST assistants/search": ("open", {}),
    "POST assistants/count": ("open", {}),
    "GET assistants/{assistant_id}": ("assistant", None),
    "PATCH assistants/{assistant_id}": ("assistant", {"name": "Mine"}),
    "GET assistants/{assistant_id}/graph": ("assistant", None),
    "GET assistants/{assistant_id}/schemas": ("assistant", None),
    "GET assistants/{assistant_id}/subgraphs": ("assistant", None),
    "GET assistants/{assistant_id}/subgraphs/{namespace}": ("assistant", None),
    "POST assistants/{assistant_id}/versions": ("assistant", {}),
    "POST assistants/{assistant_id}/latest": ("assistant", {"version": 1}),
    "DELETE assistants/{assistant_id}": ("assistant", None),
    "POST threads": ("create", {}),
    "POST threads/search": ("open", {}),
    "POST threads/count": ("open", {}),
    "POST threads/prune": ("open", {"thread_ids": []}),
    "GET threads/{thread_id}": ("read", None),
    "PATCH threads/{thread_id}": ("own", {"metadata": {}}),
    "POST threads/{thread_id}/copy": ("own", None),
    "GET threads/{thread_id}/state": ("read", None),
    "POST threads/{thread_id}/state": ("steer", {"values": {"log": []}, "as_node": "second"}),
    "POST threads/{thread_id}/state/checkpoint": ("read", {}),
    "GET threads/{thread_id}/state/{checkpoint_id}": ("read", None),
    "GET threads/{thread_id}/history": ("read", None),
    "POST threads/{thread_id}/history": ("read", {}),
    "GET threads/{thread_id}/stream": ("read", None),
    "POST threads/{thread_id}/stream/events": ("open", {"channels": ["values"]}),
    "POST threads/{thread_id}/commands": ("own", {"id": 1, "method": "run.start", "params": RUN}),
    "GET threads/{thread_id}/runs": ("read", None),
    "POST threads/{thread_id}/runs": ("own", RUN),
    "POST threads/{thread_id}/runs/stream": ("own", RUN),
    "POST threads/{thread_id}/runs/wait": ("own", RUN),
    "POST threads/{thread_id}/runs/crons": ("own", CRON),
    "GET threads/{thread_id}/runs/{run_id}": ("read", None),
    "GET threads/{thread_id}/runs/{run_id}/join": ("read", None),
    "GET threads/{thread_id}/runs/{run_id}/stream": ("read", None),
    "GET runs/{run_id}": ("read", None),
    "GET runs/{run_id}/join": ("read", None),
    "GET runs/{run_id}/stream": ("read", None),
    "POST threads/{thread_id}/runs/{run_id}/cancel": ("cancel", None),
    "POST runs/cancel": ("cancel", {}),
    "DELETE threads/{thread_id}/runs/{run_id}": ("own", None),
    "POST runs": ("create", RUN),
    "POST runs/stream": ("create", RUN),
    "POST runs/wait": ("create", RUN),
    "POST runs/batch": ("create", [RUN]),
    "POST runs/crons": ("schedule", CRON),
    "POST runs/crons/search": ("open", {}),
    "POST runs/crons/count": ("open", {}),
    "GET runs/crons/{cron_id}": ("cron", None),
    "PATCH runs/crons/{cron_id}": ("cron", {"enabled": False}),
    "DELETE runs/crons/{cron_id}": ("cron", None),
    "GET store/items": ("create", None),
    "PUT store/items": ("create", ITEM),
    "DELETE store/items": ("create", ITEM),
    "POST store/items/search": ("create", {}),
    "POST store/namespaces": ("create", {}),
    "DELETE threads/{thread_id}": ("delete", None),
}


def things_of(client):
    """Make one of each thing that a route can name, and return their ids."""
    client.runs.wait(thread := new_thread(client), "steps", input={"log": []})
    return {
        "thread_id": thread,
        "run_id": client.runs.list(thread)[0]["run_id"],
        "checkpoint_id": client.threads.get_state(thread)["checkpoint_id"],
        "assistant_id": client.assistants.create("nested")["assistant_id"],
        "namespace": "inner",
        "cron_id": client.crons.create("steps", schedule="0 3 * * *", input={})["cron_id"],
    }
