"""The sample web's content. Every company, product and figure is made up."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

SECONDS_PER_POST = 120
BROKEN_PATH = "/articles/outlook"


@dataclass(frozen=True)
class Article:
    title: str
    text: str
    published: datetime | None = None


_MARKET = (
    "Sales of home batteries in Sampleland rose 34% last year, to 182,000 units. Installers put the rise down to "
    "cheaper cells and to evening tariffs.\nVoltquill kept the largest share of the market, at 41%, ahead of "
    "Amperlark at 27%."
)
ARTICLES = {
    "/articles/market": Article("Home battery sales rise by a third", _MARKET),
    "/articles/sodium": Article(
        "Amperlark ships a sodium home battery",
        "Amperlark has begun to ship the Ember, a 10 kWh sodium battery that costs $4,200. It is heavier than a "
        "lithium pack of the same size, but keeps its charge in a frost.\nThe first deliveries go to installers "
        "in the north.",
    ),
    BROKEN_PATH: Article("Home battery outlook", "This page always fails, as some pages on the real web do."),
    "/articles/reprint": Article("Reprint: home battery sales", f"{_MARKET}\nReprinted with permission."),
    "/articles/rules": Article(
        "New fire rules for home batteries",
        "From next spring, a home battery of over 15 kWh must stand outside the living space. Makers have 18 "
        "months to certify the models that they already sell.\nInstallers expect the rule to favour small packs.",
    ),
}
_NEWS = [
    ("Voltquill releases firmware {n}", "The update lets the Cellar battery charge when power is cheapest."),
    ("Voltquill opens service point {n}", "Repairs in the region should now take two days, not five."),
    ("Voltquill signs installer {n}", "The partner will offer the Cellar battery with its solar roofs."),
]


def search(query: str) -> dict[str, Article]:
    words = {word[:6] for word in re.findall(r"[a-z]{4,}", query.lower().replace("电池", " battery "))}
    return {
        path: article
        for path, article in ARTICLES.items()
        if any(word in article.title.lower() or word in ("energy", "storag") for word in words)
    }


def post(number: int) -> Article:
    title, text = _NEWS[number % len(_NEWS)]
    return Article(
        title.format(n=number % 1000), text, datetime.fromtimestamp(number * SECONDS_PER_POST, UTC)
    )


def newest_posts(now: float) -> dict[str, Article]:
    """Return the latest posts, numbered by the clock so that a restart does not bring old news back."""
    newest = int(now // SECONDS_PER_POST)
    return {f"/voltquill/posts/{number}": post(number) for number in range(newest, newest - 3, -1)}


def prices(now: float) -> Article:
    price = 4200 - 50 * int(now // (5 * SECONDS_PER_POST) % 4)
    return Article(
        "Amperlark prices",
        f"The Ember, a sodium battery of 10 kWh, costs ${price:,}.\n"
        "The Spark, a lithium battery of 5 kWh, costs $2,900.\nBoth prices include delivery, but not installation.",
    )


def page_at(path: str, now: float) -> Article | None:
    if numbered := re.fullmatch(r"/voltquill/posts/(\d{1,9})", path):
        return post(int(numbered[1]))
    return prices(now) if path == "/amperlark/prices" else ARTICLES.get(path)
