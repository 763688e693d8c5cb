import json
import re
from contextlib import contextmanager
from datetime import timedelta

from django.apps import apps
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from console.actions.accounts.tokens import issue_token
from console.actions.accounts.users import ensure_user
from console.actions.tasks.submissions import submit_task
from console.models import Agent, Call, Channel, Database, Task, Thread
from console.policy.attachments import files_in, message_with_files
from console.protocol.large_values import read_preview
from console.queries.access import SYSTEM
from console.releases.actions import cases
from console.releases.actions.evaluations import evaluate
from console.releases.actions.rollouts import start_shadow
from tests.harness.large_rows import TEXT, stored
from tests.harness.rows import ask_about_refund
from tests.harness.store import store_item

PARAMETER = re.compile(r"<[^>]+>")


def rows_of(user):
    """The ids of rows that belong to `user`, by the word that comes before an id in a route."""
    request = {"messages": [message_with_files("Refund it", [("receipt.pdf", "", b"%PDF-")])]}
    task = submit_task("clerk", request, actor=ensure_user("author", "requester", actor=SYSTEM))
    Task.objects.filter(pk=task.pk).update(requester=user)
    Thread.objects.filter(pk=task.thread_id).update(requester=user)
    task.refresh_from_db()
    return {
        "tasks": task.pk,
        "compare": task.pk,
        "attachments": files_in(task.input)[0].digest,
        "values": read_preview(stored(task, f"{task.pk} {TEXT}")).digest,
        "approvals": ask_about_refund(task).pk,
        "calls": Call.objects.create(task=task, key="model", kind="model", name="model", args={}).pk,
        "deliveries": task.deliveries.create(
            kind="webhook", receiver="host", event="task.failed", payload={}
        ).pk,
        "databases": Database.objects.get_or_create(name="unset", url="env:NO_SUCH_VARIABLE")[0].pk,
        "channels": Channel.objects.get_or_create(name="unset", url="env:NO_SUCH_VARIABLE")[0].pk,
        "memories": user.memories.create(agent=task.agent, text="Likes tea.").pk,
        "grants": task.grants.create(
            tool=task.agent.rules.get_or_create(name="granted")[0],
            thread=task.thread,
            by=ensure_user("giver", "operator", actor=SYSTEM),
            created_at=task.created_at,
        ).pk,
        "store": store_item(user).pk,
        "tokens": issue_token(user, actor=SYSTEM)[0].pk,
    }


def release_rows():
    agent = Agent.objects.create(name="released")
    agent.version = agent.versions.create(number=1, graph="released")
    agent.save()
    draft = agent.versions.create(number=2, graph="released", definition={"tone": "warm"})
    run, other = (cases.ensure_set(agent, name, actor=SYSTEM) for name in ("run", "not yet run"))
    cases.add_case(run, {"input": "Hello"}, actor=SYSTEM)
    return {
        "evaluations": evaluate(draft, actor=SYSTEM)[0].pk,
        "cases": cases.add_case(other, {"input": "Hello"}, actor=SYSTEM).pk,
        "sets": other.pk,
        "versions": draft.pk,
        "rollouts": start_shadow(draft, actor=SYSTEM).pk,
        "graphs": agent.pk,
    }


def address(route, rows):
    """The route with an id for each parameter."""

    def value(parameter):
        before = route[: parameter.start()].split("/")[:-1]
        if parameter[0] in ("<app_label>", "<url>"):
            return "console" if parameter[0] == "<app_label>" else "no/such/page/"
        if before[-1] in rows:
            return str(rows[before[-1]])
        assert before[0] == "admin" and len(before) == 3, f"Add “{before[-1]}” to rows_of, for /{route}"  # noqa: PT018
        # Django checks the role before it says that a row is missing, so a model may have none.
        return str(apps.get_model(*before[1:]).objects.values_list("pk", flat=True).first() or 0)

    return "/" + PARAMETER.sub(value, route)


class Caller:
    """Uses pages with a session and the API with a token. Whatever a request writes is noted, and undone."""

    def __init__(self, user, **options):
        self.user, self.options, self.token, self.cookies = user, options, None, {}
        if user:
            browser = Client()
            browser.force_login(user)
            self.cookies = {"sessionid": browser.session.session_key}
            self.token = issue_token(user, actor=SYSTEM)[1]
            # Its first use in a minute is written down, on a GET too.
            user.api_tokens.update(last_used_at=timezone.now() + timedelta(hours=1))
        self.client = Client(**options)

    def send(self, method, url, data=None, *, session=None, **headers):
        api = url.startswith("/api/")
        self.client.cookies.clear()
        if (not api) if session is None else session:
            self.client.cookies.load(self.cookies)
        elif self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        with _undone() as writes:
            if method == "GET" or (method == "POST" and not api):
                response = getattr(self.client, method.lower())(url, data, headers=headers)
            else:
                body = json.dumps(data or {})
                response = self.client.generic(method, url, body, "application/json", headers=headers)
        response.writes = writes
        return response


@contextmanager
def _undone():
    writes = []

    def note(execute, sql, *args):
        if sql.split()[0] in ("INSERT", "UPDATE", "DELETE"):
            writes.append(sql)
        return execute(sql, *args)

    with transaction.atomic(), connection.execute_wrapper(note):
        yield writes
        transaction.set_rollback(True)


def admitted(response):
    """A 400 or a 409 counts: the request got past the check of roles."""
    to_sign_in = response.get("Location", "").startswith("/admin/login/")
    return response.status_code not in (401, 403, 404, 405) and not to_sign_in
