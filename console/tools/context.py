from langgraph.config import get_config

from console.protocol.keys import TASK_CONTEXT
from console.protocol.task_context import TaskContext


def current_task_context() -> TaskContext:
    return get_config()["configurable"][TASK_CONTEXT]
