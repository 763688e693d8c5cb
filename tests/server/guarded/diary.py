"""A project with its own auth, as LangGraph's documentation lays one out."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(authorization: str | None, headers: dict):
    """A credential is `Bearer NAME.TEAM`."""
    if not (authorization or "").startswith("Bearer user-"):
        raise Auth.exceptions.HTTPException(401, "Who are you?")
    name, _, team = authorization.removeprefix("Bearer ").partition(".")
    if team == "crash":
        raise KeyError("The directory is down.")
    return {
        "identity": name,
        "team": team,
        "permissions": ["write"],
        "access_token": f"upstream-token-of-{name}",
        "saw": sorted(key.decode() for key in headers if key in (b"cookie", b"x-api-key")),
    }


@auth.on
async def by_team(ctx, value):
    value.setdefault("metadata", {})["team"] = ctx.user["team"]
    return {"team": ctx.user["team"]}


@auth.on.threads.delete
async def never(ctx, value):
    raise Auth.exceptions.HTTPException(403, "Diaries are kept.")


@auth.on.threads.create_run
async def by_plan(ctx, value):
    if ctx.user["team"] == "free":
        raise Auth.exceptions.HTTPException(403, "Runs need a subscription.")
    return await by_team(ctx, value)


@auth.on.store
async def under_own_name(ctx, value):
    if "locked" in (value["namespace"] or ()):
        return False
    value["namespace"] = (ctx.user.identity, *(value["namespace"] or ()))


async def embed(texts):
    return [[float("cat" in text), float("tax" in text)] for text in texts]


class Diary(TypedDict, total=False):
    entries: Annotated[list, operator.add]


def write(state: Diary, config):
    user = config["configurable"]["langgraph_auth_user"]
    knows_token = user["access_token"] == f"upstream-token-of-{user.identity}"
    return {"entries": [[user.identity, user["team"], [*user.permissions], knows_token, user["saw"]]]}


graph = StateGraph(Diary).add_node(write).add_edge(START, "write").compile()
