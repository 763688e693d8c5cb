"""What a model call costs."""

from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from console import db
from console.db import clock
from console.models import Call, Price, Tally
from console.protocol.providers import Api, ModelKind, Usage
from console.queries.providers import Route

_OLLAMA_PORT = ":11434"
# By `Route.api`, where genai-prices has another name for the provider.
_PROVIDER_IDS = {
    Api.AZURE: "azure",
    Api.GEMINI: "google",
    "google_vertexai": "google",
    "mistralai": "mistral",
}

_price = db.Prepared(lambda *, model: Price.objects.filter(model=model).order_by())


@db.cached_setting
def _price_override(model: str) -> Price | None:
    return _price.first(model=model)


def cost_of(route: Route, usage: Usage) -> Decimal | None:
    """Return the cost in US dollars, or None if the price is unknown."""
    # An Azure deployment can be called anything. Elsewhere the reply is not believed: local servers borrow names.
    names = [usage.response_model, route.model] if route.is_azure and usage.response_model else [route.model]
    if price := next(filter(None, map(_price_override, reversed(names))), None):
        searches = Usage(0, 0, web_searches=usage.web_searches, file_searches=usage.file_searches)
        extra = _list_price(route, names, searches) if usage.web_searches or usage.file_searches else None
        tokens = price.input * usage.input_tokens + price.output * usage.output_tokens
        return tokens / 1_000_000 + (extra or 0)
    host = urlsplit(route.address).netloc
    if route.api == Api.OLLAMA or host.endswith(_OLLAMA_PORT):
        return None if host.endswith("ollama.com") or route.model.endswith("cloud") else Decimal(0)
    return _list_price(route, names, usage)


def expected_cost(route: Route, input_tokens: int) -> Decimal | None:
    """Return the cost of a prompt, or None if its price is unknown.

    Only a reply tells which model an Azure deployment serves, so the first call counts as free until it ends.
    """
    cost = cost_of(route, Usage(input_tokens, 0))
    if cost is not None or not route.is_azure:
        return cost
    earlier = Call.objects.filter(name=route.model, kind=Call.Kind.MODEL, provider=route.provider)
    served = earlier.filter(value__has_key="model").values_list("value__model", flat=True).last()
    return (
        Decimal(0) if served is None else cost_of(route, Usage(input_tokens, 0, response_model=str(served)))
    )


def _list_price(route: Route, names: list[str], usage: Usage) -> Decimal | None:
    import genai_prices  # Its tables take a moment to load, and only workers need them.

    for name in (each.removeprefix("models/") for each in names):
        if provider_id := _pricing_provider(name, route.address, route.api, route.kind):
            units = genai_prices.Usage(**_units(usage))
            return genai_prices.calc_price(units, name, provider_id=provider_id).total_price
    return None


def _units(usage: Usage) -> dict[str, Any]:
    """genai-prices refuses parts that exceed their whole, which a server may report all the same."""
    cached = min(usage.cached_tokens, usage.input_tokens)
    written = min(usage.cache_write_tokens, usage.input_tokens - cached)
    units = {
        "cache_write_tokens": written,
        "cache_write_1h_tokens": min(usage.cache_write_1h_tokens, written),
        "output_audio_tokens": min(usage.audio_output_tokens, usage.output_tokens),
        "web_searches": usage.web_searches,
        "storage_searches": usage.file_searches,
    }
    units = {name: count for name, count in units.items() if count}
    if audio := min(usage.audio_input_tokens, usage.input_tokens - cached - written):
        overlaps = ("cache_audio_read_tokens", "cache_audio_write_tokens", "cache_audio_write_1h_tokens")
        units |= {"input_audio_tokens": audio} | dict.fromkeys(overlaps, 0)
    whole = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    return whole | {"cache_read_tokens": cached} | units


def unpriced_models_in_use() -> list[str]:
    """Return the models that were called without a price in the last week and still have no `Price` row."""
    days = Tally.objects.filter(span=Tally.Span.DAY, audience=Tally.EVERYONE, facet=Tally.Facet.MODEL)
    unpriced = days.filter(start__gte=clock.now() - timedelta(days=7), unpriced_calls__gt=0)
    names = unpriced.exclude(name__in=Price.objects.values("model")).values_list("name", flat=True)
    return list(names.order_by("name").distinct()[:10])


@lru_cache(maxsize=256)
def _pricing_provider(model: str, address: str, api: str, kind: ModelKind) -> str | None:
    """Return the id of the provider that sells the model: by its address, its client's API, or else its maker."""
    import genai_prices

    by_address: list[dict[str, Any]] = [{"provider_api_url": address}] if address else []
    by_api = [{"provider_id": _PROVIDER_IDS.get(api, api)}] if api else []
    # Any server may speak OpenAI's format. Its embeddings' names are not among those that tell a maker.
    if api == Api.OPENAI and kind != ModelKind.EMBEDDINGS:
        by_api = []
    for clue in (*by_address, *by_api, {}):
        with suppress(LookupError):
            return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), model, **clue).provider.id
    return None
