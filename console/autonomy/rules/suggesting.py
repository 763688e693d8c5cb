"""The class that a tool's evidence suggests. Where the evidence is thin or divided, the class that asks."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from django.utils.translation import gettext as _

from console.policy.levels import Risk
from console.policy.personal_data import split_words

_READS = {
    *("get", "list", "search", "read", "fetch", "find", "lookup", "look", "retrieve", "describe", "view"),
    *("show", "count", "calculate", "think", "reflect", "reflection", "ls", "glob", "grep"),
}
_ACTS = {
    *("add", "append", "apply", "approve", "archive", "assign", "buy", "cancel", "clear", "close", "create"),
    *("delete", "deploy", "destroy", "disable", "drop", "edit", "enable", "eval", "exec", "execute"),
    *("forward", "insert", "kill", "modify", "move", "notify", "pay", "publish", "purge", "push", "put"),
    *("remove", "rename", "replace", "reset", "restart", "revoke", "save", "sell", "send", "stop", "submit"),
    *("truncate", "update", "upload", "upsert", "wipe", "write"),
}
# In "get_refund" such a word is a thing, and in "refund_order" a deed.
_ACTS_OR_THINGS = {
    *("book", "call", "charge", "commit", "email", "grant", "invite", "mark", "merge", "patch", "post"),
    *("refund", "reply", "run", "schedule", "set", "share", "shell", "sql", "start", "transfer"),
}
_JOINS = {"and", "or", "then"}
_STRICTNESS = [Risk.READ, Risk.WRITE, Risk.RISKY, Risk.FORBIDDEN]


@dataclass(frozen=True)
class Evidence:
    name: str
    description: str
    hints: Mapping[str, bool]  # Its MCP server's: `read_only` and `destructive`.
    writes: Collection[str]  # What it was seen to reach in a way that may change something.
    runs: int
    is_opaque: bool  # What it does cannot be seen, as with an MCP server.
    classes_elsewhere: Collection[str]  # Of the same tool, in other agents.


@dataclass(frozen=True)
class Suggestion:
    risk: Risk
    why: str


def suggest(evidence: Evidence) -> Suggestion:
    if evidence.classes_elsewhere:
        risk = max(map(Risk, evidence.classes_elsewhere), key=_STRICTNESS.index)
        return Suggestion(risk, _("Another agent has the same tool, in this class."))
    if evidence.hints.get("destructive") and not evidence.hints.get("read_only"):
        return Suggestion(Risk.RISKY, _("Its MCP server says that it may destroy data."))
    words = [word.lower() for word in split_words(evidence.name)]
    opening = re.findall(r"[a-z]+", evidence.description[:100].lower().removeprefix("call this"))[:5]
    leads_with_read = not _READS.isdisjoint(words[:1]) and _JOINS.isdisjoint(words)
    verbs = [
        *words[: 1 if leads_with_read else None],
        *opening[:1],
        *(word.removesuffix("s") for word in opening[:1]),
    ]
    acts = not (_ACTS.isdisjoint(words) and (_ACTS | _ACTS_OR_THINGS).isdisjoint(verbs))
    # A search is often named after its service, and its description then says what it is.
    is_search = words[1:] == ["search"] and any(word.startswith("search") for word in opening)
    reads = not acts and (leads_with_read or is_search)
    if evidence.writes:
        if reads and all(target.startswith("POST ") for target in evidence.writes):
            why = _("It is named like a read, but sends a POST. Choose Read if that only searches.")
            return Suggestion(Risk.WRITE, why)
        return Suggestion(Risk.RISKY, _("It was seen to do something that may change data."))
    if evidence.hints.get("read_only") and not acts:
        return Suggestion(Risk.READ, _("Its MCP server says that it only reads."))
    if evidence.hints.get("read_only") is False:
        if evidence.hints.get("destructive") is False and not acts:
            return Suggestion(Risk.WRITE, _("Its MCP server says that it changes data, but destroys none."))
        return Suggestion(Risk.RISKY, _("Its MCP server says that it changes data."))
    if acts:
        return Suggestion(Risk.RISKY, _("Its name or its description says that it acts."))
    has_touched_nothing = evidence.runs > 0 and not evidence.is_opaque
    if reads and has_touched_nothing:
        return Suggestion(Risk.READ, _("It is named like a read, and was not seen to change anything."))
    if reads:
        return Suggestion(Risk.READ, _("It is named like a read. Nothing else speaks for that yet."))
    if has_touched_nothing:
        return Suggestion(
            Risk.WRITE, _("It was not seen to change anything, but its name does not say that it only reads.")
        )
    return Suggestion(Risk.RISKY, _("Nothing shows that it is harmless."))
