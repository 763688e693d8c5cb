"""What a client has made, as an operator sees it."""

from uuid import uuid4

import pytest

from console.models import Agent, Schedule, Task
from console.policy.clients import default_client
from console.queries.task_requests import readable_request
from console.server.actions.accounts import end_users_account
from tests.harness.caller import page_text

SAID = {"id": "1", "type": "human", "content": [{"type": "text", "text": "No, stop."}]}
STAND_IN = {"type": "tool", "tool_call_id": "call_1", "content": "Successfully handled tool call."}


@pytest.mark.parametrize("messages", [[SAID], [STAND_IN, STAND_IN, SAID]])
def test_a_chats_message_is_shown_as_its_text(messages):
    assert readable_request(Task(input={"messages": messages})) == "No, stop."


def test_a_task_says_that_a_client_started_it_and_is_found_by_its_thread(client, operator, make_task):
    started = default_client("any") | {"has_input": False}
    task, other = make_task(client=started, title="(goes on from a checkpoint)"), make_task()
    Task.objects.filter(pk=task.pk).update(input={})
    client.force_login(operator)

    text = page_text(client.get(f"/admin/tasks/{task.pk}/"))
    found = client.get("/admin/tasks/", {"q": task.thread_id}).text

    assert ("from a LangGraph client" in text, "(goes on from a checkpoint)" in text) == (True, True)
    assert (str(task.pk) in found, str(other.pk) in found) == (True, False)


def test_the_account_of_end_users_is_deactivated_and_keeps_its_name(client, admin):
    account = end_users_account()
    client.force_login(admin)

    client.post(
        f"/admin/auth/user/{account.pk}/change/",
        {"username": "renamed", "roles": ["service"], "initial-is_active": "True"},
    )

    assert (end_users_account().pk, end_users_account().is_active) == (account.pk, False)


def test_a_crons_page_names_its_thread(client, admin):
    facts = {"cron_id": uuid4(), "client": {"thread_id": (thread := str(uuid4()))}}
    cron = Schedule.objects.create(agent=Agent.objects.create(name="a"), user=admin, cron="@daily", **facts)
    client.force_login(admin)

    assert f"Thread {thread}" in page_text(client.get(f"/admin/console/schedule/{cron.pk}/change/"))
