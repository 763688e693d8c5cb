"""Display labels for stored values."""

from typing import Any

from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from console.policy.levels import Level, Risk
from console.policy.lifecycle import Reason, Status
from console.policy.roles import Role
from console.protocol.records import DIRECT, Via

# Each value's label, and the tone in which it is drawn.
BADGES = {
    "L3": (_("L3 automatic"), "good"),
    "L2": (_("L2 supervised"), "warn"),
    "L1": (_("L1 off"), "bad"),
    "queued": (_("Queued"), "plain"),
    "running": (_("Running"), "busy"),
    "waiting": (_("Waiting"), "warn"),
    "held": (_("Held"), "warn"),
    "manual": (_("Manual"), "warn"),
    "succeeded": (_("Succeeded"), "good"),
    "failed": (_("Failed"), "bad"),
    "cancelled": (_("Cancelled"), "plain"),
    "live": (_("Live"), "plain"),
    "shadow": (_("Shadow"), "busy"),
    "replay": (_("Replay"), "busy"),
    "background": (_("Background"), "plain"),
    "pending": (_("Pending"), "warn"),
    "approved": (_("Approved"), "good"),
    "edited": (_("Edited and approved"), "good"),
    "rejected": (_("Rejected"), "bad"),
    "responded": (_("Answered"), "good"),
    "expired": (_("Expired"), "bad"),
    "voted": (_("Approved in part"), "warn"),
    "revised": (_("Edited; needs more approval"), "warn"),
    "escalated": (_("Escalated"), "warn"),
    "done": (_("Done"), "good"),
    "answered": (_("Answered"), "good"),
    "read": (_("Read"), "plain"),
    "write": (_("Write"), "busy"),
    "risky": (_("Risky"), "warn"),
    "replaced": (_("Replaced"), "plain"),
    "forbidden": (_("Forbidden"), "bad"),
    "started": (_("Running"), "busy"),
    "slow": (_("Still working"), "busy"),
    "retrying": (_("Retrying"), "warn"),
    "finished": (_("Done"), "good"),
    "resumed": (_("Running"), "busy"),
    "paused": (_("Paused"), "plain"),
    "suspended": (_("Paused"), "plain"),
    "refused": (_("Refused"), "bad"),
    "requested": (_("Asks a person"), "warn"),
    "in_doubt": (_("In doubt"), "bad"),
    "lost": (_("Worker lost"), "bad"),
    "replayed": (_("Replayed"), "plain"),
    "recorded": (_("Recorded result"), "plain"),
    "not_performed": (_("Not performed"), "warn"),
    "differs": (_("Differs"), "warn"),
}

# The ways in which a step can differ between two tasks.
ASPECTS = {
    "path": _("path"),
    "model": _("model"),
    "prompt": _("prompt"),
    "reply": _("reply"),
    "arguments": _("arguments"),
    "result": _("result"),
    "outcome": _("outcome"),
}

STOP_REASONS = {
    Reason.LEVEL_OFF.value: _("Level L1"),
    Reason.PAUSED.value: _("Paused"),
    Reason.HANDED_OVER.value: _("Handed over"),
    Reason.CANCELLED.value: _("Cancelled"),
    Reason.INTERRUPTED.value: _("Stopped by its client"),
    Reason.REJECTED.value: _("Rejected"),
    Reason.BUDGET_EXCEEDED.value: _("Budget exceeded"),
    Reason.STEP_LIMIT.value: _("Step limit"),
    Reason.LOOP_DETECTED.value: _("Loop detected"),
    Reason.TIMEOUT.value: _("Time-out"),
    Reason.PROVIDER_ERROR.value: _("Provider error"),
    Reason.RATE_LIMITED.value: _("Rate limit"),
    Reason.QUOTA_EXCEEDED.value: _("Cool-down"),
    Reason.NO_PRICE.value: _("No price"),
    Reason.LENGTH.value: _("Reply cut off"),
    Reason.CONTENT_FILTER.value: _("Content filter"),
    Reason.GAVE_UP.value: _("Gave up"),
    Reason.REPLAY_DIVERGED.value: _("Replay diverged"),
    Reason.AGENT_CHANGED.value: _("Agent changed"),
    Reason.WORKER_LOST.value: _("Worker lost"),
    Reason.ERROR.value: _("Error"),
}

# The `limit` of a `limit.applied` event.
LIMITS = {
    "quota": _("Quota"),
    "provider": _("Rate limit"),
    "fallback": _("Fallback"),
    "loop": _("Loop guard"),
    "memory": _("Memory"),
    "cost": _("Money budget"),
    "runner": _("Runner"),
    "stream": _("Stream"),
}

LEVEL_EFFECTS = {
    Level.L3.value: _("Agents read and write on their own. Risky actions ask first."),
    Level.L2.value: _("Agents read on their own. Every action asks first."),
    Level.L1.value: _("Agents stop at their next call. New tasks go to the manual queue."),
}

RISK_EFFECTS = {
    Risk.READ.value: _("changes nothing; never asks"),
    Risk.WRITE.value: _("runs at L3, asks at L2"),
    Risk.RISKY.value: _("always asks"),
    Risk.FORBIDDEN.value: _("never runs"),
}

# The groups of the rules table: each one's title, and what holds for a row that has no class.
RULE_GROUPS = {
    "tool": (
        _("Tools"),
        _(
            "An unclassed tool counts as risky. A tool's class covers all that its code does, "
            "including the unclassed tools that it calls: those do not ask."
        ),
    ),
    "direct": (
        _("Requests, commands and mail"),
        _(
            "What a node's own code sends or runs. GET, HEAD and OPTIONS start as read. "
            "Anything else asks until it is classed."
        ),
    ),
    "provider": (
        _("Provider-side tools"),
        _(
            "The model's provider runs these. Search and the like start as read. "
            "Any other asks until it is classed. In shadow, only reads are offered."
        ),
    ),
    "function": (
        _("Functions"),
        _(
            "Plain functions that are offered to a model. Without a class one runs freely, "
            "and its requests and writes count as its node's."
        ),
    ),
    "node": (
        _("Nodes"),
        _(
            "An unclassed node runs freely, but asks before it writes to a database or a file. Read lets it "
            "write unasked, also in shadow. Write or Risky makes the whole node one action, which covers its "
            "unclassed requests and commands."
        ),
    ),
}

TOUCH_CATEGORIES = {
    "host": _("Host"),
    "graph": _("Remote graph"),
    "command": _("Command"),
    "mail": _("Mail"),
    "sql": _("Database"),
    "file": _("Files"),
    "provider": _("Provider-side tool"),
    "other": _("Other"),
}

# By a pattern for the `name` of a touch that is outside the gates.
OUTSIDE_PLACES = {
    "at import, or in no task": _("at import, or in no task"),
    "while a graph is built": _("while a graph is built"),
    "between the steps of a task": _("between the steps of a task"),
    "loaded by the project": _("loaded by the project"),
    "in the node (?P<node>.*)": _("in the node %(node)s"),
    "after the node (?P<node>.*) had returned": _("after the node %(node)s had returned"),
}

APP_NOT_SERVED = _("The routes and middleware of http.app are not served. Run that app on its own.")
NEVER_GOVERNED = _(
    "The gates can never see what is done through raw sockets or through clients other than the governed ones, "
    "by C libraries or forked processes, by code at import or in a graph's factory, or by an SQL function "
    "inside a SELECT."
)

# The title of an action's approval, while it is pending and afterwards.
ACTION_TITLES: dict[str, tuple[Any, Any]] = {
    Via.TOOL: (_("{agent} wants to run {name}"), _("{agent} asked to run {name}")),
    Via.HTTP: (_("{agent} wants to send {name}"), _("{agent} asked to send {name}")),
    Via.COMMAND: (_("{agent} wants to run the command {name}"), _("{agent} asked to run the command {name}")),
    Via.MAIL: (
        _("{agent} wants to send a mail through {name}"),
        _("{agent} asked to send a mail through {name}"),
    ),
    Via.GRAPH: (_("{agent} wants to run the graph {name}"), _("{agent} asked to run the graph {name}")),
    Via.PROVIDER: (
        _("{agent} wants to let the model's provider use {name}"),
        _("{agent} asked to let the model's provider use {name}"),
    ),
    Via.WRITE: (
        _("{agent} wants to write data in the node {name}"),
        _("{agent} asked to write data in the node {name}"),
    ),
}

# The arguments of requests, commands, mail, provider-side tools and a node's writes.
ARGUMENTS = {
    "url": _("Address"),
    "path": _("Path"),
    "query": _("Query"),
    "headers": _("Headers"),
    "body": _("Body"),
    "body_start": _("Start of the body"),
    "body_summary": _("Whole body"),
    "command": _("Command"),
    "folder": _("Folder"),
    "input": _("Input"),
    "input_start": _("Start of the input"),
    "input_summary": _("Whole input"),
    "to": pgettext_lazy("mail", "To"),
    "sender": pgettext_lazy("mail", "From"),
    "subject": pgettext_lazy("mail", "Subject"),
    "attachments": _("Attachments"),
    "tool": _("Tool"),
    "arguments": _("Arguments"),
    "request": _("Last message to the model"),
    "sql": _("Statement"),
    "parameters": _("Parameters"),
    "database": _("Database"),
    "file": _("File"),
    "operation": _("Operation"),
}

# What a call without a tool is. A tool's description is its own.
DESCRIPTIONS: dict[str, Any] = {
    Via.HTTP: _("A request that a node sends without a tool."),
    Via.GRAPH: _("A run of a graph on another LangGraph server."),
    Via.COMMAND: _("A command that a node runs without a tool."),
    Via.MAIL: _("A mail that a node sends without a tool."),
    Via.WRITE: _(
        "This node writes to a database or a file by itself. An approval covers all such writes until the node returns."
    ),
}

# What Respond asks for, and what it does, where that differs from a tool's.
RESPONSES: dict[str, tuple[Any, Any]] = {
    Via.HTTP: (
        _("The body of the response"),
        _('The node gets a 200 response with this JSON. Plain text arrives as {"message": "…"}.'),
    ),
    Via.GRAPH: (
        _("The graph's output"),
        _("The node gets this JSON as the graph's output, or this text as its reply."),
    ),
    Via.COMMAND: (_("The command's output"), _("The node gets this as the output, with exit code 0.")),
    Via.MAIL: (_("A note for the record"), _("The node goes on as if the server had accepted the mail.")),
    Via.PROVIDER: (_("The model's reply"), _("The agent goes on with this as the model's reply.")),
    Via.REPLY: (_("What to tell the agent"), _("This text replaces the request in the model's reply.")),
    Via.FUNCTION: (_("What to tell the agent"), _("The graph gets this text in its place.")),
    Via.WRITE: (
        _("The node's update to the state, as a JSON object (optional)"),
        _("The rest of the node is skipped, and the task goes on with this update."),
    ),
}

# What Reject does, where that differs from a tool's and does not simply end the task.
REJECTIONS: dict[str, Any] = {
    **dict.fromkeys(
        DIRECT, _("A rejection raises an error in the node, which ends the task unless its code handles it.")
    ),
    Via.PROVIDER: _("The provider is told of the rejection, or the model goes on without this tool."),
    Via.REPLY: _("The reason replaces the request in the model's reply, and the task goes on."),
    Via.FUNCTION: _("The graph gets the reason in its place, and goes on."),
}

# Conditions that the editor of rules on arguments gives as examples.
CONDITION_EXAMPLES: dict[str, tuple[str, ...]] = {
    Via.TOOL: (
        'amount <= 50 and currency in ["USD", "EUR"]',
        'not endswith(lower(to), "@example.com")',
        'len(items) > 10 or customer["tier"] == "new"',
    ),
    Via.HTTP: ('path == "/refunds" and body["amount"] <= 50', 'startswith(path, "/search/")'),
    Via.GRAPH: ('input["amount"] <= 50',),
    Via.COMMAND: ('command == "git status"', 'arguments[0] == "push"'),
    Via.MAIL: ('to == ["team@example.com"]', "len(to) > 10"),
    Via.PROVIDER: ('tool == "refund" and arguments["amount"] <= 50',),
}

RULE_EFFECTS = {"run": _("runs at L3 without asking"), "ask": _("asks"), "refuse": _("is refused")}

APPROVAL_KINDS = {
    "action": _("Action"),
    "in_doubt": _("In doubt"),
    "question": _("Question"),
    "budget": _("Budget"),
}

# Shown for a task that has no `stop_detail`.
STATUS_SENTENCES = {
    Status.QUEUED.value: _("Waiting for a worker."),
    Status.RUNNING.value: _("The agent is working."),
    Status.WAITING.value: _("It goes on once a person has decided."),
    Status.SUCCEEDED.value: _("The task is done."),
}


ROLES = {
    Role.VIEWER.value: _("Viewer: sees everything, changes nothing"),
    Role.REQUESTER.value: _("Requester: starts tasks, and sees only their own"),
    Role.SERVICE.value: _("Service: a backend that starts tasks for its end users, and sees only those"),
    Role.OPERATOR.value: _("Operator: starts and steers tasks, decides approvals, changes the level"),
    Role.ADMIN.value: _("Admin: an operator who also configures agents, tools and users"),
}


def action_title(via: str, name: str, *, pending: bool) -> tuple[str, str]:
    """Return a text with the fields `agent` and `name`, and as much of the call's name as it does not say itself."""
    present, past = ACTION_TITLES.get(via, ACTION_TITLES[Via.TOOL])
    says_first_word = via in (Via.COMMAND, Via.MAIL, Via.GRAPH)
    return str(present if pending else past), name.partition(" ")[2] if says_first_word else name


def describe_difference(aspects: list[str], left: str, right: str) -> str:
    """Describe how two aligned steps differ. `left` and `right` are their names; either may be empty."""
    names = {"left": left, "right": right, "aspects": ", ".join(str(ASPECTS[each]) for each in aspects)}
    if aspects != ["path"]:
        return _("“%(right)s” differs in its %(aspects)s.") % names
    if left and right:
        return _("“%(right)s” runs in place of “%(left)s”.") % names
    return (_("“%(left)s” is left out.") if left else _("“%(right)s” is an extra step.")) % names
