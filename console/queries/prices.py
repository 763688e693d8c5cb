from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache

from console import db
from console.db import clock
from console.models import Price, Tally

_price = db.Prepared(lambda *, model: Price.objects.filter(model=model).order_by())


@db.once_per_batch
def _price_override(model: str) -> Price | None:
    return _price.first(model=model)


def cost_of(
    model: str, address: str, input_tokens: int, output_tokens: int = 0, cached_tokens: int = 0
) -> Decimal | None:
    """Return the cost in US dollars, or None if the price is unknown."""
    if price := _price_override(model):
        return (price.input * input_tokens + price.output * output_tokens) / 1_000_000
    if (provider_id := _pricing_provider(model, address)) is None:
        return None
    import genai_prices  # Its tables take a moment to load, and only workers need them.

    usage = genai_prices.Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=min(cached_tokens, input_tokens),
    )
    return genai_prices.calc_price(usage, model, provider_id=provider_id).total_price


def unpriced_models_in_use() -> list[str]:
    """Return the models that were called without a price in the last week and still have no `Price` row."""
    days = Tally.objects.filter(span=Tally.Span.DAY, audience=Tally.EVERYONE, facet=Tally.Facet.MODEL)
    unpriced = days.filter(start__gte=clock.now() - timedelta(days=7), unpriced_calls__gt=0)
    names = unpriced.exclude(name__in=Price.objects.values("model")).values_list("name", flat=True)
    return list(names.order_by("name").distinct()[:10])


@lru_cache(maxsize=256)
def _pricing_provider(model: str, address: str) -> str | None:
    """Return the id of the provider at that address if it is known, or else of the model's maker."""
    import genai_prices

    for url in (address or None, None):
        with suppress(LookupError):
            return genai_prices.calc_price(
                genai_prices.Usage(input_tokens=1), model, provider_api_url=url
            ).provider.id
    return None
