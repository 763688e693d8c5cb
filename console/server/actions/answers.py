"""A client's answers to the graph's own questions. Each function takes a locked task."""

from contextlib import suppress
from typing import Any

from console.actions.approvals.decision_input import NO_VALUE, store_input
from console.actions.approvals.outcomes import finalize
from console.errors import Conflict, Forbidden, Invalid, Refused
from console.models import Approval, Call, Task
from console.policy.questions import Answer, Decision, Shape
from console.policy.roles import Verb
from console.protocol.values import json_equal, to_masked_json
from console.queries import rule_evaluation
from console.server import rules
from console.server.actions.checkpoints import add_to_thread
from console.server.actions.progress import client_of
from console.server.queries import checkpoints
from console.server.queries.access import Caller

_MANY = "There are several open interrupts. Give `resume` as an object with the answer to each, by its id."


class NoSuchInterrupt(Conflict):
    pass


def answer_questions(task: Task, pending: list[Approval], resume: Any, caller: Caller) -> None:
    """Pass the breakpoints, and give `resume` to the questions that it is meant for."""
    calls = [*{approval.call_id: approval.call for approval in pending}.values()]
    questions = [call for call in calls if call.name != Shape.BREAKPOINT]
    by_id = {_id_of(call): call for call in reversed(questions)}  # The tools of one node share an id.
    if rules.is_resume_map(resume) and questions:
        if unknown := resume.keys() - by_id.keys():
            raise NoSuchInterrupt(f"The interrupt {min(unknown)} is unknown, or has been answered.")
        answers = [(by_id[id], value) for id, value in resume.items()]
    elif len(by_id) > 1:
        raise Invalid(_MANY)
    else:
        answers = [(call, resume) for call in by_id.values()]
    for call, value in [*answers, *((call, None) for call in calls if call not in questions)]:
        _answer(task, call, value, caller)


def answer_in_advance(task: Task) -> None:
    """A task that takes over from another meets that one's questions in its first step, and has the answers."""
    client = client_of(task)
    if not (client.get("passes_breakpoints") or "resume" in client):
        return
    if task.checkpoint not in ("", checkpoints.newest(task.thread_id)):
        return
    caller = Caller(task.requester, task.user)
    for call in task.calls.filter(
        kind=Call.Kind.QUESTION, status=Call.Status.ASKED, name__in=rules.GRAPHS_OWN
    ):
        with suppress(Refused):  # The question then stays open.
            if call.name == Shape.BREAKPOINT:
                is_before = call.approvals.filter(args__has_key="before").exists()
                if client.get("passes_breakpoints") and is_before and call.node in task.nodes:
                    _answer(task, call, None, caller)
            elif (value := _take_answer(task, call)) is not NO_VALUE:
                _answer(task, call, value, caller)


def _take_answer(task: Task, call: Call) -> Any:
    client, asked = client_of(task), call.args["interrupt"]["value"]
    if client.get("questions") and not any(json_equal(asked, each) for each in client["questions"]):
        return NO_VALUE
    if rules.is_resume_map(client.get("resume")):
        value = client["resume"].pop(_id_of(call), NO_VALUE)
        if client["resume"]:
            return value
        del client["resume"]
        return value
    return client.pop("resume", NO_VALUE)


def _id_of(call: Call) -> str:
    return call.args["interrupt"]["id"]


def _answer(task: Task, call: Call, value: Any, caller: Caller) -> None:
    approvals = list(call.approvals.select_related("call"))
    if call.name == Shape.BREAKPOINT:
        answers = [Answer(Decision.APPROVE)]
    else:
        asked = [Answer("", each.tool) for each in approvals]
        value = rules.in_its_own_format(call.name, value, asked, [each.decisions for each in approvals])
        answers = rules.answers_in(call.name, value, asked)
    pending = [
        pair for pair in zip(approvals, answers, strict=True) if pair[0].status == Approval.Status.PENDING
    ]
    for approval, answer in pending:
        _require_may_give(task, approval, answer, caller)
        _store(approval, answer)
    for approval, answer in pending:
        if answer.decision in (Decision.APPROVE, Decision.EDIT) and not caller.may_answer(task.agent):
            # On the thread, since its checkpoints keep the answer for any later task that starts from them.
            add_to_thread(task.thread_id, "unconfirmed", [answer.tool])
        covers = answer.tool == approval.tool and _decides_alone(task, approval, caller)
        finalize(
            task, approval, Approval.STATUS_AFTER[Decision(answer.decision)], caller.account, covers=covers
        )
    if len(pending) == len(approvals) and call.name != Shape.BREAKPOINT:
        task.calls.filter(pk=call.pk).update(value=value)  # The graph gets it exactly as it was given.


def _store(approval: Approval, answer: Answer) -> None:
    """The graph judges an answer, unless its question has said what fits."""
    value = answer.value if approval.shape == Shape.VALUE else NO_VALUE
    if approval.shape in (Shape.VALUE, *rules.MIDDLEWARE) and answer.tool == approval.tool:
        store_input(approval, answer.decision, answer.args, answer.message, value)
    else:
        approval.edited_args, approval.message = to_masked_json(answer.args), answer.message
        approval.value = answer.value


def _require_may_give(task: Task, approval: Approval, answer: Answer, caller: Caller) -> None:
    if approval.shape in rules.MIDDLEWARE:
        return  # The tool's call has the gate still to pass.
    caller.require_may_answer(task.agent)
    has_terms = approval.needed > 1 or approval.groups or approval.barred
    if has_terms and answer.decision != Decision.REJECT and not _decides_alone(task, approval, caller):
        raise Forbidden("A rule names who must approve this, so it is decided in the console.")


def _decides_alone(task: Task, approval: Approval, caller: Caller) -> bool:
    """Whether the caller's approval is all that the rules ask for, with the arguments as they now are."""
    if not caller.can(Verb.DECIDE) or approval.needed > 1:
        return False
    if approval.edited_args is not None and (judged := rule_evaluation.evaluate_approval(task, approval)):
        rule = judged.rule
        if rule and (rule.approvals > 1 or rule.group or rule.not_requester):
            return False
    return not rule_evaluation.ineligibility_reason(approval, caller.account)
