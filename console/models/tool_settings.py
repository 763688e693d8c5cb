"""What the built-in tools may reach. They read these rows at each call."""

from collections.abc import Callable
from ipaddress import ip_network

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from console.policy.networks import normalize_domain
from console.policy.origins import parse_web_url


def _range_validators(maximum: int) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(1), MaxValueValidator(maximum)]


def _parse_network(text: str) -> object:
    try:
        return ip_network(text)
    except ValueError:
        raise ValueError(_("Give an address such as 10.2.0.5, or a network such as 10.2.0.0/16.")) from None


class WebAccess(models.Model):
    """The settings of the web tools. There is at most one row."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1, editable=False)
    search_url = models.CharField(
        _("SearXNG address"),
        max_length=500,
        blank=True,
        help_text=_("Such as http://searxng:8080. Its settings must allow the format json."),
    )
    domains = models.JSONField(default=list, blank=True)
    private_networks = models.JSONField(default=list, blank=True)
    page_kilobytes = models.PositiveIntegerField(
        _("largest page, in kB"), default=2000, validators=_range_validators(10_000)
    )

    sample_origin = ""  # The demo's sample web, which may be reached. It is never stored.

    class Meta:
        verbose_name = verbose_name_plural = _("web access")

    def __str__(self) -> str:
        return str(_("Web access"))

    @classmethod
    def current(cls) -> "WebAccess":
        return cls.objects.first() or cls()

    def clean(self) -> None:
        def parse_each(field: str, entries: list[str], parse: Callable[[str], object]) -> list[str]:
            try:
                return [str(parse(entry := one)) for one in entries]
            except ValueError as error:
                raise ValidationError({field: f"“{entry}”: {error}"}) from error

        parse_each("search_url", [self.search_url] if self.search_url else [], parse_web_url)
        self.domains = parse_each("domains", self.domains, normalize_domain)
        self.private_networks = parse_each("private_networks", self.private_networks, _parse_network)


class Database(models.Model):
    """A database that agents may query: PostgreSQL at `url`, or SQLite in `file`."""

    SECRETS = ("url",)

    name = models.CharField(_("name"), max_length=100, unique=True)
    url = models.TextField(blank=True)  # See console.vault.
    file = models.TextField(blank=True, editable=False)
    tables = models.JSONField(default=list)
    max_rows = models.PositiveIntegerField(_("most rows"), default=100, validators=_range_validators(1000))
    seconds = models.PositiveIntegerField(
        _("time limit, in seconds"), default=5, validators=_range_validators(20)
    )

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("database"), _("databases")

    def __str__(self) -> str:
        return self.name

    @property
    def dialect(self) -> str:
        return "sqlite" if self.file else "postgres"
