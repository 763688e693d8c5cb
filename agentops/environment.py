"""Reads and checks the environment variables that docs/reference/configuration.md lists."""

import os
import secrets
import shlex
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, urlencode, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def number(name: str, default: float, *, minimum: float, maximum: float = 1_000_000_000) -> float:
    with suppress(ValueError):
        if minimum <= (value := float(text(name, str(default)))) <= maximum:
            return value
    raise ImproperlyConfigured(f"{name} must be a number from {minimum} to {maximum}, not {text(name)!r}.")


def paths(name: str) -> list[str]:
    return [path.strip() for path in text(name).split(":") if path.strip()]


def command(name: str) -> list[str]:
    """Return the variable's words, split as a shell would."""
    try:
        return shlex.split(text(name))
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} must be a command: {str(error).lower()}.") from error


def choice(name: str, *options: str) -> str:
    """Return the variable's value, which must be one of `options`. The first is the default."""
    if (value := text(name, options[0]).lower()) in options:
        return value
    raise ImproperlyConfigured(f"{name} must be one of {', '.join(options)}, not {text(name)!r}.")


def url(name: str, *schemes: str) -> SplitResult | None:
    if not text(name):
        return None
    with suppress(ValueError):
        parts = urlsplit(text(name))
        if parts.scheme in schemes and parts.port != 0 and (parts.hostname or name == "DATABASE_URL"):
            return parts
    raise ImproperlyConfigured(f"{name} must be an address such as {schemes[0]}://host:port.")


def packages(name: str) -> list[str]:
    """Return the variable's comma-separated names, each of which must be a package that Python can find."""
    names = list(dict.fromkeys(text(name).replace(",", " ").split()))
    for package in names:
        with suppress(ImportError, ValueError):
            if (spec := find_spec(package)) and spec.submodule_search_locations is not None:
                continue
        raise ImproperlyConfigured(
            f"{name} names {package!r}, which is not a package that Python can import. "
            "Install it, or add the folder that holds it to PYTHONPATH."
        )
    return names


def is_production() -> bool:
    database = url("DATABASE_URL", "postgresql", "postgres")
    redis = url("REDIS_URL", "redis", "rediss")
    if not (database or redis):
        return False
    if missing := [name for name in ("DATABASE_URL", "REDIS_URL", "SECRET_KEY") if not text(name)]:
        raise ImproperlyConfigured(
            f"Production mode also needs {' and '.join(missing)}. "
            "For embedded mode, unset DATABASE_URL and REDIS_URL."
        )
    return True


def redis_url() -> str:
    """Return REDIS_URL with explicit TLS options that Celery and redis-py read the same way.

    By default, Celery verifies no certificate.
    """
    if (parts := url("REDIS_URL", "redis", "rediss")) is None:
        return ""
    if (password := os.environ.get("AGENTOPS_REDIS_PASSWORD")) and not parts.password:
        host = parts.netloc.rpartition("@")[2]
        parts = parts._replace(netloc=f"{parts.username or ''}:{quote(password, safe='')}@{host}")
    options = dict(parse_qsl(parts.query))
    if parts.scheme == "redis":
        if any(name.startswith("ssl_") for name in options):
            raise ImproperlyConfigured("REDIS_URL has TLS options, so it must begin with rediss://.")
        return parts.geturl()
    cert_reqs = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if cert_reqs not in ("required", "optional", "none"):  # To a client, optional is the same as required.
        raise ImproperlyConfigured("In REDIS_URL, ssl_cert_reqs must be required or none.")
    for name in ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile"):
        if name in options and not os.access(options[name], os.R_OK):
            raise ImproperlyConfigured(f"In REDIS_URL, {name} names {options[name]}, which cannot be read.")
    return parts._replace(query=urlencode({**options, "ssl_cert_reqs": cert_reqs})).geturl()


def stored_secret_key(home: Path) -> str:
    path = home / "secret_key"
    try:
        if not path.exists():
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Hard-linked into place, so that two concurrent first starts read the same complete key.
            with tempfile.NamedTemporaryFile("w", dir=home) as temp_file, suppress(FileExistsError):
                temp_file.write(secrets.token_urlsafe(50))
                temp_file.flush()
                os.link(temp_file.name, path)
        return path.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(f"AGENTOPS_HOME ({home}) is not usable: {error.strerror}.") from error


def postgres_config(lease_seconds: float) -> dict[str, Any]:
    config = environ.Env.db_url_config(text("DATABASE_URL"))
    config["CONN_HEALTH_CHECKS"] = True
    config["DISABLE_SERVER_SIDE_CURSORS"] = True  # They do not survive PgBouncer's transaction mode.
    config["OPTIONS"] = {
        "connect_timeout": 5,
        "tcp_user_timeout": int(lease_seconds * 1000),
        **config.get("OPTIONS", {}),
        # A short reconnect_timeout keeps the pool's back-off from outlasting a database restart.
        "pool": {"min_size": 1, "max_size": 20, "timeout": 5, "reconnect_timeout": 2},
    }
    return config


def sqlite_config(home: Path) -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": home / "db.sqlite3",
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            # FULL: an action's start must survive a power cut, not only a crash.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }
