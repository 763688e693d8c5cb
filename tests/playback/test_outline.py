"""The tree of steps, from events that are written by hand."""

import re
from datetime import UTC, datetime, timedelta
from itertools import chain

import pytest

from console.actions.operations.deleting import delete_payloads
from console.admin.tasks import comparison, trajectory
from console.models import Event, Message, Task
from console.playback.comparison import Comparison
from console.playback.comparison_lines import build_lines
from console.playback.node_names import plain_name
from console.playback.outline import Outline
from console.protocol.values import digest
from tests.harness.caller import page_text
from tests.harness.query_counts import queries_of


class Story:
    def __init__(self, task):
        self.task = task

    def add(self, kind, /, **data):
        self.task.last_seq += 1
        self.task.save()
        Event.objects.create(task=self.task, seq=self.task.last_seq, kind=kind, data=data)

    def node(self, name, place, inside="", superstep=None, path=None, **more):
        path = path or (["outer", name] if inside else [name])
        self.add(
            "node.started",
            node=name,
            path=path,
            place=place,
            inside=inside,
            superstep=superstep or place,
            **more,
        )

    def call(self, kind, name, place, key=None, **row):
        key = key or f"key-{self.task.last_seq}"
        pk = self.task.calls.create(key=key, place=place, kind=kind, name=name, **row).pk
        self.add(f"{kind}.started", call=pk, place=place, **{kind: name})
        return pk

    def model(self, place, prompt=(), cost=0.5, reply="Fine."):
        numbers = []
        for text in prompt:
            stored = Message.objects.filter(thread=self.task.thread_id)
            new = {"number": stored.count() + 1, "data": {"role": "user", "content": text}}
            numbers.append(stored.get_or_create(new, thread=self.task.thread, digest=digest(text))[0].number)
        pk = self.call("model", "small", place, prompt=[[number, number] for number in numbers])
        usage = {"input_tokens": 100, "output_tokens": 10, "cost": cost}
        self.add("model.finished", call=pk, place=place, reply={"content": reply}, **usage)

    def rows(self, after=0):
        return Outline(self.task).changed_rows(after, start=0, limit=1000)[0]


@pytest.fixture
def story(make_task):
    return Story(make_task(status="running", lease_until="2000-01-01T00:00Z"))


def names(rows):
    return [row.step.facts.get(row.kind) if row.step else "branch" for row in rows]


def test_a_call_inside_parallel_tools_is_under_its_own(story):
    story.node("tools", "p")
    for name in ("one", "two"):
        story.call("tool", name, "p", key=name)
    story.model("one")
    assert [(names([row]), names(row.children)) for row in story.rows()[1:3]] == [
        (["one"], ["small"]),
        (["two"], []),
    ]


def test_a_request_for_more_budget_holds_no_steps(story):
    asked = story.task.calls.create(key="budget", kind="question", name="budget")
    story.add("approval.requested", approval=1, call=asked.pk, kind="budget", tool="")
    story.node("next", "p")
    assert [row.parent for row in story.rows()] == [None, None]


def test_a_sub_agent_stays_in_its_call_after_that_attempt_is_forgotten(story):
    story.node("tools", "p")
    story.call("tool", "delegate", "p", key="k")
    story.node("model", "inner", inside="k", path=["tools", "delegate", "model"])
    story.task.calls.all().invalidate()
    assert [row.parent and names([row.parent]) for row in story.rows()] == [None, ["tools"], ["delegate"]]


def test_a_node_that_is_sent_several_times_is_told_apart_by_what_differs(story):
    lead_in = "You are a careful researcher, who looks into nothing but this topic:"
    for topic in ("tea", "coffee"):
        story.node("research", topic, superstep="s")
        story.model(topic, [f"{lead_in} {topic}", "Begin."])
    assert [(row.branch.number, row.branch.asked) for row in story.rows() if row.branch] == [
        (1, "…this topic: tea"),
        (2, "…this topic: coffee"),
    ]


def test_a_run_that_began_before_events_named_it_is_not_split(story):
    story.node("outer", "o")
    story.node("before", "p", inside="o")
    story.node("after", "q", inside="o", subgraph="0")
    assert [row for row in story.rows() if row.kind == "branch"] == []


def test_an_update_has_only_the_rows_that_changed(story):
    story.node("outer", "o")
    for n in range(3):
        story.node(f"step {n}", f"p{n}", inside="o", subgraph="0")
        seen = story.task.last_seq
        story.model(f"p{n}")
    assert names(story.rows(after=seen)) == ["outer", "step 2", "small"]

    seen = story.task.last_seq
    story.node("other", "q", inside="o", subgraph="1")
    moved = [row for row in story.rows(after=seen) if row.parent and row.parent.kind == "branch"]
    assert [(names([row])[0], row.parent.branch.number) for row in moved] == [
        *((f"step {n}", 1) for n in range(3)),
        ("other", 2),
    ]


@pytest.mark.parametrize(
    ("costs", "shown"),
    [
        ([0.5], "1 model call · 110 tokens · $0.50"),
        ([0.5, None], "2 model calls · 220 tokens · $0.50 + unknown"),
        ([None], "1 model call · 110 tokens · cost unknown"),
    ],
)
def test_a_subgraph_adds_up_only_its_own_calls(client, operator, story, costs, shown):
    story.node("before", "b")
    story.model("b")
    story.node("outer", "o")
    story.node("inner", "i", inside="o")
    for cost in costs:
        story.model("i", cost=cost)
    client.force_login(operator)
    assert re.findall('"totals">(.*?)<', client.get(f"/admin/tasks/{story.task.pk}/steps/").text) == [shown]


def test_a_sub_agent_is_a_tool_call_of_the_graph_around_it_and_not_its_own(story):
    story.node("outer", "o")
    story.node("tools", "p", inside="o")
    story.call("tool", "delegate", "p", key="k")
    story.node("tools", "inner", inside="k")
    story.call("tool", "search", "inner")
    assert [row.usage.tool_calls for row in story.rows() if row.folds] == [2, 1]


def test_a_subgraph_is_unfolded_while_it_runs(story):
    story.node("outer", "o")
    story.node("inner", "i", inside="o")
    story.add("node.finished", node="inner", place="i")
    assert story.rows()[0].notable
    story.add("node.finished", node="outer", place="o")
    assert not story.rows()[0].notable


@pytest.mark.parametrize(("goes_on", "node_ms"), [("resumed", 4000), ("started", 2000)])
def test_a_step_that_paused_has_one_duration_on_every_page(client, operator, story, goes_on, node_ms):
    story.add("task.running")
    story.node("tools", "p")
    call = story.call("tool", "delegate", "p", key="k")
    story.node("model", "inner", inside="k")
    story.add("tool.suspended", call=call)
    story.add("node.paused", place="p", duration_ms=2000)
    story.add("task.waiting")
    story.add("task.running")
    story.add(f"node.{goes_on}", place="p")
    story.add(f"tool.{goes_on}", call=call)
    story.add("tool.finished", call=call, result="Done", duration_ms=1500)
    story.add("node.finished", place="p", duration_ms=node_ms)
    for seq, second in enumerate([0, 0, 0, 0, 2, 2, 2, 60, 60, 60, 62, 62], 1):
        story.task.events.filter(seq=seq).update(
            at=datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=second)
        )
    client.force_login(operator)

    def durations(page):
        text = client.get(f"/admin/tasks/{story.task.pk}/{page}").text
        return re.findall(r'(?:"took"|Duration</dt><dd)>([\d.]+ m?s)<', text)

    assert durations("steps/")[:2] == durations("play/")[:2] == ["4.0 s", "3.5 s"]
    assert durations("play/step/?step=2") == ["4.0 s", "4.0 s", "3.5 s", "3.5 s"]


@pytest.mark.parametrize(
    ("args", "shown"),
    [
        (
            {"todos": [{"content": "Plan", "status": "done"}, {"content": "Write", "status": "open"}]},
            "todos: Plan · done; Write · open",
        ),
        ({"to": {"city": "Leeds", "floors": [1, 2]}, "cc": []}, "to: (city: Leeds, floors: 1; 2), cc: –"),
        ({"queries": ["tea\u202e"]}, "queries: tea⟨U+202E⟩"),
    ],
)
def test_a_row_sums_up_its_arguments_without_json(client, operator, story, args, shown):
    story.add("tool.started", call=story.call("tool", "save", "p"), args=args)
    client.force_login(operator)
    assert shown in page_text(client.get(f"/admin/tasks/{story.task.pk}/steps/"))


@pytest.mark.parametrize(
    ("between", "in_arguments", "in_result"),
    [
        ("\n" * 4, ["↵×4"], []),
        (" " * 12, ["␣×12"], []),
        ("\n" * 40, ["↵×40"], ["↵×40"]),
        ("\u202e", ["U+202E"], ["U+202E"]),
        ("\n\u2003\n\n\n", ["↵×4"], ["↵×4"]),
    ],
)
def test_ordinary_blanks_are_marked_only_in_arguments(
    client, operator, story, between, in_arguments, in_result
):
    call, value = story.call("tool", "search", "p"), {"text": f"# One{between}two"}
    story.add("tool.started", call=call, args=value)
    story.add("tool.finished", call=call, result=value)
    Task.objects.update(output=value)
    client.force_login(operator)
    path = f"/admin/tasks/{story.task.pk}/"
    parts = [*client.get(f"{path}steps/details/").text.split("Result"), client.get(f"{path}output/").text]
    assert [re.findall("<mark.*?>(.*?)<", part) for part in parts] == [in_arguments, in_result, in_result]


def test_a_request_for_more_budget_is_no_difference(story, make_task):
    other = Story(make_task())
    asked = story.task.calls.create(key="budget", kind="question", name="budget")
    story.add("approval.requested", approval=1, call=asked.pk, kind="budget", tool="")
    story.add("approval.approved", approval=1, call=asked.pk, by="ada")
    for each in (story, other):
        each.node("next", "p")
    assert [(row.entry.name, row.differs) for row in Comparison(story.task, other.task).rows] == [
        ("next", [])
    ]


def test_a_comparison_names_each_branch_once_and_unfolds_down_to_what_differs(
    client, operator, story, make_task, monkeypatch
):
    other = Story(make_task())
    for each, last in ((story, "write"), (other, "give up")):
        each.node("outer", "o")
        for step, names_of_nodes in enumerate([("search", "search"), ("write", last)]):
            for branch, name in enumerate(names_of_nodes):
                each.node(name, f"{branch}-{step}", inside="o", subgraph=str(branch))
    lines = build_lines(Comparison(story.task, other.task).rows)
    assert [(line.depth, line.row and line.row.entry.name, line.folded) for line in lines] == [
        (0, "outer", False),
        *((1, None, True), (2, "search", False), (2, "write", False)),
        *((1, None, False), (2, "search", False), (2, "give up", False)),
    ]
    client.force_login(operator)
    path = f"/admin/tasks/{story.task.pk}/compare/{other.task.pk}/"

    def hidden(**query):
        return re.findall(r'data-line="(\d+)"[^>]* hidden', client.get(path, query).text)

    assert (page_text(client.get(path)).count("Branch 1"), hidden()) == (2, ["2", "3"])
    monkeypatch.setattr(comparison, "PAGE_SIZE", 3)
    assert (hidden(page=1), hidden(page=2), 'id="first"' in client.get(path).text) == (["2"], [], True)


def test_an_action_in_flight_runs_on_in_a_cancelled_task(story):
    story.node("tools", "p")
    for name, risk in [("look", "read"), ("pay", "risky")]:
        story.add("tool.started", call=story.call("tool", name, "p"), risk=risk)
    story.task.status = "cancelled"
    assert [row.state for row in story.rows()] == ["stopped", "stopped", "started"]


def test_a_function_whose_request_was_approved_is_one_step(story):
    story.node("model", "m")
    check = story.call("tool", "save", "m", via="reply", digest="d", status="done")
    story.add("approval.approved", approval=1, call=check, by="ada")
    story.node("store", "s")
    story.call("tool", "save", "s", via="function", digest="d")
    (row,) = (row for row in story.rows() if row.kind == "tool")
    assert (names([row.parent]), row.step.decision, row.step.facts["by"]) == (["store"], "approved", "ada")


def test_a_question_stays_with_its_call_once_retention_has_deleted_the_arguments(client, operator, story):
    task, args = story.task, {"amount": 5}
    asked = task.calls.create(key="question", place="p", kind="question", name="batched")
    approval = task.approvals.create(call=asked, shape="batched", tool="pay", args=args, status="approved")
    story.add("approval.approved", approval=approval.pk, call=asked.pk, tool="pay", args=args, by="ada")
    story.call("tool", "pay", "q", digest=digest("pay", args))
    delete_payloads([task.thread_id])
    client.force_login(operator)
    text = page_text(client.get(f"/admin/tasks/{task.pk}/steps/"))
    assert (text.count("pay"), "ada Approved" in text) == (1, True)


def test_every_event_leads_to_the_details_of_its_step(client, operator, story):
    story.add("task.queued", by="ada")
    story.node("work", "p")
    story.add("custom", place="p", data="Half way")
    story.model("p")
    client.force_login(operator)
    pages = [client.get(f"/admin/tasks/{story.task.pk}/steps/details/", {"step": seq}) for seq in range(1, 7)]
    assert [page.status_code for page in pages] == [200] * 5 + [400]
    assert ("Half way" in pages[2].text, "Fine." in pages[3].text) == (True, True)


def test_a_call_that_a_grant_let_through_says_who_gave_it(client, operator, story):
    story.add("tool.started", call=story.call("tool", "pay", "p"), verdict="granted", level="L3", by="ada")
    client.force_login(operator)
    path = f"/admin/tasks/{story.task.pk}/steps/"
    assert "pay ada Allowed in advance" in page_text(client.get(path))
    assert "at L3: ada allowed this tool" in page_text(client.get(f"{path}details/?step=1"))


def test_batches_hold_each_row_once_and_cost_the_same_queries(client, operator, story, monkeypatch):
    client.force_login(operator)
    path, counts = f"/admin/tasks/{story.task.pk}/steps/", []
    for count in (2, 30):
        for _ in range(count):
            story.node("research", place := f"p{story.task.last_seq}", superstep="s")
            story.model(place, [place])
        counts.append(len(queries_of(client.get, path)))
    assert counts[0] == counts[1]

    monkeypatch.setattr(trajectory, "BATCH", 25)
    batches, start = [], "0"
    while not batches or start != "0":
        text = client.get(path, {"start": start}).text
        batches.append(re.findall('<li id="(.*?)"', text))
        start = re.search(r'data-rest="(\d+)"', text)[1]
    assert (len(batches), [*chain(*batches)]) == (3, [row.id for row in story.rows()])


def test_a_viewer_reads_nothing_personal_in_the_tree(client, viewer, story):
    for n in range(2):
        story.node("research", f"p{n}", superstep="s")
        story.model(f"p{n}", [f"Write to ada{n}@example.com"], reply="Wrote to ada@example.com")
    story.add("node.failed", node="research", place="p1", error="No ada@example.com")
    story.add("task.failed", detail="No ada@example.com")
    Task.objects.update(status="failed")
    client.force_login(viewer)
    text = page_text(client.get(f"/admin/tasks/{story.task.pk}/steps/"))
    assert ("example.com" in text, text.count("[e-mail]")) == (False, 6)


@pytest.mark.parametrize(
    ("node", "name"),
    [
        ("TodoListMiddleware.after_model", "To-do list, after the model"),
        ("PIIMiddleware[email].before_model", "Check for personal data (email), before the model"),
        ("HTTPAuditMiddleware.before_agent", "HTTP audit, at the start"),
        ("log_reply.after_agent", "Log reply, at the end"),
        ("Middleware.after_model", "Middleware, after the model"),
        ("billing.refund", "billing.refund"),
    ],
)
def test_middleware_has_plain_names(node, name):
    assert plain_name(node) == name
