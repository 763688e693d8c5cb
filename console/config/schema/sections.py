"""Base classes and field types for the sections of the file that `apply` reads."""

import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from console.policy.limits import MAX_COUNT, MAX_SECONDS


def whole_number(value: Any) -> Any:
    # Left to pydantic, 30.000 would be thirty; much of the world means thirty thousand by it.
    if not re.fullmatch(r"\s*[+-]?\d[\d_]*\s*", str(value)):
        raise PydanticCustomError("whole", "Input should be a whole number in plain digits, such as 30000")
    return value


def _parse_env_reference(value: Any) -> Any:
    if not (found := re.fullmatch(r"env:\s*([A-Za-z_]\w*)", str(value), re.ASCII)):
        raise PydanticCustomError(
            "reference", "Input should name a variable, as in env:MY_API_KEY; type a key itself in the admin"
        )
    return found[1]


ANY_CASE = BeforeValidator(lambda text: text.lower() if isinstance(text, str) else text)

WholeNumber = Annotated[int, Field(ge=0, le=MAX_COUNT), BeforeValidator(whole_number)]
Count = Annotated[WholeNumber, Field(ge=1)]
Duration = Annotated[int, Field(ge=1, le=MAX_SECONDS), BeforeValidator(whole_number)]
Seconds = Annotated[float, Field(ge=0.01, le=86_400, allow_inf_nan=False)]
Dollars = Annotated[Decimal, Field(ge=0, lt=10**8, decimal_places=6)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
EndUser = Annotated[str, Field(min_length=1, max_length=255)]
KeyVariable = Annotated[str, BeforeValidator(_parse_env_reference)]


def or_empty(value: Any) -> Any:
    """Treat a key with nothing under it as an empty mapping."""
    return {} if value is None else value


class Section(BaseModel):
    """Defaults are never applied: only `given()` keys count, so the rest is left as it is."""

    model_config = ConfigDict(frozen=True)

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Expand a shorthand into its full mapping."""
        return or_empty(value)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, value: Any) -> Any:
        value = cls.expand(value)
        keys = {"keys": ", ".join(cls.model_fields)}
        if not isinstance(value, dict):
            raise PydanticCustomError("section", "Input should be a mapping with any of: {keys}", keys)
        for key in value:
            if key not in cls.model_fields:
                raise PydanticCustomError(
                    "key", "unknown key; the keys here are: {keys}", keys | {"key": key}
                )
        return value

    def given(self, *, without: set[str] | None = None) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, exclude=without)


class Removable(Section):
    """A section removed by the word `remove`. Not by `null`, which commenting out its lines also leaves."""

    remove: bool = False

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"remove": True} if str(value).lower() == "remove" else or_empty(value)

    def given(self, *, without: set[str] | None = None) -> dict[str, Any]:
        return super().given(without={"remove", *(without or ())})
