from django.utils import timezone

from console.models import Approval, Call, Task, Thread
from console.queries.access import SYSTEM
from console.releases.actions import evaluations


def end_tasks(version, user, count, *, rejected=False, **fields):
    for _ in range(count):
        whose, now = {"agent": version.agent, "requester": user}, timezone.now()
        thread = Thread.objects.create(**whose)
        ended = {"status": "succeeded", "started_at": now, "ended_at": now} | fields
        task = Task.objects.create(thread=thread, number=1, input={}, version=version, **whose, **ended)
        if rejected:
            call = Call.objects.create(task=task, kind="tool")
            Approval.objects.create(task=task, call=call, kind="action", status="rejected")


def run_well(version, *names):
    evaluations.evaluate(version, actor=SYSTEM, set_names=names)
    evaluations.advance_evaluations()
    Task.objects.update(status="succeeded", answer="{}")
    evaluations.advance_evaluations()
