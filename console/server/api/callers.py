"""Who is calling: a console token, or someone whom a project's own `auth` admits. A session never counts."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest

from console.actions.accounts.tokens import TOKEN_PREFIX, authenticate_token
from console.api.authentication import bearer_token
from console.errors import Forbidden, Refused
from console.models import Agent
from console.policy.roles import Verb
from console.policy.task_settings import check_end_user
from console.protocol.clients import Topic
from console.queries.access import require
from console.server.actions.accounts import end_users_account
from console.server.queries.access import Caller, agents_for, agents_with
from console.server.state import ask_agent
from console.worker.inquiries import Unanswered

END_USER_HEADER = "X-AgentOps-User"
_NO_CREDENTIALS = (
    "Send a console token as the API key (x-api-key) or as a bearer token. The command `token` makes one."
)


class Unauthenticated(Refused):
    status = 401


def identify(request: HttpRequest, path_params: dict[str, Any], body: Any = None) -> Caller:
    token = _console_token(request)
    # A proxy may add the token, and pass the end user's own credentials on. Then the request is the end user's.
    has_other = "Authorization" in request.headers and not _is_token(bearer_token(request))
    is_proxied = has_other and END_USER_HEADER not in request.headers
    if (token is None or is_proxied) and (projects := _projects_with_auth()):
        return _by_project(request, projects, path_params, body)
    if token is None:
        raise Unauthenticated(_NO_CREDENTIALS)
    account = _account_of(token)
    if (end_user := request.headers.get(END_USER_HEADER)) is None:
        return Caller(account)
    require(account, Verb.ACT_FOR_OTHERS)
    try:
        end_user = end_user.encode("latin-1").decode()
    except UnicodeError as error:
        raise Refused(f"{END_USER_HEADER} must be UTF-8.") from error
    check_end_user(end_user)
    return Caller(account, end_user)


def recheck(request: HttpRequest, caller: Caller) -> Caller:
    """For a stream. As on LangGraph's server, a project's auth is asked only at its start."""
    if caller.project:
        return Caller(_open_account(), caller.end_user, caller.project, caller.user)
    return Caller(_account_of(_console_token(request) or ""), caller.end_user)


def authorize(
    caller: Caller, resource: str, action: str, /, **value: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Ask the project's handler. Return its filter on metadata, and `value` as it has left it."""
    if not caller.project:
        return {}, value
    value = {key: str(item) if isinstance(item, UUID) else item for key, item in value.items()}
    agent = agents_for(caller).filter(server_keys__has_key="auth").order_by("load_error")[0]
    asked: dict[str, Any] = {"user": caller.user, "resource": resource, "action": action, "value": value}
    answer = ask_agent(agent, Topic.AUTHORIZE, **asked)
    return answer["filter"], answer["value"]


def _is_token(text: str | None) -> bool:
    return bool(text and text.startswith(TOKEN_PREFIX))


def _console_token(request: HttpRequest) -> str | None:
    return next(
        filter(_is_token, (request.headers.get("x-api-key", "").strip(), bearer_token(request))), None
    )


def _account_of(token: str) -> User:
    try:
        account = authenticate_token(token).user
    except Forbidden as refusal:
        raise Unauthenticated(str(refusal)) from refusal
    require(account, Verb.ENTER)
    return account


def _open_account() -> User:
    if not (account := end_users_account()).is_active:
        raise Forbidden(f"An admin has deactivated the user “{account}”, so projects' end users are refused.")
    return account


def _projects_with_auth() -> list[Agent]:
    """Return an agent of each, one that has loaded if any has."""
    agents = agents_with("auth")
    found = agents.defer("input_schema", "context_schema", "outline").order_by("project", "-load_error")
    return [*{agent.project: agent for agent in found}.values()]


def _by_project(
    request: HttpRequest, projects: list[Agent], path_params: dict[str, Any], body: Any
) -> Caller:
    """The first project that admits the caller is the only one whose graphs they can use."""
    asked = {
        "method": request.method,
        "path": request.path.removeprefix("/langgraph"),
        "path_params": {name: str(value) for name, value in path_params.items()},
        "query": request.META.get("QUERY_STRING", ""),
        "headers": _without_our_credentials(request),
        "body": body,
    }
    refusals = []
    for agent in projects:
        try:
            user = ask_agent(agent, Topic.AUTHENTICATE, **asked)
        except Unanswered as refusal:
            refusals.append(refusal)
        else:
            check_end_user(user["identity"])
            return Caller(_open_account(), user["identity"], agent.project, user)
    raise refusals[0]


def _without_our_credentials(request: HttpRequest) -> dict[str, str]:
    headers = {
        name.lower(): value for name, value in request.headers.items() if TOKEN_PREFIX not in value[:20]
    }
    ours = (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)
    pairs = (pair.strip() for pair in headers.pop("cookie", "").split(";"))
    cookie = "; ".join(pair for pair in pairs if pair and pair.partition("=")[0].strip() not in ours)
    return headers | ({"cookie": cookie} if cookie else {})
