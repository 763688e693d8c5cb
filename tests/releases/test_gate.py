"""Versions, and what stands between one and live traffic."""

import pytest
from django.db import IntegrityError, connection, transaction
from django.test.utils import CaptureQueriesContext

from console.actions.agents.definitions import define_agent
from console.actions.tasks.controls import cancel_task
from console.actions.tasks.submissions import submit_task
from console.config.apply import apply_config
from console.config.schema.config_file import parse
from console.errors import Conflict, Forbidden, Invalid
from console.models import Agent, AuditEntry, Evaluation, Task, Version
from console.queries.access import COMMAND_LINE, SYSTEM
from console.releases.actions import cases, evaluations
from console.releases.actions.drafts import configure_graph
from console.releases.actions.promotion import promote, roll_back
from console.releases.actions.rollouts import start_canary
from console.releases.queries.versions import diff
from tests.releases.helpers import run_well


def draft(agent, **configurable):
    return configure_graph(agent, None, configurable, actor=SYSTEM)


def with_cases(agent, name):
    made = cases.ensure_set(agent, name, actor=SYSTEM)
    cases.add_case(made, {"input": "Hello"}, actor=SYSTEM)
    return made


def in_service(agent):
    return Agent.objects.get(pk=agent.pk).version.number


def test_a_version_cannot_be_changed(agent):
    with pytest.raises(IntegrityError, match="never changed"), transaction.atomic():
        Version.objects.update(note="Rewritten")


def test_nor_on_postgresql(production):
    with pytest.raises(Exception, match="never changed"):
        production.query("UPDATE console_version SET note = 'Rewritten'")


@pytest.mark.parametrize(
    ("graph", "configurable", "cause"),
    [
        ("./evil.py:graph", {}, "No graph “./evil.py:graph” is loaded"),
        (None, [], "is an object"),
        (None, {"thread_id": "1"}, "set by the console"),
        (None, {"llm": {"apiKey": "abc"}}, "“llm.apiKey” looks like a secret"),
        (None, {"headers": ["Bearer " + "a" * 20]}, "looks like a secret"),
        (None, {"db": "postgres://me:pw@host/db"}, "looks like a secret"),
    ],
)
def test_a_version_names_only_loaded_code_and_holds_no_secret(agent, graph, configurable, cause):
    with pytest.raises(Invalid, match=cause):
        configure_graph(agent, graph, configurable, actor=SYSTEM)
    assert draft(agent, max_tokens=5, sort_key="name").number == 2


def test_the_diff_names_each_setting_that_changed(db):
    old = define_agent("scribe", {"prompt": "Write.\nBe brief."}, actor=SYSTEM)
    new = define_agent("scribe", {"prompt": "Write.\n--Be long.", "model": "large"}, actor=SYSTEM)
    assert diff(old, new) == {"model": ["+large"], "prompt.role": [" Write.", "-Be brief.", "+--Be long."]}


def test_every_set_must_have_been_run_as_it_is_now_against_the_version_now_in_service(agent, operator):
    first, _ = with_cases(agent, "First"), with_cases(agent, "Second")
    candidate, rival = draft(agent, tone="warm"), draft(agent, tone="cold")
    run_well(candidate, "First")
    for way_in in (promote, start_canary):
        with pytest.raises(Conflict, match="“Second” has not been run"):
            way_in(candidate, actor=operator)
    run_well(candidate, "Second")
    cases.add_case(first, {"input": "Goodbye"}, actor=operator)
    with pytest.raises(Conflict, match="“First” has changed"):
        promote(candidate, actor=operator)
    run_well(candidate)
    run_well(rival)
    promote(rival, actor=operator)
    with pytest.raises(Conflict, match="“First” has not been run"):
        promote(candidate, actor=operator)
    assert (in_service(agent), agent.rollouts.count()) == (3, 0)


def test_only_an_admin_with_a_reason_gets_round_it(agent, operator, admin):
    made, candidate = with_cases(agent, "Basics"), draft(agent, tone="warm")
    (run,) = evaluations.evaluate(candidate, actor=operator)
    evaluations.advance_evaluations()
    cancel_task(run.attempts.get(is_candidate=False).task_id, actor=operator)
    evaluations.advance_evaluations()
    assert Evaluation.objects.get().status == "cancelled"
    assert set(Task.objects.values_list("status", flat=True)) == {"cancelled"}

    for way_round in (
        lambda: promote(candidate, actor=operator, override="Trust me"),
        lambda: cases.remove_case(made.cases.get(), actor=operator),
        lambda: cases.change_case(made.cases.get(), {"input": "Easy"}, actor=operator),
        lambda: cases.remove_set(made, actor=operator),
    ):
        with pytest.raises(Forbidden):
            way_round()
    with pytest.raises(Conflict):
        promote(candidate, actor=admin, override="  ")
    promote(candidate, actor=admin, override="An outage")
    assert AuditEntry.objects.get(action="version.overridden").data["reason"] == "An outage"


def test_each_rollback_goes_one_step_further_and_a_second_click_changes_nothing(agent, operator):
    second, third = draft(agent, tone="warm"), draft(agent, tone="cold")
    promote(second, actor=operator)
    promote(third, actor=operator)
    with_cases(agent, "No rollback waits for this")
    assert roll_back(third, actor=operator) == second
    with pytest.raises(Conflict, match="not in service"):
        roll_back(third, actor=operator)
    with pytest.raises(Conflict, match="No version was in service before"):
        roll_back(roll_back(second, actor=operator), actor=operator)
    assert in_service(agent) == 1


def test_apply_makes_drafts_and_versions_says_that_it_bypassed_evaluation_and_ends_a_canary(agent):
    def apply(text):
        return [vars(change) for change in apply_config(parse(text.encode()), actor=COMMAND_LINE).changes]

    wanted = "agents: {clerk: {configurable: {top: 3, zip: '010', strict: true}, note: Tuned, draft: %s}}"
    assert apply(wanted % "true") == [{"path": "agents.clerk.draft", "before": None, "after": 2}]
    assert (apply(wanted % "true"), in_service(agent)) == ([], 1)
    canary = start_canary(agent.versions.first(), actor=SYSTEM)
    assert (canary.candidate.definition, canary.candidate.note) == (
        {"top": 3, "zip": "010", "strict": True},
        "Tuned",
    )

    Agent.objects.create(name="other")
    assert apply("agents: {clerk: {graph: other}}") == [
        {"path": "agents.clerk.version", "before": 1, "after": 3}
    ]
    assert apply("agents: {clerk: {graph: other}}") == []
    told = [(entry.action, entry.data.get("evaluation")) for entry in AuditEntry.objects.all()[:2]]
    assert told == [("canary.superseded", None), ("version.in_service", "bypassed")]
    assert Agent.objects.get(name="clerk").canary is None


def test_without_a_canary_a_submission_reads_nothing_of_releases(agent, requester):
    with_cases(agent, "Basics")
    draft(agent, tone="warm")
    with CaptureQueriesContext(connection) as queries:
        submit_task("clerk", "Hello", actor=requester)
    tables = ("console_rollout", "console_case", "console_evaluation", "console_switch")
    assert [query["sql"] for query in queries if any(table in query["sql"] for table in tables)] == []


@pytest.mark.parametrize("schema", [{"$ref": "#/title", "title": "a"}, {"$ref": "#"}, {"$ref": "#/nothing"}])
def test_a_schema_that_cannot_be_used_fails_its_case_and_the_evaluation_ends(agent, schema):
    cases.add_case(with_cases(agent, "Odd"), {"input": "Hi", "json_schema": schema}, actor=SYSTEM)
    run_well(agent.version)
    run = Evaluation.objects.get()
    assert (run.status, [each.passed for each in run.attempts.all()]) == ("finished", [True, False])


def test_an_evaluation_that_cannot_go_on_does_not_stop_the_others(agent):
    for name in ("First", "Second"):
        with_cases(agent, name)
    first, _ = evaluations.evaluate(agent.version, actor=SYSTEM)
    evaluations.advance_evaluations()
    first.attempts.update(checks={"from_a_later_version": 1})
    Task.objects.update(status="succeeded")
    with pytest.raises(ValueError, match="from_a_later_version"):
        evaluations.advance_evaluations()
    assert [run.status for run in Evaluation.objects.order_by("pk")] == ["running", "finished"]
