"""What has come in the way of a run: its runner or worker, changed code, or a replay's recording."""

from django.utils.translation import gettext_lazy as _

SENTENCES = {
    # Workers and runners
    "worker_kept_dying": _("Its worker died %(count)s times in a row, with no progress in between."),
    "runner_kept_crashing": _(
        "Its runner crashed %(count)s times in a row, with no progress in between. It %(how)s."
    ),
    "runner_replaced": _("Its runner %(how)s. When the task goes on, it gets another."),
    "runner_isolated": _("Its runner %(how)s. When the task goes on, it gets a runner of its own."),
    "runner_held_up": _(
        "Its runner is stuck, most likely in this task's current step. Other tasks use another."
    ),
    "runner_not_started": _("It needs a runner of its own, which did not start, and will be tried again."),
    "no_graph": _("The worker has no working graph for this agent: %(problem)s"),
    "check_graphs": _("check AGENTOPS_GRAPHS"),
    "message_unreadable": _("The runner could not read a message: %(problem)s"),
    "settings_unreadable": _("The task's settings cannot be read."),
    "step_not_recorded": _("A step could not be recorded."),
    "output_not_recorded": _("The graph's output could not be recorded."),
    "result_lost": _("%(tool)s ran, but its result is lost."),
    # How a runner has ended. Each completes "Its runner …".
    "exited": _("exited with code %(status)s"),
    "signalled": _("was ended by a signal (%(signal)s)"),
    "stopped_answering": _("stopped answering"),
    "stopped_with_worker": _("was stopped with its worker"),
    "not_needed": _("is not needed"),
    "wrong_graphs": _("did not report the graphs that it was given"),
    "slow_to_load": _("did not load the graphs within %(seconds)s s"),
    "killed_for_memory": _("was killed for using more than %(megabytes)s MB of memory"),
    "killed_when_stuck": _("was killed because it was stuck"),
    "killed_when_overdue": _("was killed because code that was out of time kept it blocked"),
    "killed_when_silent": _("was killed after it had not answered for %(seconds)s s"),
    "killed_for_protocol": _("was killed for breaking the protocol (%(error)s)"),
    "killed_after_error": _("was killed after an error in its worker (%(error)s)"),
    "not_killed": _("failed but could not be killed (process %(pid)s may still act)"),
    # Why a waiting run was let go
    "worker_stopped": _("Its worker has stopped."),
    "worker_done_with_it": _("Its worker will not run it again."),
    "too_many_kept": _("Its worker keeps at most %(limit)s runs."),
    "kept_too_long": _("It has waited for more than %(seconds)s s."),
    "runner_retired": _("Its runner was replaced, as when the project's code is reloaded."),
    "runner_stopped": _("Its runner has stopped."),
    "runner_stuck": _("Its runner is stuck."),
    "stopped_waiting": _("Its own code stopped waiting."),
    "given_up": _("It was given up."),
    "node_reclassed": _("A node's class has changed."),
    "function_classed": _("A function has been classed."),
    # A step that runs again
    "step_gone": _("The agent's code changed while the task waited: its step “%(node)s” is gone."),
    "join_changed": _(
        "The agent's code changed while the task waited: the steps that lead to “%(node)s” are no longer the same."
    ),
    "schema_changed": _(
        "The arguments or defaults of %(tool)s changed after it was approved, so it did not run."
    ),
    "branches_ambiguous": _("When the step “%(node)s” ran again, its branches could not be told apart."),
    "approved_call_not_made": _("%(tool)s was approved, but when its step ran again it made no such call."),
    "called_differently": _(
        "When the step “%(node)s” ran again, it called %(tool)s in a new way, and not %(recorded)s as recorded. "
        "Does it make up an argument, such as a random id or the time?"
    ),
    "blocks_loop": _(
        "The step could not wait where it was, since the call blocks the event loop. "
        "Class the call so that it need not ask, await it, or define the node with `def`."
    ),
    "classed_midway": _(
        "The node “%(node)s” was classed after this task had reached %(tool)s in it, "
        "so it cannot be gated from its start. To retry the task, set the node's class back."
    ),
    # Replays
    "original_deleted": _("The original task has been deleted."),
    "matches_so_far": _("The replay matches as far as the original went."),
    "other_step": _("Today's code goes to the step “%(node)s”, where the original went to “%(original)s”."),
    "extra_step": _("Today's code goes to the step “%(node)s”, where the original ended."),
    "ends_early": _("Today's code ends where the original went to “%(original)s”."),
    "extra_question": _("The step “%(node)s” asks what the original did not answer."),
    "call_left_out": _("In the step “%(node)s”, today's code does not call %(call)s."),
    "other_call": _(
        "In the step “%(node)s”, today's code calls %(call)s, where the original called %(original)s."
    ),
    "extra_call": _("In the step “%(node)s”, today's code calls %(call)s, which the original did not."),
    "call_without_result": _(
        "In the step “%(node)s”, today's code calls %(call)s, for which the original has no result."
    ),
    "a_model": _("a model"),
    "for_write": _("for %(write)s"),
    "for_classed_node": _("for an action, since that step is now classed as one"),
    "for_classed_function": _("for %(call)s as a tool, since that function now has a class"),
    "function_not_found": _(
        "The graph would now carry out %(tool)s, whose code was not found, so nothing can stand in for it."
    ),
    "prompt_length_differs": _(
        "In the step “%(node)s” the prompt differs: its number of messages was %(old)s, and is %(new)s."
    ),
    "prompt_differs": _("In the step “%(node)s” the prompt differs: %(change)s."),
    "model_differs": _("In the step “%(node)s” the model differs: %(old)s is now %(new)s."),
    "recorded_reply_used": _("The recorded reply is used."),
    "answer_differs": _("The path is the same, but the answer differs."),
}
