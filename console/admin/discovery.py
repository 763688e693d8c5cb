"""Imports the modules that register pages and model admins. A worker serves no pages, so it never does."""

from importlib import import_module
from pkgutil import walk_packages

from django.apps import AppConfig, apps
from django.conf import settings
from django.utils.module_loading import module_has_submodule

_NEEDS_AN_EXTRA = "console.admin.accounts.sso"


def discover() -> None:
    # This package's `__init__` cannot import its modules, because every process loads it with the middleware.
    for module in walk_packages(import_module("console.admin").__path__, "console.admin."):
        if module.name != _NEEDS_AN_EXTRA:
            import_module(module.name)
    for app in apps.get_app_configs():
        if may_add_pages(app) and module_has_submodule(app.module, "admin"):
            import_module(f"{app.name}.admin")


def may_add_pages(app: AppConfig | None) -> bool:
    """The console's apps and a team's may. Libraries' admins know nothing of roles or of the audit log."""
    return app is not None and (app.name.partition(".")[0] == "console" or app.name in settings.TEAM_APPS)
