from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.contrib.admin.apps import SimpleAdminConfig
from django.contrib.admin.checks import check_admin_app, check_dependencies
from django.core import checks
from django.db.backends.signals import connection_created

from console.admin.discovery import discover
from console.db import clock


class ConsoleConfig(AppConfig):
    name = "console"
    verbose_name = "Console"

    def ready(self) -> None:
        connection_created.connect(clock.sync_if_due)
        # Set here because the settings cannot import the console, and the pool takes no dotted path.
        database: dict[str, Any] = settings.DATABASES["default"]
        if pool := database["OPTIONS"].get("pool"):
            from console.db.health_checks import PooledConnection

            pool["connection_class"] = PooledConnection


class PagesConfig(SimpleAdminConfig):
    """Django's admin with our site. The apps' `admin` modules are imported with the URLs, or by a check."""

    default_site = "console.admin.site.ConsoleSite"

    def ready(self) -> None:
        checks.register(check_dependencies, checks.Tags.admin)
        checks.register(_check_model_admins, checks.Tags.admin)


def _check_model_admins(app_configs: Any, **kwargs: Any) -> list[Any]:
    discover()
    return check_admin_app(app_configs, **kwargs)
