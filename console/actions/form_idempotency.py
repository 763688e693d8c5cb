"""Makes a form take effect once, however often it is submitted."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from console.errors import Invalid
from console.models import SentForm

KEY_FIELD = "idempotency_key"
EXPIRED_FORMS = SentForm.objects.filter(at__lt=Now() - timedelta(days=30))  # Longer than a session lasts.


# Stored keys were made with this value, so it must not follow the module's name.
_SALT = "console.actions.sent_forms"


class AlreadySent(Exception):
    def __init__(self, go_to: str) -> None:
        super().__init__(_("This form had already been sent, so it was not done again."))
        self.go_to = go_to


@contextmanager
def submit_once(key: str, content: str, *, actor: User) -> Iterator[SentForm]:
    """Wrap the form's action. The key commits with the effect, so a refusal or crash leaves it unused."""
    digest = _digest(content)
    with transaction.atomic():
        # Of two concurrent submissions, the second waits here for the outcome of the first.
        form, created = SentForm.objects.get_or_create(
            user=actor, key=_digest(key), defaults={"digest": digest}
        )
        if form.digest != digest:
            message = _(
                "This form had already been sent before you changed it, and that took effect. "
                "Send it again to do this as well."
            )
            raise Invalid(message, field=KEY_FIELD)
        if not created:
            raise AlreadySent(form.go_to)
        yield form
        form.save(update_fields=["go_to"])


def delete_expired_forms() -> None:
    SentForm.objects.filter(pk__in=EXPIRED_FORMS.values("pk")[:1000]).delete()


def _digest(text: str) -> str:
    """An HMAC, because a form may contain a password."""
    return salted_hmac(_SALT, text, algorithm="sha256").hexdigest()
