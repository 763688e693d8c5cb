import pytest
from django.urls import reverse

from console.actions.agents.archiving import archive_agent, unarchive_agent
from console.actions.agents.definitions import define_agent
from console.actions.approvals.decisions import decide
from console.actions.tasks.submissions import submit_task
from console.errors import Conflict, Invalid
from console.models import Agent, AuditEntry, McpServer, Task
from console.queries.access import SYSTEM
from console.releases.actions import cases, evaluations, promotion, rollouts
from tests.harness.caller import Caller, page_text
from tests.harness.config_files import applied_changes, apply_yaml
from tests.harness.query_counts import queries_of
from tests.harness.rows import ask_about_refund, end_task

SCHEDULE = "schedules: {daily: {agent: scribe, user: admin, input: Hello, cron: '@daily'}}"
TEAM = "agents: {boss: {prompt: Lead., pattern: supervisor, members: [scribe]}}"


@pytest.fixture
def scribe(client, admin):
    client.force_login(admin)
    apply_yaml("agents: {scribe: {prompt: Write., description: Writes.}}")
    return Agent.objects.get()


def post(client, agent, do):
    return client.post(reverse("admin:set_archived", args=[agent.pk]), {"do": do})


def draft(name="scribe"):
    return define_agent(name, {"prompt": "Write well."}, actor=SYSTEM, in_service=False)


def add_cases(agent):
    cases.import_cases(cases.ensure_set(agent, "Basics", actor=SYSTEM), b"input\nHello", actor=SYSTEM)


def test_it_takes_no_task_by_any_way_in_until_it_is_brought_back(client, scribe, admin):
    api, earlier, candidate = Caller(admin), submit_task("scribe", "Hello", actor=admin), draft()
    add_cases(scribe)
    assert post(client, scribe, "archive").status_code == 200

    run = {"assistant_id": "scribe", "input": {"messages": []}}
    for response in (
        client.post("/admin/start/submit/", {"agent": "scribe", "input": "Hello"}),
        client.post(f"/admin/tasks/{earlier.pk}/continue/", {"input": "Again"}),
        api.post("tasks/", {"agent": "scribe", "input": "Hello"}),
        api.post(f"tasks/{earlier.pk}/replay/"),
        api.post(f"tasks/{earlier.pk}/fork/", {"seq": 1}),
        api.post("http://testserver/langgraph/runs", run),
        api.post("http://testserver/langgraph/runs/crons", run | {"schedule": "0 0 * * *"}),
        *(api.post(f"versions/{candidate.pk}/{verb}/", {}) for verb in ("evaluate", "shadow", "canary")),
    ):
        assert 400 <= response.status_code < 500
        assert "is archived" in response.text
    for file in (SCHEDULE, TEAM):
        with pytest.raises(Invalid, match="is archived"):
            apply_yaml(file)
    assert Task.objects.count() == 1

    post(client, scribe, "unarchive")
    assert api.post("tasks/", {"agent": "scribe", "input": "Hello"}).json()["status"] == "queued"
    actions = AuditEntry.objects.filter(action__contains="archived").values_list("action", "actor")
    assert list(actions) == [("agent.unarchived", "admin"), ("agent.archived", "admin")]


def test_it_leaves_lists_and_choices_and_its_history_stays(client, scribe, admin):
    api, task = Caller(admin), submit_task("scribe", "Hello", actor=admin)
    Agent.objects.create(name="other")
    pages = ["console/agent/", "releases/", "define/", "console/schedule/add/", "console/agentkey/add/"]

    def listed():
        assistants = api.post("http://testserver/langgraph/assistants/search", {})
        texts = [page_text(client.get(f"/admin/{path}", headers={"X-Live": "1"})) for path in pages]
        return [text.count("scribe") for text in (*texts, api.get("agents/").text, assistants.text)]

    before = listed()
    archive_agent(scribe, actor=admin)
    assert all(after < count for after, count in zip(listed(), before, strict=True))
    assert "1 archived agent " in page_text(client.get("/admin/console/agent/"))
    assert "scribe Archived" in page_text(client.get("/admin/console/agent/?archived=yes"))
    assert "Bring it back" in client.get(f"/admin/console/agent/{scribe.pk}/change/").text
    assert [one["id"] for one in api.results("tasks/?agent=scribe")] == [str(task.pk)]


def test_its_waiting_task_is_announced_and_can_still_be_decided(client, scribe, admin):
    approval = ask_about_refund(submit_task("scribe", "Hello", actor=admin))
    page = client.get(reverse("admin:archive_agent", args=[scribe.pk]))
    assert "Its 1 unfinished task goes on to its end" in page_text(page)
    archive_agent(scribe, actor=admin)
    decide(approval.pk, "approve", actor=admin)
    assert Task.objects.get().status == "queued"


@pytest.mark.parametrize(
    ("use", "named"),
    [
        (lambda agent: apply_yaml(SCHEDULE), "the schedule “daily”"),
        (lambda agent: apply_yaml(TEAM), "the team “boss”"),
        (lambda agent: rollouts.start_shadow(draft(), actor=SYSTEM), "“scribe v2” (a canary or shadow"),
        (
            lambda agent: (add_cases(agent), evaluations.evaluate(agent.version, actor=SYSTEM)),
            "a running evaluation of “Basics”",
        ),
    ],
)
def test_it_is_refused_while_something_would_send_it_tasks(client, scribe, use, named):
    use(scribe)
    assert named in page_text(client.get(reverse("admin:archive_agent", args=[scribe.pk])))
    assert named in post(client, scribe, "archive").json()["error"]
    assert not Agent.objects.filter(archived=True).exists()


def test_a_schedule_that_is_off_can_be_edited_but_not_turned_on(scribe):
    apply_yaml(SCHEDULE)
    apply_yaml("agents: {scribe: {archived: true}}\nschedules: {daily: {enabled: false}}")
    assert applied_changes("schedules: {daily: {input: Hi}}")
    with pytest.raises(Invalid, match="is archived"):
        apply_yaml("schedules: {daily: {enabled: true}}")


def test_a_team_cannot_go_back_to_a_version_with_an_archived_member(scribe):
    apply_yaml(TEAM)
    apply_yaml("agents: {boss: {pattern: react, members: []}, scribe: {archived: true}}")
    with pytest.raises(Conflict, match="needs its member “scribe”, which is archived"):
        promotion.roll_back(Agent.objects.get(name="boss").version, actor=SYSTEM)


def test_apply_archives_a_team_with_its_member_and_brings_both_back(scribe):
    apply_yaml(TEAM)
    file = "agents: {scribe: {archived: %s}, boss: {archived: %s, members: [scribe]}}"
    assert [one.path for one in applied_changes(file % ("true", "true"))] == [
        "agents.boss.archived",
        "agents.scribe.archived",
    ]
    assert not applied_changes(file % ("true", "true"))
    assert not applied_changes("agents: {scribe: {description: Writes.}}")
    with pytest.raises(Invalid, match=r"agents\.boss: boss v1 needs its member “scribe”"):
        apply_yaml(file % ("true", "false"))
    apply_yaml("agents: {boss: {archived: false}, scribe: {archived: false}}")
    assert Agent.objects.active().count() == 2


def test_it_frees_its_server_and_needs_it_again_to_come_back(scribe):
    apply_yaml(
        "mcp_servers: {wiki: {url: 'https://wiki.example/mcp'}}\nagents: {scribe: {mcp_servers: [wiki]}}"
    )
    apply_yaml("mcp_servers: {wiki: remove}\nagents: {scribe: {archived: true}}")
    assert not McpServer.objects.exists()
    with pytest.raises(Conflict, match="needs the MCP server “wiki”"):
        unarchive_agent(scribe, actor=SYSTEM)
    apply_yaml("agents: {scribe: {archived: false, mcp_servers: []}}")
    assert not Agent.objects.get().archived


def test_the_description_is_edited_without_a_new_version(client, scribe):
    assert "Writes.</textarea>" in client.get(f"/admin/agents/{scribe.pk}/define/").text
    form = {"name": "scribe", "based_on": 1, "prompt.role": "Write.", "initial-description": "Writes."}
    saved = client.post("/admin/define/save/", form | {"description": "Takes minutes."}).json()
    assert saved["notice"] == "The description is saved."
    client.post("/admin/define/save/", form | {"description": "Writes."})  # A tab that was opened before.
    assert (Agent.objects.get().description, scribe.versions.count()) == ("Takes minutes.", 1)


def test_the_archived_list_makes_no_query_for_each_row(client, scribe):
    def count():
        return len(queries_of(client.get, "/admin/console/agent/?archived=yes"))

    Agent.objects.update(archived=True)
    one = count()
    Agent.objects.bulk_create(Agent(name=f"old {number}", archived=True) for number in range(29))
    assert count() == one


def test_it_leaves_home_the_start_form_and_the_tools_to_class_and_is_not_retried(client, scribe, admin):
    task = end_task(submit_task("scribe", "Hello", actor=admin), "failed")
    scribe.rules.create(name="wipe_notes", schema={"type": "object"})
    Agent.objects.update(level="L1")
    archive_agent(scribe, actor=admin)
    assert "is archived" in Caller(admin).post(f"tasks/{task.pk}/retry/").text
    assert not client.get("/admin/").context["agents_to_fix"]
    assert "scribe" not in page_text(client.get(reverse("admin:start")))
    for name in ("console_toolrule_changelist", "review_tools"):
        assert "wipe_notes" not in client.get(reverse(f"admin:{name}")).text, name
