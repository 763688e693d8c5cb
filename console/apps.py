from django.apps import AppConfig
from django.contrib.admin.apps import SimpleAdminConfig


class ConsoleConfig(AppConfig):
    name = "console"
    verbose_name = "Console"


class PagesConfig(SimpleAdminConfig):
    """Django's admin, with our site and only the models that we register."""

    default_site = "console.admin.site.ConsoleSite"

    def ready(self) -> None:
        from django.contrib import admin

        from console.admin.registry import register

        super().ready()
        register(admin.site)
