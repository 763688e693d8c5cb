from django.urls import path, re_path

from console.api import (
    agents,
    approvals,
    dashboard,
    deliveries,
    errors,
    levels,
    playback,
    reruns,
    schema,
    tasks,
    tokens,
    trajectory,
)
from console.live import sse

app_name = "api"
urlpatterns = [
    path("agents/", agents.Agents.as_view()),
    path("dashboard/", dashboard.Dashboard.as_view()),
    path("tasks/", tasks.Tasks.as_view()),
    path("tasks/<uuid:id>/", tasks.OneTask.as_view(), name="task"),
    path("tasks/<uuid:id>/events/", trajectory.Events.as_view(), name="events"),
    path("tasks/<uuid:id>/calls/<int:call>/", trajectory.OneCall.as_view(), name="call"),
    path("tasks/<uuid:id>/stream/", sse.Stream.as_view()),
    path("tasks/<uuid:id>/cancel/", tasks.cancel),
    path("tasks/<uuid:id>/pause/", tasks.pause),
    path("tasks/<uuid:id>/resume/", tasks.resume),
    path("tasks/<uuid:id>/retry/", tasks.retry),
    path("tasks/<uuid:id>/complete/", tasks.complete),
    path("tasks/<uuid:id>/hand-back/", tasks.hand_back),
    path("tasks/<uuid:id>/replay/", reruns.Replay.as_view()),
    path("tasks/<uuid:id>/fork/", reruns.Fork.as_view()),
    path("tasks/<uuid:id>/state/", playback.StateAtStep.as_view()),
    path("tasks/<uuid:id>/compare/<uuid:other>/", playback.Compare.as_view()),
    path("approvals/", approvals.Approvals.as_view()),
    path("approvals/<int:id>/", approvals.OneApproval.as_view()),
    path("approvals/<int:id>/decide/", approvals.Decide.as_view()),
    path("deliveries/", deliveries.Deliveries.as_view()),
    path("deliveries/<int:id>/resend/", deliveries.Resend.as_view()),
    path("level/", levels.Levels.as_view()),
    path("level/history/", levels.History.as_view()),
    path("tokens/", tokens.Tokens.as_view()),
    path("tokens/<int:id>/revoke/", tokens.Revoke.as_view()),
    path("schema/", schema.schema_view, name="schema"),
    re_path("", errors.no_such_route),
]
