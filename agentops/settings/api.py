"""The REST API and its schema."""

REST_FRAMEWORK = {
    # The first class decides that a request without credentials gets 401, not 403.
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "console.api.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["console.api.authentication.HasRole"],
    "DEFAULT_PARSER_CLASSES": ["console.api.json_codec.Parser"],
    "DEFAULT_RENDERER_CLASSES": ["console.api.json_codec.Renderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "console.api.json_codec.AlwaysJson",
    "DEFAULT_PAGINATION_CLASS": "console.api.pagination.NewestFirst",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "console.api.schema.Schema",
    "EXCEPTION_HANDLER": "console.api.errors.handle_exception",
}

SPECTACULAR_SETTINGS = {
    "TITLE": "AgentOps Console",
    "DESCRIPTION": "Start tasks, follow them, decide approvals and change the level.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "ENUM_NAME_OVERRIDES": {
        "TaskStatus": "console.policy.lifecycle.Status",
        "TaskMode": "console.models.Task.Mode",
        "StartingMode": "console.api.tasks.MODES",
        "LevelName": "console.policy.levels.Level",
        "Decision": "console.policy.questions.Decision",
        "ApprovalKind": "console.models.Approval.Kind",
        "ApprovalStatus": "console.models.Approval.Status",
        "DeliveryKind": "console.models.Delivery.Kind",
        "DeliveryStatus": "console.models.Delivery.Status",
        "RolloutKind": "console.models.Rollout.Kind",
        "RolloutStatus": "console.models.Rollout.Status",
        "EvaluationStatus": "console.models.Evaluation.Status",
        "CallKind": "console.models.Call.Kind",
        "CallStatus": "console.models.Call.Status",
    },
}
