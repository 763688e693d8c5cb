import pytest
from django.utils.crypto import salted_hmac

from console.actions.form_idempotency import AlreadySent, submit_once
from console.models import SentForm


def test_a_form_that_an_earlier_version_took_is_not_taken_again(operator):
    def stored(text):
        return salted_hmac("console.actions.sent_forms", text, algorithm="sha256").hexdigest()

    SentForm.objects.create(user=operator, key=stored("key"), digest=stored("content"))
    with pytest.raises(AlreadySent), submit_once("key", "content", actor=operator):
        pass
