"""Validates the bodies and query strings of requests."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from django.core.validators import ProhibitNullCharactersValidator
from rest_framework import serializers
from rest_framework.validators import ProhibitSurrogateCharactersValidator


class FreeText(serializers.CharField):
    """Accepts text unchanged. The actions replace NUL and lone surrogates with a visible character."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)
        strict = (ProhibitNullCharactersValidator, ProhibitSurrogateCharactersValidator)
        self.validators = [check for check in self.validators if not isinstance(check, strict)]


class Input(serializers.Serializer[Any]):
    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        serializer = cls(data=data)
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data


class Body(Input):
    """Unknown keys are rejected, so that a sender never assumes that one took effect."""

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        return _instance_of(cls).run_validation(data) if isinstance(data, Mapping) else super().read(data)

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return super().to_internal_value(data)  # An item of a list. DRF says what is wrong with it.
        known_keys = ", ".join(self.fields) or "no keys"
        for key in data:
            if key not in self.fields:
                raise serializers.ValidationError({key: [f"Unknown key. This route takes {known_keys}."]})
        return super().to_internal_value(data)


@cache
def _instance_of(kind: type[Body]) -> Body:
    """Making one copies all its fields, which costs more than to validate a request."""
    return kind()


class Choice(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, str) and not isinstance(self.parent, Body):  # A filter ignores letter case.
            data = {name.casefold(): name for name in self.choice_strings_to_values}.get(
                data.casefold(), data
            )
        return super().to_internal_value(data)

    def fail(self, key: str, **details: Any) -> Any:
        if key == "invalid_choice":
            found, choices = str(details["input"])[:60], ", ".join(map(str, self.choices))
            raise serializers.ValidationError(f"Must be one of {choices}, not “{found}”.")
        return super().fail(key, **details)


class After(Input):
    after = serializers.IntegerField(
        min_value=0, max_value=2**31 - 1, default=0, help_text="Only events with a higher `seq`."
    )
