"""Plain names for the nodes that LangChain makes of an agent's middleware."""

import re

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

_HOOKS = {
    "before_agent": gettext_lazy("at the start"),
    "before_model": gettext_lazy("before the model"),
    "after_model": gettext_lazy("after the model"),
    "after_agent": gettext_lazy("at the end"),
}
_STOCK = {
    "HumanInTheLoopMiddleware": gettext_lazy("Approval check"),
    "TodoListMiddleware": gettext_lazy("To-do list"),
    "SummarizationMiddleware": gettext_lazy("Summary of the history"),
    "PatchToolCallsMiddleware": gettext_lazy("Repair of unanswered calls"),
    "ModelCallLimitMiddleware": gettext_lazy("Limit on model calls"),
    "ToolCallLimitMiddleware": gettext_lazy("Limit on tool calls"),
    "PIIMiddleware": gettext_lazy("Check for personal data"),
    "ShellToolMiddleware": gettext_lazy("Shell session"),
}
_NODE = re.compile(rf"(?P<owner>\w+)(?:\[(?P<option>.*)\])?\.(?P<hook>{'|'.join(_HOOKS)})")
_WORD_START = re.compile(r"_|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def is_middleware(node: str) -> bool:
    return _NODE.fullmatch(node) is not None


def plain_name(node: str) -> str:
    """`TodoListMiddleware.after_model` reads "To-do list, after the model". Other nodes keep their names."""
    if not (match := _NODE.fullmatch(node)):
        return node
    name = str(_STOCK.get(match["owner"]) or _in_words(match["owner"]))
    if match["option"]:
        name = f"{name} ({match['option']})"
    return _("%(middleware)s, %(when)s") % {"middleware": name, "when": _HOOKS[match["hook"]]}


def _in_words(identifier: str) -> str:
    words = filter(None, _WORD_START.split(identifier.removesuffix("Middleware")))
    text = " ".join(word if word.isupper() else word.lower() for word in words) or identifier
    return text[0].upper() + text[1:]
