import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.actions.accounts.tokens import issue_token
from console.actions.agents.levels import set_level
from console.actions.tasks.submissions import submit_task
from console.actions.tasks.transactions import lock_task, record_event
from console.models import Agent, Task
from tests.harness.rows import ask_about_refund


def add_event(task, user, number):
    with lock_task(Task.objects.filter(pk=task.pk)) as locked:
        record_event(locked, "node.started")


LISTS = {
    "audit/": lambda task, user, number: submit_task("clerk", "Hello", actor=user),
    "tasks/": lambda task, user, number: submit_task("clerk", "Hello", actor=user),
    "tasks/{task}/events/": add_event,
    "approvals/": lambda task, user, number: ask_about_refund(task),
    "agents/": lambda task, user, number: Agent.objects.create(name=f"agent é&{number}"),
    "level/history/": lambda task, user, number: set_level("L2", "Why", actor=user, agent_name="clerk"),
    "tokens/": lambda task, user, number: issue_token(user, actor=user),
}


@pytest.mark.parametrize("route", LISTS)
def test_a_list_pages_through_every_row_at_a_fixed_cost(api, operator, task, route):
    add, counts = LISTS[route], []
    path = route.format(task=task.pk)
    api.get("level/")  # A token's first use is noted.

    for numbers in (range(1), range(1, 30)):
        for number in numbers:
            add(task, operator, number)
        with CaptureQueriesContext(connection) as made:
            whole = api.get(path).json()
        assert not any("COUNT(" in query["sql"] for query in made.captured_queries)
        counts.append(len(made))

    assert counts[0] == counts[1]
    assert len(whole["results"]) >= 30
    paged, link = [], f"{path}?limit=7"
    while link:
        page = api.get(link).json()
        assert set(page) == {"results", "next"}
        assert len(page["results"]) <= 7
        paged, link = paged + page["results"], page["next"]
    assert paged == whole["results"]
