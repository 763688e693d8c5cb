import os
import re
from decimal import Decimal
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from console.policy.limits import MAX_COUNT

OPENAI_URL = "https://api.openai.com/v1"


@lru_cache(maxsize=256)
def normalize_url(url: str) -> str:
    """Normalize a URL for comparison: lower-case host, no default port, no trailing slash."""
    parts = urlsplit(url.strip())
    host = parts.netloc.lower().removesuffix({"https": ":443", "http": ":80"}.get(parts.scheme, ""))
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}"


def _limit_field(name: Any) -> "models.PositiveIntegerField[int | None, int | None]":
    return models.PositiveIntegerField(
        name,
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_COUNT)],
        help_text=_("Across all workers. Left empty: no limit."),
    )


class Provider(models.Model):
    """A model server. A graph's own model is matched to it by base URL."""

    DEFAULT = "default"

    name = models.CharField(_("name"), max_length=100, unique=True)
    base_url = models.CharField(
        _("base URL"),
        max_length=500,
        blank=True,
        help_text=_("The provider “default” may leave it to OPENAI_BASE_URL."),
    )
    # See console.vault. Left empty, each graph's model uses the key that it was built with.
    api_key = models.TextField(_("API key"), blank=True)
    model_names = models.JSONField(_("models"), default=list, blank=True)
    requests_per_minute = _limit_field(_("requests per minute"))
    tokens_per_minute = _limit_field(_("tokens per minute"))
    concurrent_calls = _limit_field(_("concurrent calls"))

    # How far the calls so far have used up each rate, in seconds since 1970 by the database's clock.
    requests_until = models.FloatField(default=0, editable=False)
    tokens_until = models.FloatField(default=0, editable=False)

    class Meta:
        ordering = ["name"]
        verbose_name = _("provider")
        verbose_name_plural = _("providers")

    def __str__(self) -> str:
        return self.name

    @property
    def address(self) -> str:
        return normalize_url(self._explicit_address or OPENAI_URL)

    @property
    def _explicit_address(self) -> str | None:
        # OPENAI_API_BASE is LangChain's older name. Ignoring it would send a private server's key to OpenAI.
        return self.base_url or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")

    @property
    def environment_key(self) -> str:
        """OPENAI_API_KEY, but only for the address that the environment configures."""
        return os.environ.get("OPENAI_API_KEY", "").strip() if self.address == Provider().address else ""

    @property
    def is_configured(self) -> bool:
        """The default has OpenAI's address to fall back on, but only a key shows that someone meant it."""
        return bool(self._explicit_address or self.api_key or self.environment_key)

    @property
    def is_limited(self) -> bool:
        return bool(self.requests_per_minute or self.tokens_per_minute or self.concurrent_calls)

    def clean(self) -> None:
        if not self.base_url and self.name == self.DEFAULT:
            return
        if not re.fullmatch(
            r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[^\s?#]*)?", self.base_url, re.I | re.A
        ):
            raise ValidationError(
                {"base_url": _("Give an address such as https://host/v1, without a password.")}
            )
        for other in Provider.objects.exclude(pk=self.pk).exclude(base_url=""):
            if other.address == self.address:
                raise ValidationError(
                    {"base_url": _("The provider “%(other)s” has this address already.") % {"other": other}}
                )


class AgentKey(models.Model):
    """A key that one agent uses in place of its provider's, to keep their bills apart."""

    agent = models.ForeignKey("console.Agent", models.CASCADE, verbose_name=_("agent"), related_name="keys")
    provider = models.ForeignKey(
        Provider, models.CASCADE, verbose_name=_("provider"), related_name="agent_keys"
    )
    api_key = models.TextField(_("API key"))

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "provider"], name="one_key_per_agent")]
        verbose_name = _("agent key")
        verbose_name_plural = _("agent keys")

    def __str__(self) -> str:
        return _("Key of %(agent)s for %(provider)s") % {"agent": self.agent, "provider": self.provider}


def _price_field(name: Any) -> models.DecimalField:
    return models.DecimalField(
        name,
        max_digits=12,
        decimal_places=6,
        validators=[MinValueValidator(Decimal(0))],
        help_text=_("US dollars per million tokens."),
    )


class Price(models.Model):
    """Overrides what genai-prices says of a model, or fills in what it lacks."""

    model = models.CharField(_("model"), max_length=200, unique=True)
    input = _price_field(_("input"))
    output = _price_field(_("output"))

    class Meta:
        ordering = ["model"]
        verbose_name = _("price")
        verbose_name_plural = _("prices")

    def __str__(self) -> str:
        return self.model
