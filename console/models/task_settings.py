import json
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from console import vault
from console.models.redaction import Personal
from console.policy.task_settings import PARTS, Settings, graph_values, masked

AUTH_USER = "user"


class WithSettings(Personal):
    """A task, or what starts one. Only `sealed_settings` has the secrets, so no page or export can show them."""

    SECRETS = ("sealed_settings",)

    context = models.JSONField(_("context"), default=dict, blank=True)
    config = models.JSONField(_("config"), default=dict, blank=True)
    metadata = models.JSONField(_("metadata"), default=dict, blank=True)
    sealed_settings = models.TextField(blank=True, help_text="All three, encrypted, if they hold a secret.")

    class Meta:
        abstract = True

    @property
    def masked_settings(self) -> Settings:
        return {part: getattr(self, part) for part in PARTS if getattr(self, part)}

    def unmasked_settings(self) -> Settings:
        """Raises `UnreadableSecret`."""
        return {part: values for part, values in self.unsealed().items() if part != AUTH_USER}

    def auth_user(self) -> dict[str, Any]:
        """Return the end user as the project's own auth has described them, which may include their tokens."""
        return self.unsealed().get(AUTH_USER, {})

    def unsealed(self) -> Settings:
        """Return the settings, and under `AUTH_USER` that user, for a caller that needs both."""
        sealed = self.sealed_settings
        return json.loads(vault.decrypt(sealed)) if sealed else self.masked_settings

    def secrets_digest(self) -> str:
        """Return what tells apart two contexts or configs that look the same once they are masked."""
        if not self.sealed_settings:
            return ""
        try:
            return vault.keyed_digest(
                json.dumps(sorted(graph_values(self.unmasked_settings()).items()), sort_keys=True)
            )
        except vault.UnreadableSecret:
            return self.sealed_settings

    def settings_columns(self) -> dict[str, Any]:
        """Return the values that give another row the same settings."""
        return {name: getattr(self, name) for name in (*PARTS, *self.SECRETS)}


def columns_for(settings: Settings, auth_user: dict[str, Any] | None = None) -> dict[str, Any]:
    shown, settings = masked(settings), settings | ({AUTH_USER: auth_user} if auth_user else {})
    sealed = "" if shown == settings else vault.seal(json.dumps(settings))
    return {part: shown.get(part, {}) for part in PARTS} | {"sealed_settings": sealed}
