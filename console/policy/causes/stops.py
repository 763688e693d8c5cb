"""Why a task has stopped, or what a limit has done to it."""

from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy

SENTENCES = {
    # People and levels
    "cancelled": _("Cancelled by %(by)s."),
    "paused": _("Paused by %(by)s."),
    "rejected": _("Rejected by %(by)s."),
    "not_decided": _("Nobody decided in time."),
    "level_l1": _("The level is L1. The task goes on when it is raised."),
    "level_was_l1": _("The level was L1, so this task is for a person to do."),
    "member_at_l1": _("The level of the team's member “%(member)s” is L1."),
    "restored": _("Restored from a backup, and paused until a person resumes it."),
    "evaluation_cancelled": _("Its evaluation was cancelled."),
    "shadow_traffic_stopped": _("Its shadow traffic was stopped."),
    "client_stopped": _("Stopped by its client."),
    "client_rolled_back": _("Rolled back by its client."),
    "client_went_on": _("Its client went on without answering its question."),
    "thread_deleted": _("Its thread was deleted."),
    # Budgets
    "over_budget": _("The task has used up its budget of %(limit)s."),
    "would_exceed": _("The task's next call would exceed its budget of %(limit)s."),
    "call_estimate": _("That call alone is estimated to need %(tokens)s."),
    "no_more_budget": _("No more was granted."),
    "model_calls": ngettext_lazy("%(count)s model call", "%(count)s model calls", "count"),
    "tokens": ngettext_lazy("%(amount)s token", "%(amount)s tokens", "count"),
    "steps": ngettext_lazy("%(count)s step", "%(count)s steps", "count"),
    "seconds": ngettext_lazy(
        "%(count)s second of running time", "%(count)s seconds of running time", "count"
    ),
    "tool_calls": ngettext_lazy("%(count)s call of %(tool)s", "%(count)s calls of %(tool)s", "count"),
    "tasks": ngettext_lazy("%(count)s task", "%(count)s tasks", "count"),
    "dollars": _("%(amount)s US dollars"),
    "unpriced_budget": _("This model's price is unknown, so the money budget cannot count it. Add a price."),
    # Quotas
    "quota_used_up": _("The daily quota of %(limit)s is used up."),
    "service_quota_used_up": _("The service's daily quota of %(limit)s is used up."),
    "spend_cap_reached": _("The agent's daily spend cap of %(limit)s is reached."),
    "cheaper_model": _("The task uses the cheaper model, %(model)s."),
    "starts_later": _("The task starts on %(day)s at 00:00 UTC, or sooner if that is raised."),
    "unpriced_cap": _("The agent's daily spend cap cannot count %(model)s, which has no price."),
    "unpriced_quota": _("The daily quota in dollars cannot count %(model)s, which has no price."),
    "add_price": _("An admin can add one under Prices, 0 for a model that is free. Then retry the task."),
    # Providers. Each fault's code is its name in `Fault`.
    "fault": _("%(fault)s."),
    "fault_with_detail": _("%(fault)s: %(detail)s"),
    "fault_rate_limit": _("The provider's rate limit was reached"),
    "fault_server": _("The provider had a server error"),
    "fault_connection": _("The provider could not be reached, or the connection broke"),
    "fault_timeout": _("The model did not answer in time"),
    "fault_malformed": _("The model wrote a tool call whose arguments are not complete JSON"),
    "fault_authentication": _("The provider refused the API key, so check the key and its permissions"),
    "fault_billing": _("The provider account is out of credit or over its quota, so check its billing"),
    "fault_context_length": _("The prompt is longer than the model's context window"),
    "fault_request": _("The provider refused the request"),
    "fault_other": _("The model call failed"),
    "will_try_again": _("The task will try again."),
    "waits_for_provider": _("The call waits for room under the limits of the provider “%(provider)s”."),
    "fallback_model": _("%(failed)s failed, so %(model)s is asked."),
    "fallback_provider": _("%(failed)s failed, so %(model)s at %(provider)s is asked."),
    "reply_cut_off": _("The model's reply was cut off at its limit of tokens."),
    "reply_filtered": _("The provider's content filter stopped the model's reply."),
    # The agent
    "gave_up": _("The agent gave up."),
    "handed_over": _("The agent handed this task over."),
    "asks_nobody": _("The graph asked a question, and this task asks nobody."),
    "looping": _("The agent is repeating its calls of %(tool)s. The model is warned."),
    "kept_looping": _("The agent kept repeating the same calls of %(tool)s."),
    "recursion_limit": _("The graph reached its own recursion limit."),
    "call_refused": _("The call of %(tool)s was refused, and was not carried out."),
    "ended_on_error": _("The task ended on an error of %(tool)s."),
    "a_tool": _("a tool"),
    "fallback_tool": _("%(failed)s failed, so %(tool)s is called in its place."),
    "fallback_missing": _("%(failed)s failed, and its fallback, %(tool)s, is not in the graph."),
    "call_not_awaited": _(
        "The graph ended without its call of %(tool)s, which was not carried out. "
        "It did not wait for the call, or its code has changed."
    ),
    "interrupted_again": _(
        "The step “%(node)s” raised NodeInterrupt again, since nothing had changed: %(value)s "
        "Retry the task, and edit the state."
    ),
    "breakpoint_without_checkpoints": _(
        "A subgraph without checkpoints has a breakpoint, so it can never go on."
    ),
    "too_many_events": _("The graph has written %(limit)s events to its stream. Later ones are dropped."),
    "write_in_shadow": _(
        "The node “%(node)s” was stopped before %(write)s, since this task must perform nothing. "
        "To have it skipped here, class it on the agent's page: as risky to be asked in live tasks, or as write "
        "to let it run there. Class it as read if its writes are harmless."
    ),
    "file_write": _("a change to the file %(file)s"),
    "sql_write": _("an SQL write (%(sql)s)"),
    # Memory
    "nothing_remembered": _("Nothing was remembered from this task."),
    "recall_failed": _("Memories could not be recalled."),
    "saving_failed": _("Memories could not be saved."),
    "saving_asks": _("Saving memories needs approval, so task %(task)s asks for it."),
}
