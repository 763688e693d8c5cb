"""Records what a runner reports about its graph's nodes and questions."""

from typing import Any

from console.actions.approvals.approval_requests import ask_question
from console.actions.ledger import entries
from console.actions.ledger.replays import stop_past_recording
from console.actions.tasks import budgets
from console.actions.tasks.transactions import record_limit
from console.models import Task
from console.policy import questions
from console.policy.causes import checked
from console.policy.lifecycle import Reason, Status, Stop, failure
from console.protocol import messages
from console.protocol.causes import because, verbatim
from console.protocol.clients import Part
from console.protocol.records import EditableState, Problem, ProblemKind
from console.protocol.values import to_masked_json
from console.server.actions.answers import answer_in_advance
from console.server.actions.progress import write_parts
from console.worker.run import Run

MAX_CUSTOM_EVENTS = 10_000  # For each task.


class Steps:
    def __init__(self, run: Run, start: messages.StartRun) -> None:
        self.run = run
        self._supersteps = {step.superstep for step in start.steps}
        self.custom_events = len(start.written)
        # Each node's facts and start, by place.
        self.open_nodes: dict[str, tuple[dict[str, Any], float]] = {}

    def park(self) -> None:
        for facts, began in reversed(self.open_nodes.values()):
            self.run.record_event(
                "node.paused", **facts, duration_ms=round((self.run.seconds - began) * 1000)
            )

    def resume(self, parked: "Steps") -> None:
        self._supersteps, self.open_nodes = parked._supersteps, parked.open_nodes
        self.custom_events = parked.custom_events
        for facts, _ in self.open_nodes.values():
            self.run.record_event("node.resumed", **facts)

    async def begin_step(self, step: messages.BeginStep) -> messages.Done:
        def check(task: Task) -> Stop | None:
            self.run.ask_for_more(task, stop := budgets.before_step(task, step.steps))
            return stop

        self.run.require_open(inside_action=True)
        if stop := await self.run.write(check):
            self.run.stop_at_gate(stop)
        return messages.Done()

    def graph_built(self, built: messages.GraphBuilt) -> None:
        self.run.enqueue(lambda task: setattr(task, "nodes", to_masked_json(built.nodes)))

    def node_started(self, started: messages.NodeStarted) -> None:
        self._supersteps.add(started.superstep)
        steps = len(self._supersteps)

        def advance(task: Task) -> None:
            if steps > task.steps:
                task.note_progress()
            # A client's task may go on from another's checkpoint, and so have written none.
            task.checkpoint = task.checkpoint or (started.checkpoint if task.client else "")
            task.node, task.steps = started.node, max(task.steps, steps)

        self.run.enqueue(advance)
        self.run.record_event("node.started", **vars(started))
        self.open_nodes[started.place] = (_facts_of(started), self.run.seconds)

    def node_ended(self, ended: messages.NodeEnded) -> None:
        self.open_nodes.pop(ended.place, None)
        facts = _facts_of(ended) | {"duration_ms": ended.duration_ms}
        own: dict[str, Any] = {
            "finished": {"next": ended.next, "changed": ended.changed},
            "failed": {"error": ended.error},
        }
        self.run.record_event(f"node.{ended.how}", **facts, **own.get(ended.how, {}))

    def interrupted(self, asked: messages.Interrupted) -> None:
        self._ask(questions.parse_interrupt(asked.value, asked.schema), asked)

    def at_breakpoint(self, asked: messages.AtBreakpoint) -> None:
        question = questions.breakpoint_at(
            asked.node, asked.side, asked.value, editable=asked.state is not None
        )
        self._ask(question, asked, asked.state)

    def custom_event(self, event: messages.CustomEvent) -> None:
        self.custom_events += 1
        if self.custom_events <= MAX_CUSTOM_EVENTS:
            self.run.record_event("custom", **vars(event))
        elif self.custom_events == MAX_CUSTOM_EVENTS + 1:
            cause = because("too_many_events", limit=f"{MAX_CUSTOM_EVENTS:,}")
            self.run.enqueue(lambda task: record_limit(task, "stream", cause))

    def stream_part(self, part: messages.StreamPart) -> None:
        if not self.run.task.client or part.kind == Part.NOTICE:
            raise ValueError("The task has no client, or the part is the console's to send.")
        self.run.enqueue_item(write_parts, (part.kind, part.namespace, part.data))
        if part.urgent:
            self.run.flush_now()

    def child_numbered(self, numbered: messages.ChildNumbered) -> None:
        self.run.enqueue(lambda task: entries.save_child(task, numbered.child))

    def counters_changed(self, changed: messages.CountersChanged) -> None:
        self.run.enqueue(lambda task: setattr(task, "counters", changed.counters))

    def attempt_forgotten(self, forgotten: messages.AttemptForgotten) -> None:
        self.run.enqueue(lambda task: entries.invalidate_place(task, forgotten.place))

    def actions_missed(self, missed: messages.ActionsMissed) -> None:
        self.run.enqueue(lambda task: entries.mark_unmatched(task, missed.calls))

    def _ask(
        self,
        question: questions.Question,
        asked: messages.Interrupted | messages.AtBreakpoint,
        state: EditableState | None = None,
    ) -> None:
        if question.shape == questions.Shape.GIVE_UP:
            return self.run.halt(
                failure(Reason.GAVE_UP, because("gave_up") + verbatim(question.requests[0].description))
            )
        where: Any = {"place": asked.place, "position": asked.position, "node": asked.node}
        interrupt = {"id": asked.id, "value": asked.value, "task": asked.top_node_id} if asked.id else None
        self.run.enqueue(lambda task: ask_question(task, question, **where, state=state, interrupt=interrupt))
        if self.run.task.client:
            self.run.enqueue(answer_in_advance)
        if question.shape == questions.Shape.HAND_OVER:
            cause = because("handed_over") + verbatim(question.requests[0].description)
            self.run.halt(Stop(Status.MANUAL, Reason.HANDED_OVER, cause))


def _facts_of(node: messages.NodeStarted | messages.NodeEnded) -> dict[str, Any]:
    return {"node": node.node, "path": node.path, "place": node.place}


def stop_for(problem: Problem, task: Task) -> Stop:
    cause = checked(problem.cause)
    if problem.kind != ProblemKind.PAST_RECORDING:
        return failure(Reason(problem.kind), cause)
    if not (task.is_replay and task.origin):
        raise ValueError("The task is no replay.")
    return stop_past_recording(task.origin, cause)
