"""A task's `user`, `context`, `config` and `metadata`, and the role that may give them."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from langgraph.constants import TAG_HIDDEN

from console.actions.accounts.users import ensure_user
from console.actions.operations.restoring import reseal_secrets
from console.actions.tasks.reruns import clone_task
from console.actions.tasks.submissions import enqueue_new_task
from console.models import AuditEntry, Quota, Task, Version
from console.protocol.values import digest
from console.queries.access import SYSTEM
from console.queries.task_settings import settings_of
from tests.harness.caller import Caller, refusal

KEY = "sk-proj-Zx81Qw7Er6Ty5Ui4Op3As2Df1Gh0Jk"
SETTINGS = {
    "context": {"tenant": "acme", "limit": 3},
    "config": {"configurable": {"tone": "dry"}, "tags": ["beta"], "recursion_limit": 9},
    "metadata": {"ticket": 41},
}
CONTEXT_SCHEMA = {
    "type": "object",
    "properties": {"tenant": {"type": "string"}, "limit": {"type": "integer"}, "user_id": {"type": "string"}},
    "required": ["tenant", "user_id"],
}


@pytest.fixture
def backend(service, agent):
    return Caller(service)


def submit(api, key=None, **more):
    headers = {"Idempotency-Key": key} if key else {}
    return api.post("tasks/", {"agent": "clerk", "input": "Hello", **more}, **headers)


def test_a_task_gives_back_its_end_user_and_settings(backend):
    task = submit(backend, user="ada", **SETTINGS).json()
    plain = submit(backend).json()

    assert backend.get(f"tasks/{task['id']}/").json().items() >= {"user": "ada", **SETTINGS}.items()
    assert [plain[key] for key in ("user", *SETTINGS)] == [None, {}, {}, {}]


def test_a_service_sees_only_its_own_tasks_and_decides_no_action(backend, approval):
    own = submit(backend, user="ada").json()

    assert [task["id"] for task in backend.results("tasks/")] == [own["id"]]
    Task.objects.update(requester=backend.token.user)
    assert "operator" in refusal(
        backend.post(f"approvals/{approval.pk}/decide/", {"decision": "approve"}), 403
    )


def test_others_name_no_user_and_set_only_open_keys(agent, api, admin):
    agent.open_keys = ["tone"]
    agent.save()

    assert "service or admin" in refusal(submit(api, user="ada"), 403)
    assert "“tenant”" in refusal(submit(api, context={"tenant": "acme"}), 403)
    assert "are: tone" in refusal(submit(api, config={"configurable": {"user_id": "ada"}}), 403)
    assert not Task.objects.exists()
    assert submit(api, **SETTINGS | {"context": {"tone": "dry"}}).status_code == 202
    assert submit(Caller(admin), user="ada", **SETTINGS).status_code == 202


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"user": ""}, "1 to 255 characters"),
        ({"user": "a" * 256}, "1 to 255 characters"),
        ({"user": "a\0"}, "1 to 255 characters"),
        ({"user": {"id": 1}}, "`user`"),
        ({"context": []}, "must be a JSON object"),
        ({"context": {"text": "x" * 100_000}}, "100,000 characters"),
        ({"metadata": {"text": "x" * 16_000}}, "16,000 characters"),
        ({"config": {"callbacks": [1]}}, "“callbacks” is not known"),
        ({"config": {"tags": "beta"}}, "“tags” must be a list"),
        ({"config": {"recursion_limit": 0}}, "“recursion_limit” must be at least 1"),
        ({"config": {"configurable": {"thread_id": "x"}}}, "“thread_id” is set by"),
        ({"config": {"configurable": {"langgraph_auth_user_id": "x"}}}, "is set by"),
        ({"config": {"configurable": {"__pregel_store": "x"}}}, "is set by"),
        ({"config": {"tags": ["beta", TAG_HIDDEN]}}, "“langsmith:hidden” is set by"),
        ({"context": {"assistant_id": "x"}}, "is set by"),
        ({"metadata": {"task": "x"}}, "is set by"),
        ({"metadata": {"agentops_member": "x"}}, "is set by"),
    ],
)
def test_bad_settings_name_the_cause_and_start_nothing(backend, more, cause):
    response = submit(backend, **more)

    assert cause in refusal(response)
    assert response.json()["field"] in more
    assert not Task.objects.exists()


def test_the_context_is_checked_together_with_the_versions_configuration(backend, agent):
    agent.context_schema = CONTEXT_SCHEMA
    agent.save()

    assert "needs tenant in its context" in refusal(submit(backend))
    assert "“limit” must be a" in refusal(submit(backend, context={"tenant": "a", "limit": "x"}))
    assert "“tenat” is not known" in refusal(submit(backend, context={"tenat": "a"}))
    assert KEY not in refusal(submit(backend, context={"tenant": "a", "limit": KEY}))
    assert submit(backend, context={"tenant": "acme"}).status_code == 202
    agent.version = Version.objects.create(agent=agent, number=1, graph="clerk", definition={"tenant": "all"})
    agent.save()
    assert submit(backend).status_code == 202


def test_a_thread_belongs_to_one_end_user(backend):
    adas, own = (submit(backend, user=user).json()["thread"] for user in ("ada", None))

    assert "another user" in refusal(submit(backend, thread=adas, user="bob"))
    assert "another user" in refusal(submit(backend, thread=own, user="bob"))
    assert submit(backend, thread=adas).json()["user"] == "ada"


def test_an_idempotency_key_covers_the_user_and_the_settings(backend):
    body = {"user": "ada", "context": {"password": "one"}, "metadata": {"n": 1}}
    first = submit(backend, "k", **body).json()
    submit(backend, "plain", context={}, user=None)

    assert submit(backend, "k", **body).json()["id"] == first["id"]
    for other in ({"user": "bob"}, {"context": {"password": "two"}}, {"metadata": {"n": 2}}):
        assert "another body" in refusal(submit(backend, "k", **body | other), 409)
    stored = Task.objects.get(idempotency_key="plain")
    assert stored.request_digest == digest("clerk", "Hello", None, "live", "")


def test_secrets_are_stored_encrypted_and_reach_the_graph_whole(backend, settings):
    given = {
        "context": {"password": "hunter2", "credentials": {"pin": 90210417}, "note": f"Use {KEY} now."},
        "config": {"configurable": {"db": "postgresql://app:s3cr3t-passw0rd@db/app", "max_tokens": 5}},
        "metadata": {"session_token": "plain-looking-words"},
    }
    task = submit(backend, **given).json()

    assert task["context"] == {
        "password": "[secret]",
        "credentials": {"pin": "[secret]"},
        "note": "Use [secret] now.",
    }
    assert task["config"]["configurable"] == {"db": "postgresql://app:[secret]@db/app", "max_tokens": 5}
    stored = json.dumps([*Task.objects.values(), *AuditEntry.objects.values()], default=str)
    secrets = ["hunter2", "plain-looking-words", "s3cr3t-passw0rd", KEY]
    assert not [secret for secret in [*secrets, "90210417"] if secret in stored]

    old_key, settings.SECRET_KEY = settings.SECRET_KEY, "the key of the console that restores the backup"
    assert reseal_secrets(old_key) == []
    secrets.remove("plain-looking-words")  # The metadata's do not hide anything else.
    assert vars(settings_of(Task.objects.get())) == given | {"secrets": secrets, "user": {}}


def test_a_viewer_gets_the_end_user_and_the_settings_redacted(backend, viewer):
    task = submit(backend, user="ada@example.com", context={"address": "1 Elm St"}, metadata={"a": "b@c.de"})

    seen = Caller(viewer).get(f"tasks/{task.json()['id']}/").json()

    assert (seen["user"], seen["context"]) == ("[e-mail]", {"address": "[redacted]"})
    assert seen["metadata"] == {"a": "[e-mail]"}


def delayed(api, *users):
    return [submit(api, user=user).json()["stop_reason"] == "quota_exceeded" for user in users]


def test_each_end_user_has_a_quota_and_an_admin_can_give_one_more(backend, requester):
    Quota.objects.create(daily_tasks=1)
    Quota.objects.create(end_user="vip", daily_tasks=2)

    assert delayed(backend, "ada", "bob", None, "requester", "vip", "vip") == [False] * 6
    assert delayed(Caller(requester), None) == [False]
    assert delayed(backend, "ada", None, "vip") == [True] * 3
    assert delayed(Caller(ensure_user("second", "service", actor=SYSTEM)), "bob") == [True]


def test_a_services_own_quota_holds_whichever_end_users_it_names(backend, service):
    Quota.objects.create(daily_tasks=1)
    Quota.objects.create(user=service, daily_tasks=3)

    assert delayed(backend, "ada", "ada", "ada", "bob", "cy", "dan") == [
        False,
        True,
        True,
        False,
        False,
        True,
    ]


def test_the_submission_rate_follows_the_end_user(backend, service):
    Quota.objects.create(submissions_per_minute=1)

    assert [submit(backend, user=user).status_code for user in ("ada", "bob", None)] == [202] * 3
    assert "This end user may start 1" in refusal(submit(backend, user="ada"), 429)
    Quota.objects.create(user=service, submissions_per_minute=3)
    assert "You may start 3" in refusal(submit(backend, user="cy"), 429)


def test_a_fork_carries_everything_but_uses_its_operators_quota(backend, operator):
    Quota.objects.create(daily_tasks=2)
    submit(backend, user="ada", **SETTINGS | {"context": {"api_key": KEY}})
    Task.objects.update(allowances=3)
    origin = Task.objects.get()

    enqueue_new_task(fork := clone_task(origin, operator, "shadow"), by="operator")

    assert (fork.user, fork.thread.user, fork.allowances) == ("ada", "ada", 3)
    assert settings_of(Task.objects.get(pk=fork.pk)) == settings_of(origin)
    assert delayed(backend, "ada") + delayed(Caller(operator), None, None) == [False, False, True]


def test_one_end_users_burst_does_not_hold_up_another(backend):
    for user in ("ada", "ada", "ada", "bob"):
        submit(backend, user=user)

    order = Task.objects.order_by("turn", "created_at").values_list("user", flat=True)
    assert list(order) == ["ada", "bob", "ada", "ada"]


def test_an_end_user_and_settings_cost_a_submission_no_query(backend):
    def queries(**more):
        with CaptureQueriesContext(connection) as made:
            assert submit(backend, **more).status_code == 202
        return len(made)

    queries(), queries(user="ada")
    assert queries(user="ada", **SETTINGS | {"context": {"api_key": KEY}}) == queries()


def found(api, query):
    return sorted(task["metadata"]["n"] for task in api.results(f"tasks/?{query}"))


def test_tasks_are_found_by_end_user_and_by_labels(backend, api):
    submit(backend, user="ada", metadata={"n": 1, "ticket": 41, "shop": '欧洲 "EU"', "0": True})
    submit(backend, user="operator", metadata={"n": 2, "ticket": "41", "a__b": None})
    submit(api, metadata={"n": 3, "ticket": 410, "0": 1})

    for query, numbers in {
        "user=ada": [1],
        "user=operator": [2, 3],
        "user=service": [1, 2],
        "end_user=operator": [2],
        "requester=operator": [3],
        "user=nobody": [],
        "metadata.ticket=41": [1, 2],
        "metadata=ticket=41&user=ada": [1],
        'metadata={"ticket": 41}': [1],
        'metadata={"0": true}': [1],
        'metadata={"a__b": null}': [2],
        'metadata.shop=欧洲 "EU"&metadata.n=1': [1],
        "metadata.shop=EU": [],
    }.items():
        assert found(api, query) == numbers, query
    assert found(backend, "metadata.0=1") + found(backend, "user=ada") == [1]
    for bad in ("ticket", "{", "[1]"):
        assert "ticket=41" in refusal(api.get(f"tasks/?metadata={bad}"))


def test_a_viewer_cannot_search_for_what_is_hidden(backend, viewer):
    submit(backend, user="ada@example.com", metadata={"n": 1, "to": "b@c.de", "shop": "eu"})
    looking = Caller(viewer)

    assert found(looking, "user=ada@example.com") + found(looking, "metadata.to=b@c.de") == []
    assert found(looking, "metadata.shop=eu") == [1]
