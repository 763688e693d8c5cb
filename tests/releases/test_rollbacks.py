"""Which version a rollback restores."""

from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from console.actions.tasks.submissions import submit_task
from console.errors import Conflict
from console.models import Agent, Switch
from console.queries.access import SYSTEM
from console.releases.actions.promotion import promote, roll_back
from tests.harness.config_files import applied_changes, current_definition


def serving(name="clerk"):
    return Agent.objects.get(name=name).version


def rolled_back_to_the_end(name="clerk"):
    restored = []
    with pytest.raises(Conflict, match="No version"):  # noqa: PT012
        for _ in range(10):
            restored.append(roll_back(serving(name), actor=SYSTEM).number)
    return restored


def with_versions(name):
    agent = Agent.objects.create(name=name)
    versions = {number: agent.versions.create(number=number, graph=name) for number in range(1, 5)}
    agent.version = versions[1]
    agent.save()
    return versions


@pytest.mark.parametrize(
    ("promoted", "restored"),
    [([2, 1], [2]), ([2, 3, 2], [3, 1]), ([2, 3, 1], [3, 2]), ([2, 3, 2, 3, 4], [3, 2, 1]), ([3], [1])],
)
def test_rollbacks_pass_each_version_once_in_the_order_of_its_last_service(db, promoted, restored):
    versions = with_versions("clerk")
    for number in promoted:
        promote(versions[number], actor=SYSTEM)
    assert rolled_back_to_the_end() == restored


@settings(max_examples=30, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(st.sampled_from([1, 2, 3, 4, "back", "back"]), max_size=12), name=st.uuids().map(str))
def test_a_withdrawn_version_returns_only_if_a_person_promotes_it(db, steps, name):
    name += f"-{Agent.objects.count()}"
    versions, history = with_versions(name), [1]
    for step in steps:
        if step == "back" and len(set(history)) > 1:
            history = [number for number in history if number != history[-1]]
            roll_back(serving(name), actor=SYSTEM)
        elif step not in ("back", history[-1]):
            history.append(step)
            promote(versions[step], actor=SYSTEM)
        assert serving(name).number == history[-1]


def test_a_teams_rollback_does_not_bring_back_a_withdrawn_member(db, requester):
    applied_changes(
        "agents: {clerk: {prompt: Good.}, boss: {prompt: Lead., pattern: supervisor, members: [clerk]}}"
    )
    applied_changes("agents: {clerk: {prompt: Bad.}}")
    applied_changes("agents: {boss: {prompt: Lead well.}}")
    queued = submit_task("boss", "Hello", actor=requester)
    roll_back(serving("clerk"), actor=SYSTEM)
    queued.refresh_from_db()
    assert queued.version.definition["team"]["clerk"]["prompt"]["role"] == "Good."
    assert rolled_back_to_the_end("boss") == [1]
    assert current_definition("boss")["team"]["clerk"]["prompt"]["role"] == "Good."


def test_the_upgrade_finds_earlier_rollbacks_in_the_audit_log(db):
    versions = with_versions("clerk")
    promote(versions[2], actor=SYSTEM)
    roll_back(serving(), actor=SYSTEM)
    promote(versions[3], actor=SYSTEM)
    (migration,) = (
        one for key, one in MigrationLoader(None).disk_migrations.items() if "_rollbacks" in key[1]
    )
    (rebuild,) = (step for step in migration.operations if hasattr(step, "code"))
    editor = SimpleNamespace(connection=connection)
    rebuild.reverse_code(apps, editor)
    rebuild.code(apps, editor)
    history = Switch.objects.order_by("id").values_list("previous__number", "version__number", "rollback")
    assert list(history) == [(1, 2, False), (2, 1, True), (1, 3, False)]
    assert rolled_back_to_the_end() == [1]
