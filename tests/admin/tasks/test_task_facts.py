"""What a task's page says of its input, its output, its limits and where it came from."""

from decimal import Decimal
from uuid import UUID

import pytest
from django.contrib.auth.models import User
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from console.actions.tasks import budgets
from console.actions.tasks.transactions import lock_task, set_status
from console.models import Agent, Event, Schedule, Task
from console.policy.clients import default_client
from console.process_state import this_process
from console.protocol.values import to_masked_json
from console.server.actions.accounts import end_users_account
from tests.harness.browser import HOSTILE_TEXT
from tests.harness.caller import page_text
from tests.harness.rows import end_task

CHAT = to_masked_json(
    [
        HumanMessage("Refund it"),
        AIMessage("", tool_calls=[{"name": "refund", "args": {"amount": 5}, "id": "c1"}]),
        ToolMessage("Paid", name="refund", tool_call_id="c1"),
    ]
)
READ = "User Refund it Assistant refund amount 5 Tool · refund Paid"


@pytest.fixture
def get(client, admin):
    client.force_login(admin)
    return lambda task, path="", **query: client.get(f"/admin/tasks/{task.pk}/{path}", query)


def changed(task, **fields):
    Task.objects.filter(pk=task.pk).update(**fields)
    return task


def next_turn(task):
    return Task.objects.create(
        agent=task.agent, thread=task.thread, requester=task.requester, number=2, input="Next"
    )


def test_messages_in_an_input_read_as_messages(client, get, make_task):
    task = changed(make_task(status="manual"), input={"ticket": {"history": CHAT}})
    for page in (get(task), get(next_turn(task)), client.get("/admin/manual/")):
        drawn, _, raw = page_text(page).partition("Raw JSON")
        assert (f"ticket history {READ}" in drawn, "additional_kwargs" in drawn) == (True, False)
        assert "additional_kwargs" in raw


def test_an_output_is_drawn_in_its_own_turn_and_as_an_earlier_one(get, make_task):
    task = make_task(status="succeeded", output={"report": "# Tea\n\nIt is **hot**.", "log": CHAT})
    for page in (get(task), get(next_turn(task))):
        assert ("<strong>hot</strong>" in page.text, READ in page_text(page)) == (True, True)
        assert "additional_kwargs" not in page.text
    assert "additional_kwargs" in get(task, "output/", raw=1).text


def test_an_answer_does_not_hide_the_rest_of_the_output(get, make_task):
    chat = make_task(status="succeeded", answer="Paid", output={"messages": CHAT})
    more = make_task(status="succeeded", answer="Paid", output={"messages": CHAT, "notes": ["Late"]})
    assert "whole output" not in get(chat).text
    assert "Its whole output, with notes" in get(more).text
    assert f"notes Late messages {READ}" in page_text(get(more, "output/"))


@pytest.mark.parametrize(
    "odd",
    [
        {"role": "user", "content": "Hi", "account": HOSTILE_TEXT},
        {"role": "assistant", "content": f"# Hi\n{HOSTILE_TEXT}", "name": HOSTILE_TEXT},
        {"type": "ai", "content": [None, 3, {"type": "text", "text": 4}], "tool_calls": HOSTILE_TEXT},
        {"role": "assistant", "content": None, "tool_calls": [{"name": HOSTILE_TEXT, "args": 1}]},
    ],
)
def test_whatever_looks_like_a_message_is_drawn_whole_and_as_text(get, make_task, odd):
    text = get(make_task(status="succeeded", output=[odd])).text
    assert ("&lt;img src=x" in text, "<img src=x" in text) == (True, False)


def test_an_ended_task_keeps_the_limits_that_it_ran_under(get, agent, make_task):
    agent.budget_model_calls, agent.budget_cost = 25, Decimal(1)
    agent.save()
    task = end_task(make_task(model_calls=25), "failed")
    agent.budget_model_calls, agent.budget_cost = 500, Decimal(9)
    agent.save()
    text = page_text(get(task))
    assert ("Model calls 25 / 25" in text, "$0.00 / $1.00" in text) == (True, True)


@pytest.mark.parametrize(
    ("part", "used", "check"),
    [
        ("model_calls", {"model_calls": 5}, lambda task: budgets.before_model_call(task, 1, Decimal(0))),
        ("tokens", {"input_tokens": 2}, lambda task: budgets.before_model_call(task, 4, Decimal(0))),
        ("cost", {"known_cost": 4}, lambda task: budgets.before_model_call(task, 1, Decimal(2))),
        ("steps", {}, lambda task: budgets.before_step(task, 5)),
        ("seconds", {}, lambda task: budgets.while_running(task, 6)),
    ],
)
def test_retry_says_whether_the_limit_that_stopped_it_was_raised(get, agent, make_task, part, used, check):
    Agent.objects.update(**{f"budget_{part}": 5}, over_budget="stop")
    task = make_task(**used)
    with lock_task(Task.objects.filter(pk=task.pk)) as locked:
        set_status(locked, check(locked))
    another = "budget_tokens" if part == "steps" else "budget_steps"
    for change, said in [
        ({another: 10**6}, "An admin must raise"),
        ({"over_budget": "ask"}, "It asks for more budget again."),
        ({f"budget_{part}": 50}, "The budget has been raised since."),
    ]:
        Agent.objects.update(**change)
        assert said in get(task).text


def test_retry_knows_of_a_tools_raised_limit(get, agent, make_task):
    Agent.objects.update(over_budget="stop")
    rule, task = agent.rules.create(name="pay", max_calls=1), make_task()
    task.calls.create(key="k", kind="tool", name="pay")
    with lock_task(Task.objects.filter(pk=task.pk)) as locked:
        set_status(locked, budgets.before_tool_call(locked, rule))
    assert "An admin must raise" in get(task).text
    agent.rules.update(max_calls=7)
    text = page_text(get(task))
    assert ("has been raised since" in text, "1 / 7" in text) == (True, False)


def test_a_scheduled_task_names_its_schedule_and_links_it_for_admins(client, get, admin, operator, make_task):
    task = make_task(schedule_name="Nightly")
    schedule = Schedule.objects.create(
        name="Nightly", agent=task.agent, user=admin, cron="@daily", input="Go"
    )
    link = f"/admin/console/schedule/{schedule.pk}/change/"
    assert (link in get(task).text, client.get(link).status_code) == (True, 200)
    client.force_login(operator)
    assert ("started by the schedule Nightly" in page_text(get(task)), link in get(task).text) == (
        True,
        False,
    )


@pytest.mark.parametrize(
    ("replies", "shown"),
    [
        ([], True),
        ([{"model": "stand-in"}], True),
        ([{"model": "gpt-4.1"}, {"model": "gpt-4.1", "response_model": "stand-in"}], True),
        ([{"model": "gpt-4.1", "response_model": "gpt-4.1-2025"}], False),
        ([{"model": "gpt-4.1"}], False),
    ],
)
def test_the_stand_ins_banner_is_not_on_a_real_providers_task(get, make_task, monkeypatch, replies, shown):
    monkeypatch.setattr(this_process, "stand_in_model", True)
    task = make_task()
    for seq, data in enumerate(replies, 1):
        Event.objects.create(task=task, seq=seq, kind="model.finished", data=data | {"call": seq})
    assert ['id="stand-in"' in get(task, path).text for path in ("", "play/")] == [shown, shown]


@pytest.mark.parametrize(("context", "is_open"), [({}, False), ({"shop": "eu"}, True)])
def test_a_clients_settings_are_open_only_if_someone_chose_any(get, make_task, context, is_open):
    task = make_task(client=default_client("any"), metadata={"graph_id": "a"}, context=context)
    assert ('id="settings" class="more" open' in get(task).text) == is_open


def test_the_consoles_own_accounts_are_not_named_as_people(get, make_task):
    by_client = page_text(get(make_task(by=end_users_account(), user="ada", status="succeeded")))
    judged = page_text(get(make_task(by=User.objects.create(username="(evaluations)"), status="succeeded")))
    assert ("Its end user continues" in by_client, "(end users)" in by_client) == (True, False)
    assert ("An evaluation ran this task" in judged, "(evaluations)" in judged) == (True, False)


def test_every_view_of_a_task_has_all_three_tabs(get, make_task):
    task = make_task()
    for path in ("", "play/", "compare/", f"compare/{make_task().pk}/"):
        assert "Overview Step through Compare" in page_text(get(task, path))


def test_compare_takes_the_id_that_pages_show(client, get, requester, operator, make_task):
    task, other, hidden = make_task(), make_task(), make_task(by=operator)
    client.force_login(requester)
    for typed in (other.short_id, f"Task {other.short_id.upper()}", str(other)):
        assert get(task, "compare/", **{"with": typed}).url.endswith(f"/compare/{other.pk}/")
    assert "names no task" in get(task, "compare/", **{"with": hidden.short_id}).text
    twin = make_task(id=UUID(other.short_id.ljust(32, "0")))
    page = get(task, "compare/", **{"with": other.short_id}).text
    assert ("Several tasks" in page, f"/compare/{twin.pk}/" in page) == (True, True)


def test_a_forks_edit_is_drawn_whole(get, make_task):
    edit = {
        "order": {"note": "x" * 400 + " the end"},
        "messages": [{"role": "user", "content": "Again", "id": str(UUID(int=1))}],
    }
    fork = make_task(mode="shadow", origin=(origin := make_task()), origin_seq=1, state_edit=edit)
    for page in (get(fork), get(origin, f"compare/{fork.pk}/")):
        assert f"Edited state: order note {'x' * 400} the end messages User Again" in page_text(page)
