import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.actions.agents.definitions import define_agent
from console.errors import Invalid
from console.models import Approval, Case, Evaluation, Task
from console.queries.access import SYSTEM
from console.releases.actions import cases
from console.releases.actions.drafts import configure_graph
from console.releases.actions.mirrors import mirror_traffic
from console.releases.actions.promotion import promote
from console.releases.actions.rollouts import start_shadow
from tests.harness.config_files import apply_yaml
from tests.releases.helpers import end_tasks, run_well


def test_a_draft_of_a_defined_agent_lands_on_its_releases_page(client, admin):
    define_agent("scribe", {"prompt": "Write."}, actor=SYSTEM)
    client.force_login(admin)
    form = {"name": "scribe", "based_on": 1, "prompt.role": "Write <b>well</b>.", "draft": 1}
    page = client.get(client.post("/admin/define/save/", form).json()["go_to"]).text
    assert "Candidate: version 2" in page
    assert "+ Write &lt;b&gt;well&lt;/b&gt;." in page


def test_a_rejection_is_offered_as_a_case_until_it_is_one(client, agent, operator):
    end_tasks(agent.version, operator, 1, rejected=True, steps=1)
    Task.objects.update(input={"messages": [{"role": "user", "content": "Pay"}]})
    Approval.objects.update(tool="pay", args={"amount": 5})
    approval = Approval.objects.get()
    client.force_login(operator)
    releases, button = f"/admin/releases/agents/{agent.pk}/", f"/admin/tasks/{approval.task_id}/case/"
    assert all(button in client.get(url).text for url in (releases, f"/admin/approvals/{approval.pk}/"))
    client.post(button)
    assert Case.objects.get().checks == {"tools_not_called": [{"name": "pay"}]}
    assert button not in client.get(releases).text


def test_a_copy_that_hands_over_is_not_shown_as_cancelled(client, agent, admin):
    shadow = start_shadow(configure_graph(agent, None, {"a": 1}, actor=SYSTEM), actor=SYSTEM, percent=100)
    end_tasks(agent.version, admin, 1, steps=1, answer="Done")
    mirror_traffic()
    copies = Task.objects.filter(mode="shadow")
    copies.update(status="cancelled", stop_reason="handed_over", ended_at=timezone.now())
    mirror_traffic()
    client.force_login(admin)
    comparison = f"tasks/{Task.objects.get(mode='live').pk}/compare/{copies.get().pk}/"
    for path in (f"releases/rollouts/{shadow.pk}/", comparison):
        page = client.get(f"/admin/{path}").text
        assert ("Handed over" in page, "Cancelled" in page) == (True, False)


def test_no_page_makes_a_query_for_each_row(client, agent, admin):
    client.force_login(admin)
    made, candidate = (
        cases.ensure_set(agent, "Basics", actor=SYSTEM),
        configure_graph(agent, None, {"a": 1}, actor=SYSTEM),
    )
    shadow = start_shadow(candidate, actor=SYSTEM, percent=100)

    def queries_with(count):
        cases.import_cases(made, "\n".join(["input", *map(str, range(count))]).encode(), actor=SYSTEM)
        end_tasks(agent.version, admin, count, rejected=True, steps=1, answer="Done")
        mirror_traffic()
        run_well(candidate)
        mirror_traffic()
        report = f"evaluations/{Evaluation.objects.first().pk}/?all"
        with CaptureQueriesContext(connection) as queries:
            for path in (f"agents/{agent.pk}/", f"sets/{made.pk}/", f"rollouts/{shadow.pk}/", report):
                assert client.get(f"/admin/releases/{path}").status_code == 200
        return len(queries)

    assert queries_with(1) == queries_with(15)


def add_sets(agent, *names):
    for name in names:
        cases.import_cases(cases.ensure_set(agent, name, actor=SYSTEM), b"input\nHello", actor=SYSTEM)


def test_the_version_in_service_links_to_the_evaluation_that_let_it_in(client, agent, operator):
    client.force_login(operator)
    add_sets(agent, "Basics")
    run_well(candidate := configure_graph(agent, None, {"a": 1}, actor=SYSTEM))
    promote(candidate, actor=operator)
    report = f"/admin/releases/evaluations/{Evaluation.objects.get().pk}/"
    page = client.get(f"/admin/releases/agents/{agent.pk}/").text
    assert report in page.partition('id="evaluation"')[2].partition("</table>")[0]
    assert report in client.get("/admin/releases/").text


@pytest.mark.parametrize("in_service", [True, False])
def test_each_set_has_a_button_that_runs_only_it(client, agent, operator, in_service):
    client.force_login(operator)
    add_sets(agent, "Basics", "Refunds")
    version = agent.version if in_service else configure_graph(agent, None, {"a": 1}, actor=SYSTEM)

    def offered():
        return re.findall(r'name="set" value="(\w+)"', client.get(f"/admin/releases/agents/{agent.pk}/").text)

    assert offered() == ["Basics", "Refunds"]
    client.post(f"/admin/releases/versions/{version.pk}/", {"do": "evaluate", "set": "Refunds"})
    assert list(Evaluation.objects.values_list("set__name", "candidate")) == [("Refunds", version.pk)]
    assert offered() == ["Basics"]


def test_the_account_of_evaluations_is_no_person_on_a_page_or_in_a_file(client, agent, admin):
    client.force_login(admin)
    add_sets(agent, "Basics")
    run_well(agent.version)
    assert Task.objects.get().requester.username == "(evaluations)"
    for path in (
        *("memories/", "store/", "tokens/", "console/quota/add/", "console/schedule/add/"),
        *(f"releases/agents/{agent.pk}/", f"releases/evaluations/{Evaluation.objects.get().pk}/?all"),
    ):
        page = client.get(f"/admin/{path}", {"q": "a"} if path.count("/") == 1 else None)
        assert (page.status_code, "(evaluations)" in page.text) == (200, False), path
    with pytest.raises(Invalid, match="There is no such user"):
        apply_yaml("quotas: {users: {(evaluations): {daily_tasks: 1}}}")
