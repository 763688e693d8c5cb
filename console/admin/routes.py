"""The pages under /admin/ that are not a model's list or form."""

from collections.abc import Callable

from django.http import HttpResponse

from console.admin import home, levels
from console.admin.accounts import tokens
from console.admin.agents import argument_rules, definitions, mcp_servers, providers, rules, tool_settings
from console.admin.approvals import detail as approval
from console.admin.approvals import inbox
from console.admin.operations import erasure, workers
from console.admin.tasks import comparison, manual, playback, reruns, start, task_list, trajectory
from console.admin.tasks import detail as task
from console.memory import admin as memories
from console.notifications.admin import channels, deliveries
from console.releases.admin import cases, evaluations, versions

ROUTES: list[tuple[str, Callable[..., HttpResponse], str]] = [
    ("status/", levels.status, "status"),
    ("figures/", home.figures, "figures"),
    ("level/", levels.switch, "set_level"),
    ("start/", start.start, "start"),
    ("start/submit/", start.submit, "submit"),
    ("tasks/", task_list.task_list, "tasks"),
    ("tasks/<uuid:task_id>/", task.task_page, "task"),
    ("tasks/<uuid:task_id>/steer/", task.steer, "steer"),
    ("tasks/<uuid:task_id>/continue/", start.continue_thread, "continue"),
    ("tasks/<uuid:task_id>/answer/", manual.answer, "answer"),
    ("tasks/<uuid:task_id>/steps/", trajectory.steps, "steps"),
    ("tasks/<uuid:task_id>/calls/<int:call_id>/prompt/", trajectory.prompt, "prompt"),
    ("tasks/<uuid:task_id>/play/", playback.play, "play"),
    ("tasks/<uuid:task_id>/play/step/", playback.step_panel, "play_step"),
    ("tasks/<uuid:task_id>/replay/", reruns.replay, "replay"),
    ("tasks/<uuid:task_id>/fork/", reruns.fork_page, "fork"),
    ("tasks/<uuid:task_id>/fork/submit/", reruns.fork, "submit_fork"),
    ("tasks/<uuid:task_id>/compare/", comparison.choose, "compare_with"),
    ("tasks/<uuid:task_id>/compare/<uuid:other_id>/", comparison.compare, "compare"),
    ("approvals/", inbox.inbox, "approvals"),
    ("approvals/review/", inbox.review, "review"),
    ("approvals/decide/", inbox.decide_reviewed, "decide_many"),
    ("approvals/<int:approval_id>/", approval.approval_page, "approval"),
    ("approvals/<int:approval_id>/decide/", approval.decide_approval, "decide"),
    ("manual/", manual.queue, "manual"),
    ("manual/hand-back/", manual.hand_back, "hand_back"),
    ("rules/class/", rules.set_classes, "class_rules"),
    ("console/toolrule/<int:tool_id>/rules/", argument_rules.editor, "argument_rules"),
    ("providers/<int:provider_id>/test/", providers.test_connection, "test_provider"),
    ("databases/<int:database_id>/test/", tool_settings.test_database, "test_database"),
    ("channels/<int:channel_id>/test/", channels.test_channel, "test_channel"),
    ("deliveries/<int:delivery_id>/resend/", deliveries.resend, "resend"),
    ("define/", definitions.form, "define"),
    ("define/save/", definitions.save, "save_definition"),
    ("agents/<int:agent_id>/define/", definitions.form, "redefine"),
    ("releases/", versions.index, "releases"),
    ("releases/agents/<int:agent_id>/", versions.agent_page, "agent_releases"),
    ("releases/graphs/<int:agent_id>/draft/", versions.draft_form, "draft"),
    ("releases/graphs/<int:agent_id>/draft/save/", versions.save_draft, "save_draft"),
    ("releases/agents/<int:agent_id>/sets/add/", cases.add_set, "add_case_set"),
    ("releases/versions/<int:version_id>/", versions.release_version, "release"),
    ("releases/rollouts/<int:rollout_id>/", versions.mirrored_tasks, "mirrors"),
    ("releases/rollouts/<int:rollout_id>/stop/", versions.stop, "stop_rollout"),
    ("releases/sets/<int:set_id>/", cases.set_page, "case_set"),
    ("releases/sets/<int:set_id>/import/", cases.import_file, "import_cases"),
    ("releases/sets/<int:set_id>/remove/", cases.remove_set, "remove_case_set"),
    ("releases/sets/<int:set_id>/add/", cases.case_form, "add_case"),
    ("releases/sets/<int:set_id>/add/save/", cases.save_case, "save_new_case"),
    ("releases/cases/<int:case_id>/", cases.case_form, "case"),
    ("releases/cases/<int:case_id>/save/", cases.save_case, "save_case"),
    ("releases/evaluations/<int:evaluation_id>/", evaluations.report, "evaluation"),
    ("releases/evaluations/<int:evaluation_id>/cancel/", evaluations.cancel, "cancel_evaluation"),
    ("tasks/<uuid:task_id>/case/", cases.case_from_task, "case_from_task"),
    ("mcp/", mcp_servers.servers, "mcp_servers"),
    ("mcp/add/", mcp_servers.add, "add_mcp_server"),
    ("mcp/import/", mcp_servers.import_file, "paste_mcp_servers"),
    ("mcp/<int:server_id>/", mcp_servers.server, "mcp_server"),
    ("mcp/<int:server_id>/remove/", mcp_servers.remove, "remove_mcp_server"),
    ("mcp/trials/<int:rule_id>/", mcp_servers.trial, "mcp_trial"),
    ("mcp/trials/<int:rule_id>/run/", mcp_servers.run_trial, "run_mcp_trial"),
    ("memories/", memories.memories, "memories"),
    ("memories/<int:memory_id>/delete/", memories.delete, "delete_memory"),
    ("users/<int:user_id>/erase/", erasure.confirm_erasure, "confirm_erasure"),
    ("users/<int:user_id>/erase/submit/", erasure.erase, "erase"),
    ("workers/", workers.workers, "workers"),
    ("tokens/", tokens.tokens, "tokens"),
    ("tokens/create/", tokens.create, "create_token"),
    ("tokens/<int:token_id>/revoke/", tokens.revoke, "revoke_token"),
]
