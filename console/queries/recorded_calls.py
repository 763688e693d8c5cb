"""The recorded calls that answer a shadow task's calls."""

from console.models import Call, Recording, Task


def find_recorded_calls(task: Task, **filters: str) -> list[Call]:
    """Return the settled calls of the task's origin, or of the evaluation case that it runs."""
    if task.origin_id:
        rows = Call.objects.filter(task=task.origin_id, **filters).exclude(place="")
        return [row for row in rows if row.settled]
    if not task.background:
        return []
    copies = Recording.objects.filter(case__attempts__task=task, **filters)
    return [Call(**columns) for columns in copies.values(*Recording.COPIED)]
