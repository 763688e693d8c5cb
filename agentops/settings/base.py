"""The mode, the database, Redis and Django's basic settings."""

import logging
from pathlib import Path
from typing import Any

from agentops import environment as env

PRODUCTION = env.is_production()
HOME = Path(env.text("AGENTOPS_HOME", ".agentops")).expanduser().resolve()
PROJECTS = env.paths("AGENTOPS_GRAPHS")
RUNNER_PREFIX = env.command("AGENTOPS_RUNNER_PREFIX")
RUNNER_MEMORY_MB = env.number("AGENTOPS_RUNNER_MEMORY_MB", 0, minimum=0)
LEASE_SECONDS = env.number("AGENTOPS_LEASE_SECONDS", 15, minimum=1, maximum=86_400)
# Deadlines on a call to the database: by a server or a worker, and by the threads that a lease depends on.
CALL_SECONDS = 120
URGENT_CALL_SECONDS = max(5, LEASE_SECONDS * 2 / 3)
DRAIN_SECONDS = env.number("AGENTOPS_DRAIN_SECONDS", 60, minimum=0)
KEEP_SECONDS = env.number("AGENTOPS_KEEP_SECONDS", 1800, minimum=0)
MAX_KEPT_RUNS = env.number("AGENTOPS_MAX_KEPT_RUNS", 100, minimum=1)
EMBEDDINGS = env.text("AGENTOPS_EMBEDDINGS", "text-embedding-3-small")
REDIS_URL = env.redis_url()
TRACES = (
    bool(env.text("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or env.text("OTEL_EXPORTER_OTLP_ENDPOINT"))
    and env.text("OTEL_TRACES_EXPORTER").lower() != "none"
    and env.text("OTEL_SDK_DISABLED").lower() != "true"
)
TRACE_CONTENT = env.choice("AGENTOPS_TRACE_CONTENT", "false", "true") == "true"

if not PRODUCTION:
    _stored_key = env.stored_secret_key(HOME)
SECRET_KEY = env.text("SECRET_KEY") or _stored_key
DEBUG = False

_public = env.url("AGENTOPS_URL", "https", "http")
PUBLIC_URL = f"{_public.scheme}://{_public.netloc}" if _public else ""
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *([_public.hostname or ""] if _public else [])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if _public else []
if _public and _public.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = LANGUAGE_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_REDIRECT_EXEMPT = [r"^healthz$", r"^readyz$"]

TEAM_APPS = env.packages("AGENTOPS_APPS")
INSTALLED_APPS = [
    "console.apps.ConsoleConfig",
    # Features that have pages, templates or commands. All tables belong to the app above.
    "console.autonomy",
    "console.demo",
    "console.memory",
    "console.notifications",
    "console.releases",
    "console.schedules",
    "console.server",
    "console.store",
    "unfold.apps.BasicAppConfig",
    "console.apps.PagesConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "csp",
    "rest_framework",
    "drf_spectacular",
    *TEAM_APPS,  # Last, so that a template or command of the same name does not replace the console's.
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "console.admin.languages.language_middleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "console.admin.failures.DatabaseDownMiddleware",
    "console.middleware.redaction_middleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "agentops.urls"
ASGI_APPLICATION = "agentops.asgi.application"
LOGIN_URL = "/admin/login/"
LOGIN_REDIRECT_URL = "/admin/"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

DATABASES = {"default": env.postgres_config(LEASE_SECONDS) if PRODUCTION else env.sqlite_config(HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CHANNEL_LAYERS: dict[str, dict[str, Any]] = {
    "default": {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [{"address": REDIS_URL, "socket_timeout": None, "socket_connect_timeout": 2}]},
    }
    if PRODUCTION
    else {"BACKEND": "channels.layers.InMemoryChannelLayer"}
}

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

USE_TZ = True
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "Simplified Chinese")]
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LANGUAGE_COOKIE_SAMESITE = "Lax"

STATIC_URL = "/static/"
# Served from the installed packages, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True

_log_format = env.choice("AGENTOPS_LOG_FORMAT", "text", "json")
_log_level = env.choice("AGENTOPS_LOG_LEVEL", "warning", "info", "debug", "error").upper()
logging.captureWarnings(_log_format == "json")
# Below WARNING they log each wake-up, or whole requests, whose URLs and bodies may be secret.
_NOISY_LOGGERS = ("celery", "kombu", "uvicorn", "urllib3", "httpx", "httpx2", "httpcore", "httpcore2")
_NOISY_CLIENT_LOGGERS = ("openai", "apprise", "mcp")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "console.logs.SafeFormatter", "fmt": "%(asctime)s %(levelname)s %(name)s %(message)s"},
        "json": {"()": "console.logs.JsonFormatter"},
    },
    "filters": {"unrepeated": {"()": "console.logs.RepeatFilter"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": _log_format, "filters": ["unrepeated"]}
    },
    "root": {"handlers": ["stderr"], "level": _log_level},
    "loggers": {
        "console": {"level": "INFO"},
        "django.request": {"level": "ERROR"},
        **{name: {"level": "WARNING"} for name in _NOISY_LOGGERS + _NOISY_CLIENT_LOGGERS},
    },
}
