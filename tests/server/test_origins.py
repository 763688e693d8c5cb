import pytest
from django.core.exceptions import ValidationError

from console.models import AllowedOrigin


def cleaned(text):
    (row := AllowedOrigin(origin=text)).clean()
    return row.origin


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        (" Chat.Example.com/ ", "https://chat.example.com"),
        ("https://chat.example.com:443", "https://chat.example.com"),
        ("HTTP://localhost:3000/", "http://localhost:3000"),
    ],
)
def test_an_origin_is_stored_as_a_browser_sends_it(typed, origin):
    assert cleaned(typed) == origin


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("localhost:3000", "http://localhost:3000 or https://localhost:3000"),
        ("localhost", "http://localhost or"),
        ("https://chat.example.com/chat", "Give only the host"),
        ("https://*.example.com", "no wildcards"),
    ],
)
def test_one_that_could_mean_several_is_refused(typed, cause):
    with pytest.raises(ValidationError, match=cause):
        cleaned(typed)
