from collections.abc import Callable, Collection
from contextvars import ContextVar
from typing import Any, ClassVar, Self

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from console.policy import personal_data, redaction
from console.policy.previews import with_previews

# Set for the length of a request. It returns a row's redactor, or None if the user may see the row whole.
current_redactor: ContextVar[Callable[["Personal"], redaction.Redactor | None] | None] = ContextVar(
    "current_redactor", default=None
)


class Personal(models.Model):
    """A row that may hold personal data.

    It is redacted as it is loaded for a viewer, so no page or route can forget to, or truncate a number
    before it is matched. `values()` and `values_list()` bypass this.
    """

    personal: ClassVar[tuple[str, ...]] = ()
    # The fields that may be large, each with how many levels of its objects must stay objects.
    previewed: ClassVar[dict[str, int]] = {}
    redacted = False

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        if self.redacted:
            raise RuntimeError(f"A redacted {self._meta.model_name} must not be saved over the true one.")
        super().save(*args, **kwargs)

    @classmethod
    def from_db(
        cls, db: str | None, field_names: Collection[str], values: Collection[Any], **more: Any
    ) -> Self:
        row = super().from_db(db, field_names, values, **more)
        if (redactor_for := current_redactor.get()) is None:
            return row
        loaded = [name for name in cls.personal if vars(row).get(name)]
        if loaded and (redactor := redactor_for(row)):
            row.redacted = True
            if redactor.wants_previews:
                row.shorten()
            for name in loaded:
                setattr(row, name, (redactor.record if name == "data" else redactor)(vars(row)[name]))
        return row

    def shorten(self) -> dict[str, Any]:
        """Put previews in place of what is large, and return that by digest. Do not save the row afterwards."""
        taken: dict[str, Any] = {}
        for name, kept_levels in self.previewed.items():
            if value := vars(self).get(name):
                setattr(self, name, with_previews(value, kept_levels, taken))
        return taken


class RedactionRule(models.Model):
    """Something to hide, besides what is built in."""

    class Kind(models.TextChoices):
        FIELD = "field", _("The value of a named field")
        PATTERN = "pattern", _("Text that matches a pattern")

    kind = models.CharField(_("hide"), max_length=10, choices=Kind, default=Kind.FIELD)
    text = models.CharField(
        _("name or pattern"),
        max_length=300,
        help_text=_(r"A name such as date_of_birth, or a regular expression such as EMP-\d{6}."),
    )

    class Meta:
        ordering = ["kind", "text"]
        constraints = [models.UniqueConstraint(fields=["kind", "text"], name="each_redaction_once")]
        verbose_name = _("redaction rule")
        verbose_name_plural = _("redaction rules")

    def __str__(self) -> str:
        """Without its text, which may spell out the very thing that it hides."""
        return (
            _("Redaction rule %(number)s") % {"number": self.pk} if self.pk else str(_("New redaction rule"))
        )

    def clean(self) -> None:
        if self.kind == self.Kind.FIELD and self.text and not personal_data.split_words(self.text):
            raise ValidationError({"text": _("A field's name needs a letter or a digit.")})
        if (
            self.kind == self.Kind.PATTERN
            and 0 < len(self.text) <= 300
            and (error := redaction.pattern_error(self.text))
        ):
            raise ValidationError({"text": error})
