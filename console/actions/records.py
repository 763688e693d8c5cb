"""What a shadow task is answered from."""

from console.models import Call, Recording, Task


def recorded_calls(task: Task, **alike: str) -> list[Call]:
    """The settled calls of the task's origin, or of the case that it runs."""
    if task.origin_id:
        rows = Call.objects.filter(task=task.origin_id, **alike).exclude(place="")
        return [row for row in rows if row.settled]
    if not task.background:
        return []
    copies = Recording.objects.filter(case__attempts__task=task, **alike)
    return [Call(**columns) for columns in copies.values(*Recording.COPIED)]
