"""The pages under /admin/ that are not a model's list or form."""

from collections.abc import Callable

from django.http import HttpResponse

from console.admin import (
    approvals,
    comparison,
    home,
    levels,
    manual,
    notifications,
    playback,
    providers,
    reruns,
    rules,
    start,
    task_list,
    tasks,
    tokens,
    trajectory,
    workers,
)

ROUTES: list[tuple[str, Callable[..., HttpResponse], str]] = [
    ("status/", levels.status, "status"),
    ("figures/", home.figures, "figures"),
    ("level/", levels.switch, "set_level"),
    ("start/", start.start, "start"),
    ("start/submit/", start.submit, "submit"),
    ("tasks/", task_list.task_list, "tasks"),
    ("tasks/<uuid:task_id>/", tasks.task_page, "task"),
    ("tasks/<uuid:task_id>/steer/", tasks.steer, "steer"),
    ("tasks/<uuid:task_id>/continue/", start.continue_thread, "continue"),
    ("tasks/<uuid:task_id>/answer/", manual.answer, "answer"),
    ("tasks/<uuid:task_id>/steps/", trajectory.steps, "steps"),
    ("tasks/<uuid:task_id>/calls/<int:call_id>/prompt/", trajectory.prompt, "prompt"),
    ("tasks/<uuid:task_id>/play/", playback.play, "play"),
    ("tasks/<uuid:task_id>/play/step/", playback.one_step, "play_step"),
    ("tasks/<uuid:task_id>/replay/", reruns.run_again, "replay"),
    ("tasks/<uuid:task_id>/fork/", reruns.fork_page, "fork"),
    ("tasks/<uuid:task_id>/fork/submit/", reruns.fork, "submit_fork"),
    ("tasks/<uuid:task_id>/compare/", comparison.choose, "compare_with"),
    ("tasks/<uuid:task_id>/compare/<uuid:other_id>/", comparison.compare, "compare"),
    ("approvals/", approvals.inbox, "approvals"),
    ("approvals/<int:approval_id>/", approvals.card_page, "approval"),
    ("approvals/<int:approval_id>/decide/", approvals.decide_card, "decide"),
    ("manual/", manual.queue, "manual"),
    ("manual/hand-back/", manual.hand_back, "hand_back"),
    ("rules/class/", rules.class_many, "class_rules"),
    ("providers/<int:provider_id>/test/", providers.test_connection, "test_provider"),
    ("channels/<int:channel_id>/test/", notifications.test_channel, "test_channel"),
    ("deliveries/<int:delivery_id>/resend/", notifications.resend, "resend"),
    ("workers/", workers.workers, "workers"),
    ("tokens/", tokens.tokens, "tokens"),
    ("tokens/create/", tokens.create, "create_token"),
    ("tokens/<int:token_id>/revoke/", tokens.revoke, "revoke_token"),
]
