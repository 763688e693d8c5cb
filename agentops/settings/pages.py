"""The admin pages."""

_INDIGO = {
    "50": "#eef2ff",
    "100": "#e0e7ff",
    "200": "#c7d2fe",
    "300": "#a5b4fc",
    "400": "#818cf8",
    "500": "#6366f1",
    "600": "#4f46e5",
    "700": "#4338ca",
    "800": "#3730a3",
    "900": "#312e81",
    "950": "#1e1b4b",
}

# In the order of the cascade.
_STYLESHEETS = (
    "base",
    "values",
    "frame",
    "cards",
    "task",
    "inbox",
    "bulk_review",
    "argument_rules",
    "playback",
    "releases",
    "dashboard",
    "search",
    "failures",
)

UNFOLD = {
    "SITE_TITLE": "AgentOps Console",
    "SITE_HEADER": "AgentOps Console",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": "/static/console/icon.svg"}],
    "SHOW_HISTORY": False,
    "COLORS": {"primary": _INDIGO},
    "STYLES": [f"/static/console/{name}.css" for name in _STYLESHEETS],
}
