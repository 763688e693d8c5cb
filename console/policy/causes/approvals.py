"""Why a call asks, is refused or is in doubt."""

from django.utils.translation import gettext_lazy as _

SENTENCES = {
    # Classes and rules
    "unclassed": _("Nobody has classed %(tool)s yet, so it counts as risky."),
    "risky": _("%(tool)s is classed as risky, so it always asks."),
    "write": _("%(tool)s is classed as a write."),
    "forbidden": _("%(tool)s is forbidden here."),
    "level_l2": _("The level is L2, so every action asks."),
    "node_replaced": _(
        "The classed node %(gone)s is gone, and %(node)s is new, so it may be the same step. "
        "It asks until an administrator has reviewed it."
    ),
    "rule": _("The rule “%(when)s”"),
    "rule_for_all": _("The rule for every call"),
    "rule_asks": _("%(rule)s asks about this call of %(tool)s."),
    "rule_forbids": _("%(rule)s forbids this call of %(tool)s."),
    "rule_would_run": _("%(rule)s would let it run at L3."),
    "rule_unevaluable": _("The rule “%(when)s” cannot be evaluated, so it asks: %(problem)s."),
    "spot_check": _(
        "%(rule)s would let it run, but sends %(percent)s%% of such calls to a person, as a check."
    ),
    "secret_argument": _("An argument holds one of the task's secrets, so the tool's rules cannot judge it."),
    "edited": _("%(by)s edited the arguments."),
    # Why a condition cannot be evaluated
    "no_argument": _("the call has no %(argument)s"),
    "unnamed_arguments": _("the arguments have no names"),
    "not_a_test": _("it gives neither true nor false"),
    "mixed_types": _("it compares or combines values of different kinds, such as a number and text"),
    "division_by_zero": _("it divides by zero"),
    # The task's circumstances
    "live_fork": _("This task is a live fork, so every action asks."),
    "restored_task": _("This task was restored, so every action asks."),
    "unconfirmed_answer": _(
        "The graph asked for approval in this thread, and got it from a requester, who may not approve."
    ),
    "predates_gate": _(
        "Its step first ran before such calls were recorded, so it may have been made already."
    ),
    "session_lost": _(
        "The session that it relies on was lost after it was approved, so it would run in a new one."
    ),
    # Earlier actions
    "may_repeat": _(
        "The agent's code has changed, or a part of it has started over, so it may repeat itself."
    ),
    "rewound": _("The thread has gone back to before an action, so it may repeat itself."),
    "same_action": _("This very action was already performed: approving does it again."),
    "same_tool": _("This tool has been called before."),
    "performed_before": _("Already performed: %(calls)s."),
    "refused_before": _("Refused before: %(calls)s."),
    "original_did_nothing": _("The original task performed no action."),
    "original_did_this": _("The original task already performed this very action: approving does it again."),
    "original_performed": _("The original performed: %(calls)s."),
    "other_arguments": _("Its step has run again, and the call now has other arguments (%(changes)s)."),
    "earlier_arguments_ran": _("It was already performed with the earlier ones: approving does it again."),
    "earlier_arguments_unused": _("Nothing was done with the earlier ones."),
    # A call, within a sentence
    "the_model": _("the model %(model)s"),
    "the_step": _("the step “%(node)s”"),
    "failed_call": _("%(call)s (failed)"),
    "doubted_call": _("%(call)s (in doubt)"),
    # The graph's own questions
    "graph_asks": _("The graph itself stopped to ask."),
    "server_asks": _("The tool's MCP server asks. The call is made again with your answer."),
    "breakpoint": _("The graph has a breakpoint here."),
    "middleware_asks": _("The graph's own approval middleware asks about this tool."),
    "stops_before": _("The graph stops before its step “%(node)s”."),
    "stops_after": _("The graph stops after its step “%(node)s”."),
    "stopped_in": _("The step “%(node)s” has stopped: %(value)s"),
    # A spent budget
    "doubles_defaults": _(
        "Nobody has set this limit for the agent, so it is the default. Approving doubles the task's default limits."
    ),
    "grants_budget": _("Approving gives the task its whole budget once more."),
    "rejecting_ends": _("Rejecting ends it with what it has so far."),
    # Doubt
    "started": _("%(tool)s started at %(at)s UTC on worker %(worker)s."),
    "ended_with": _("It ended with %(error)s"),
    "stopped_partway": _(
        "It was stopped partway, at a call inside it. Running it again repeats what came before."
    ),
    "failed_partway": _(
        "It failed after it had begun to write. Running it again repeats what it had written."
    ),
    "connection_broke": _("The database connection broke as it was starting."),
    "worker_left_no_result": _("Its worker stopped before it recorded a result."),
    "runner_left_no_result": _("Its runner %(how)s before it recorded a result."),
}
