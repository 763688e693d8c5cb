from typing import Any

from django import template

from console.models import Task
from console.queries.grants import covering, grants_in_force

register = template.Library()


@register.inclusion_tag("console/approvals/grants.html", takes_context=True)
def grants_of(context: template.Context, task: Task) -> dict[str, Any]:
    """List the grants that cover the task."""
    of_thread = grants_in_force(context["request"].user, task.thread_id)
    grants = of_thread.filter(covering(task))
    return {"grants": grants, "task": task, "may": context["may"]}
