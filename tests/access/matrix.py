"""Who may use each route. A route that has no line here fails the tests.

    post("admin/channels/<int:channel_id>/test/", ADMINS),
    post("admin/deliveries/<int:delivery_id>/resend/", OPERATORS),
    get("admin/workers/", OBSERVERS)
    post("api/v1/tasks/<uuid:id>/complete/", OPERATORS, answer="Done")
    *model("console/provider", see=OBSERVERS, add=ADMINS, change=ADMINS)

A route is written as in the URL configuration. Keywords are its body, which needs to be only good enough
to reach the check of roles. An id in the route names somebody else's row, from `rows_of` in conftest.py;
`own` gives the roles that may use the route on a row of their own. A value such as "<tasks>" is one's own.
"""

from tests.access.rules import (
    ADMINS,
    ANY_ROLE,
    NOBODY,
    OBSERVERS,
    OPERATORS,
    PUBLIC,
    SUBMITTERS,
    get,
    model,
    post,
    put,
    socket,
)

MATRIX = [
    get("", PUBLIC),
    get("healthz", PUBLIC),
    get("readyz", PUBLIC),
    # The API
    get("api/v1/schema/", PUBLIC),
    get("api/v1/agents/", ANY_ROLE),
    get("api/v1/dashboard/", ANY_ROLE),
    get("api/v1/tasks/", ANY_ROLE),
    post("api/v1/tasks/", SUBMITTERS, agent="clerk", input="Hello"),
    get("api/v1/tasks/<uuid:id>/", OBSERVERS, own=ANY_ROLE),
    get("api/v1/tasks/<uuid:id>/events/", OBSERVERS, own=ANY_ROLE),
    get("api/v1/tasks/<uuid:id>/calls/<int:call>/", OBSERVERS, own=ANY_ROLE),
    get("api/v1/tasks/<uuid:id>/stream/", OBSERVERS, own=ANY_ROLE),
    post("api/v1/tasks/<uuid:id>/cancel/", OPERATORS, own=SUBMITTERS),
    post("api/v1/tasks/<uuid:id>/pause/", OPERATORS),
    post("api/v1/tasks/<uuid:id>/resume/", OPERATORS),
    post("api/v1/tasks/<uuid:id>/complete/", OPERATORS, answer="Done"),
    post("api/v1/tasks/<uuid:id>/hand-back/", OPERATORS),
    post("api/v1/tasks/<uuid:id>/retry/", OPERATORS),
    get("api/v1/approvals/", ANY_ROLE),
    get("api/v1/approvals/<int:id>/", OBSERVERS, own=ANY_ROLE),
    post("api/v1/approvals/<int:id>/decide/", OPERATORS, decision="approve"),
    get("api/v1/deliveries/", ANY_ROLE),
    post("api/v1/deliveries/<int:id>/resend/", OPERATORS),
    get("api/v1/level/", ANY_ROLE),
    put("api/v1/level/", OPERATORS, level="L2", reason="Drill"),
    get("api/v1/level/history/", OBSERVERS),
    get("api/v1/tokens/", ANY_ROLE),
    post("api/v1/tokens/<int:id>/revoke/", ADMINS, own=ANY_ROLE),
    # Sockets
    socket("ws/console/", ANY_ROLE),
    socket("ws/tasks/<uuid:id>/", OBSERVERS, own=ANY_ROLE),
    # One's own account
    get("admin/login/", PUBLIC),
    post("admin/login/", PUBLIC),
    post("admin/logout/", PUBLIC),
    get("admin/password_change/", ANY_ROLE),
    post("admin/password_change/", ANY_ROLE),
    get("admin/password_change/done/", ANY_ROLE),
    get("admin/tokens/", ANY_ROLE),
    post("admin/tokens/create/", ANY_ROLE),
    post("admin/tokens/<int:token_id>/revoke/", ADMINS, own=ANY_ROLE),
    # Pages
    get("admin/", ANY_ROLE),
    get("admin/figures/", ANY_ROLE),
    get("admin/status/", ANY_ROLE),
    post("admin/level/", OPERATORS, level="L2", reason="Drill"),
    get("admin/start/", SUBMITTERS),
    post("admin/start/submit/", SUBMITTERS, agent="clerk", input="Hello"),
    get("admin/tasks/", ANY_ROLE),
    get("admin/tasks/<uuid:task_id>/", OBSERVERS, own=ANY_ROLE),
    get("admin/tasks/<uuid:task_id>/steps/", OBSERVERS, own=ANY_ROLE),
    get("admin/tasks/<uuid:task_id>/calls/<int:call_id>/prompt/", OBSERVERS, own=ANY_ROLE),
    post("admin/tasks/<uuid:task_id>/steer/", OPERATORS, do="pause"),
    post("admin/tasks/<uuid:task_id>/steer/", OPERATORS, own=SUBMITTERS, do="cancel"),
    # On somebody else's task, an operator gets as far as a 400 that says whose thread it must be.
    post("admin/tasks/<uuid:task_id>/continue/", OPERATORS, own=SUBMITTERS, input="And then?"),
    post("admin/tasks/<uuid:task_id>/answer/", OPERATORS, answer="Done"),
    get("admin/approvals/", ANY_ROLE),
    get("admin/approvals/<int:approval_id>/", OBSERVERS, own=ANY_ROLE),
    post("admin/approvals/<int:approval_id>/decide/", OPERATORS, decision="approve"),
    get("admin/manual/", ANY_ROLE),
    post("admin/manual/hand-back/", OPERATORS, task="<tasks>"),
    post("admin/rules/class/", ADMINS),
    post("admin/providers/<int:provider_id>/test/", ADMINS),
    get("admin/workers/", OBSERVERS),
    # Models' lists and forms
    *model("auth/user", see=ADMINS, add=ADMINS, change=ADMINS),
    get("admin/auth/user/<id>/password/", ADMINS),
    post("admin/auth/user/<id>/password/", ADMINS),
    *model("console/agent", see=OBSERVERS, change=ADMINS),
    *model("console/toolrule", see=OBSERVERS, change=ADMINS),
    *model("console/provider", see=ADMINS, add=ADMINS, change=ADMINS, delete=ADMINS),
    *model("console/agentkey", see=ADMINS, add=ADMINS, change=ADMINS, delete=ADMINS),
    *model("console/price", see=OBSERVERS, add=ADMINS, change=ADMINS, delete=ADMINS),
    *model("console/quota", see=OBSERVERS, add=ADMINS, change=ADMINS, delete=ADMINS),
    *model("console/degradationrule", see=OBSERVERS, add=ADMINS, change=ADMINS, delete=ADMINS),
    *model("console/redactionrule", see=ADMINS, add=ADMINS, change=ADMINS, delete=ADMINS),
    *model("console/channel", see=ADMINS, add=ADMINS, change=ADMINS, delete=ADMINS),
    *model("console/webhookhost", see=ADMINS, add=ADMINS, change=ADMINS, delete=ADMINS),
    *model("console/delivery", see=OBSERVERS),
    *model("console/levelchange", see=OBSERVERS),
    *model("console/auditentry", see=OBSERVERS),
    *model("console/order", see=OBSERVERS),
    *model("console/refund", see=OBSERVERS),
    *model("console/ordernote", see=OBSERVERS),
    # Django's own
    get("admin/jsi18n/", ANY_ROLE),
    get("admin/autocomplete/", ADMINS, app_label="console", model_name="task", field_name="requester"),
    get("admin/<app_label>/", ANY_ROLE),
    # What answers an address that matches nothing
    get("admin/<url>", NOBODY),
    get("api/v1/", NOBODY),
]
