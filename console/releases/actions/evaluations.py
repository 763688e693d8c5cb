"""Runs a set of cases on a candidate and on the version in service, as background shadow tasks."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from console.actions import wakeups
from console.actions.agents.locks import lock_agent
from console.actions.audit import audit
from console.actions.periodic_jobs import process_each
from console.actions.tasks.attachments import attachments_of, link_attachments
from console.actions.tasks.submissions import enqueue_new_task
from console.db import clock
from console.db.short_transactions import short_transaction
from console.errors import Conflict, Invalid
from console.models import Attempt, CaseSet, Evaluation, Task, Thread, Version
from console.models.level import level_in_force
from console.policy.levels import Level
from console.policy.lifecycle import ENDED, Reason, Status
from console.policy.roles import Verb
from console.protocol.causes import because
from console.protocol.values import sanitize_text, to_masked_json
from console.queries.access import SYSTEM, Actor, require
from console.queries.references import require_not_archived
from console.releases.actions.cases import lock_set
from console.releases.actions.mirrors import cancel_background_tasks
from console.releases.queries import reports
from console.releases.queries.task_results import conduct_of, prepend_history
from console.releases.rules import grading
from console.releases.rules.cases import Checks

# A dedicated user, so that nobody's memories or quota affect a result. It cannot sign in, and real
# user names cannot contain parentheses.
REQUESTER_USERNAME = "(evaluations)"
MAX_IN_FLIGHT = 40
_MAX_JUDGE_CHARS = 20_000  # Characters of each part that the judge is shown.
_INFRASTRUCTURE_FAILURES = (Reason.PROVIDER_ERROR, Reason.TIMEOUT, Reason.WORKER_LOST, Reason.AGENT_CHANGED)


@transaction.atomic
def evaluate(version: Version, *, actor: Actor, set_names: Sequence[str] = ()) -> list[Evaluation]:
    """Start one run per named set, or for all sets. An identical run in progress is reused."""
    require(actor, Verb.RELEASE)
    require_not_archived(lock_agent(version.agent_id))
    sets = {each.name: each for each in version.agent.sets.filter(size__gt=0).order_by("pk")}
    if not sets:
        raise Conflict(_("“%(agent)s” has no cases. Add or import some first.") % {"agent": version.agent})
    if missing := [name for name in set_names if name not in sets]:
        known = ", ".join(sets)
        raise Invalid(
            _("No set “%(missing)s” has cases. These do: %(known)s.")
            % {"missing": sanitize_text(missing[0])[:200], "known": known},
            field="sets",
        )
    wanted = [each for name, each in sets.items() if name in set_names or not set_names]
    return [_start_evaluation(version, lock_set(each), actor) for each in wanted]


def _start_evaluation(version: Version, case_set: CaseSet, actor: Actor) -> Evaluation:
    baseline = case_set.agent.version if case_set.agent.version_id != version.pk else None
    fields = {"candidate": version, "baseline": baseline, "revision": case_set.revision}
    if running := case_set.evaluations.filter(status=Evaluation.Status.RUNNING, **fields).first():
        return running
    sides = (False, True) if baseline else (True,)
    run = case_set.evaluations.create(
        total=case_set.size * len(sides), started_by=actor.username, started_at=clock.now(), **fields
    )
    # A case's two attempts are adjacent, so that a brief provider outage hits both versions.
    Attempt.objects.bulk_create(
        Attempt(
            evaluation=run,
            number=number,
            is_candidate=side,
            case=case,
            name=case.name,
            checks=case.checks,
            model_labelled=case.model_labelled,
        )
        for number, case in enumerate(case_set.cases.defer("input", "history"), 1)
        for side in sides
    )
    audit(
        "evaluation.started", version, actor=actor, set=case_set.name, cases=case_set.size, evaluation=run.pk
    )
    wakeups.console_changed()
    return run


def cancel_evaluation(run: Evaluation, *, actor: Actor) -> None:
    require(actor, Verb.RELEASE)
    if not _apply_if_running(run, lambda locked: _cancel(locked, actor)):
        raise Conflict(_("This evaluation has ended already."))


def waits_for_level(run: Evaluation) -> bool:
    return run.running and level_in_force(run.set.agent) == Level.L1


def advance_evaluations() -> None:
    process_each(Evaluation.objects.filter(status=Evaluation.Status.RUNNING).order_by("id"), _advance)


def _advance(run: Evaluation) -> None:
    ungraded = run.attempts.filter(passed=None)
    ready = ungraded.filter(Q(judge=None) | Q(judge__status__in=ENDED), task__status__in=ENDED)
    _for_each_attempt(run, ready, _grade_attempt)
    free_slots = MAX_IN_FLIGHT - ungraded.exclude(task=None).count()
    if free_slots > 0 and not waits_for_level(run):
        _for_each_attempt(run, ungraded.filter(task=None), _submit_attempt, free_slots)
    if not ungraded.exists():
        _apply_if_running(run, _finish)


def _for_each_attempt(
    run: Evaluation, attempts: Any, step: Callable[[Evaluation, Attempt], None], limit: int | None = None
) -> None:
    """Use one transaction per attempt, since on SQLite it blocks the writes of live tasks."""
    for pk in list(attempts.values_list("pk", flat=True)[:limit]):

        def if_still_due(locked: Evaluation, pk: int = pk) -> None:
            if attempt := attempts.filter(pk=pk).first():
                step(locked, attempt)

        _apply_if_running(run, if_still_due)


def _apply_if_running(run: Evaluation, step: Callable[[Evaluation], None]) -> bool:
    with short_transaction():
        rows = Evaluation.objects.select_for_update(of=["self"], no_key=True).select_related("set__agent")
        if locked := rows.filter(pk=run.pk, status=Evaluation.Status.RUNNING).first():
            step(locked)
        return locked is not None


def _submit_attempt(run: Evaluation, attempt: Attempt) -> None:
    case = attempt.case
    assert case is not None  # A case cannot be removed while its set is being run.
    version = run.candidate_id if attempt.is_candidate else run.baseline_id
    attempt.task = _queue_task(
        run,
        prepend_history(case.history, case.input),
        attempt.name,
        case.user,
        version_id=version,
        **case.settings_columns(),
    )
    link_attachments(attachments_of(case=case), thread_id=attempt.task.thread_id)
    attempt.save(update_fields=["task"])


def _queue_task(run: Evaluation, graph_input: Any, title: str, user: str, **fields: Any) -> Task:
    user_defaults = {"is_active": False, "password": make_password(None)}
    owner = {
        "agent": run.set.agent,
        "requester": User.objects.get_or_create(user_defaults, username=REQUESTER_USERNAME)[0],
        "user": user,
    }
    task = Task(
        thread=Thread.objects.create(**owner, created_at=clock.now()),
        number=1,
        mode=Task.Mode.SHADOW,
        background=True,
        input=graph_input,
        title=title[:200],
        **owner | fields,
    )
    enqueue_new_task(task, by=run.started_by)
    return task


def _grade_attempt(run: Evaluation, attempt: Attempt) -> None:
    task, judge, checks = attempt.task, attempt.judge, Checks.model_validate(attempt.checks)
    assert task is not None
    tasks = [task, judge] if judge else [task]
    if any(each.stop_reason == Reason.CANCELLED for each in tasks):
        # Otherwise, cancelling the baseline's tasks would let any candidate pass.
        return _cancel(run, SYSTEM, reason=f"Its task {tasks[-1].short_id} was cancelled.")
    conduct, judgement = conduct_of(task), None
    if judge:
        failed = judge.status != Status.SUCCEEDED
        judgement = (
            grading.Judgement(None, judge.stop_detail) if failed else grading.parse_judgement(judge.answer)
        )
    elif checks.judge and conduct.outcome == checks.outcome:
        prompt = {"messages": _judge_messages(checks.judge, task, conduct)}
        attempt.judge = _queue_task(run, prompt, f"Judge: {attempt.name}", task.user, graph=Task.JUDGE)
        return attempt.save(update_fields=["judge"])
    attempt.marks, faults = grading.grade(checks, conduct, judgement)
    attempt.passed, attempt.faults, attempt.score = (
        not faults,
        to_masked_json(faults),
        judgement.score if judgement else None,
    )
    attempt.unanswered = any(each.stop_reason in _INFRASTRUCTURE_FAILURES for each in tasks) or bool(
        judgement and judgement.score is None
    )
    attempt.cost, attempt.tokens, attempt.seconds = (
        conduct.used["max_cost"],
        task.tokens,
        task.running_seconds,
    )
    attempt.save()
    run.done += 1
    run.save(update_fields=["done"])
    wakeups.console_changed()


def _judge_messages(criterion: str, task: Task, conduct: grading.TaskResult) -> list[dict[str, str]]:
    def truncate(value: Any) -> Any:
        text = json.dumps(value, ensure_ascii=False)
        return value if len(text) <= _MAX_JUDGE_CHARS else f"{text[:_MAX_JUDGE_CHARS]}… [cut]"

    parts = {
        "request": task.input,
        "tool_calls": [*map(str, conduct.calls)],
        "answer": conduct.answer or conduct.output,
    }
    material = {"criterion": criterion} | {name: truncate(value) for name, value in parts.items()}
    return [
        {"role": "system", "content": grading.JUDGE_PROMPT},
        {"role": "user", "content": json.dumps(material, ensure_ascii=False)},
    ]


def _finish(run: Evaluation) -> None:
    run.figures, run.faults = reports.summarize(run)
    verdict = "blocks promotion" if run.faults else "passed" if run.baseline_id else "nothing to compare with"
    _end(run, Evaluation.Status.FINISHED, SYSTEM, verdict=verdict, reason=" ".join(run.faults))


def _cancel(run: Evaluation, actor: Actor, **facts: str) -> None:
    _end(run, Evaluation.Status.CANCELLED, actor, **facts)
    pairs = run.attempts.filter(passed=None).exclude(task=None).values_list("task", "judge")
    cancel_background_tasks([pk for pair in pairs for pk in pair], because("evaluation_cancelled"))


def _end(run: Evaluation, status: str, actor: Actor, **facts: str) -> None:
    run.status, run.ended_at = status, clock.now()
    run.save()
    audit(f"evaluation.{status}", run.candidate, actor=actor, set=run.set.name, evaluation=run.pk, **facts)
    wakeups.console_changed()
